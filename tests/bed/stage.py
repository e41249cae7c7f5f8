"""Rendered output on an API server with no controllers. The test plays Flux, and writes the status."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from tests.bed import samples
from tests.bed.apiserver import ApiServer
from tests.bed.cluster import Object
from tests.bed.controllers import HELD

REVISION = "main@sha1:" + "a" * 40
_FLUX = ".toolkit.fluxcd.io/"
_OWNER = "kustomize.toolkit.fluxcd.io/"


def timestamp(seconds_ago: float = 0) -> str:
    return (datetime.now(UTC) - timedelta(seconds=seconds_ago)).strftime("%Y-%m-%dT%H:%M:%SZ")


def said(type: str, status: object, reason: str, message: str = "", *, old: bool = False) -> Object:
    """Return a condition. An `old` one was written for the generation before."""
    return {"type": type, "status": str(status), "reason": reason, "message": message, "old": old}


def run(outcome: str, revision: str = REVISION, seconds_ago: float = 0) -> Object:
    """Return an entry of a Kustomization's history."""
    return {
        "digest": "sha256:" + "b" * 64,
        "firstReconciled": timestamp(seconds_ago),
        "lastReconciled": timestamp(seconds_ago),
        "lastReconciledDuration": "1.5s",
        "lastReconciledStatus": outcome,
        "totalReconciliations": 1,
        "metadata": {"revision": revision},
    }


def artifact(revision: str = REVISION) -> Object:
    place = {"path": "a.tar.gz", "url": "http://source-controller/a.tar.gz", "digest": "sha256:" + "c" * 64}
    return {**place, "revision": revision, "lastUpdateTime": timestamp()}


class Stage:
    """One cluster's folder of output. Objects are named by kind and by a name, or by their addon's."""

    def __init__(self, server: ApiServer, output: Path):
        self.server = server
        self.output = output
        self._places: dict[tuple[str, str], tuple[str, str]] = {}

    def deploy(self) -> None:
        """Apply everything, and make it healthy."""
        source, root = self._read("sync.yaml")
        self.put(source, alias="stackgen")
        self.heal("GitRepository", "stackgen")
        self.put(root, alias="stackgen")
        for addon in self.apply_root():
            self.apply_addon(addon)

    def apply_root(self) -> list[str]:
        """Update the addons' Kustomizations, and leave their status as it is."""
        root = self.get("Kustomization", "stackgen")
        addons = [each for each in self._read("root/addons.yaml") if each["kind"] == "Kustomization"]
        for addon in addons:
            self.put(addon, root)
        self.heal("Kustomization", "stackgen", inventory=_inventory(addons))
        return [addon["metadata"]["name"] for addon in addons]

    def apply_addon(self, addon: str) -> None:
        owner = self.get("Kustomization", addon)
        folder = owner["metadata"]["labels"].get("stackgen/addon", addon)
        objects = [each for each in self._read(f"addons/{folder}/*.yaml") if _FLUX in each["apiVersion"]]
        for each in objects:
            self.put(each, owner, addon if each["kind"] != "Kustomization" else None)
            self.heal(each["kind"], each["metadata"]["name"])
        self.heal("Kustomization", addon, inventory=_inventory(objects))

    def put(self, data: Object, owner: Object | None = None, alias: str | None = None) -> None:
        metadata = data["metadata"]
        labels = metadata["labels"] = {**metadata.get("labels", {}), HELD: "true"}
        if owner:
            labels |= {_OWNER + key: owner["metadata"][key] for key in ("name", "namespace")}
            common = owner["spec"].get("commonMetadata", {}).get("annotations", {})
            metadata["annotations"] = {**metadata.get("annotations", {}), **common}
        if all(namespace != metadata["namespace"] for _, namespace in self._places.values()):
            self.server.put(samples.namespace(metadata["namespace"]))
        self.server.put(data)
        for name in (metadata["name"], alias or metadata["name"]):
            self._places[data["kind"], name] = metadata["name"], metadata["namespace"]

    def get(self, kind: str, name: str) -> Object:
        return self.server.get(kind, *self._places[kind, name])

    def patch(self, kind: str, name: str, **patch: Any) -> None:
        self.server.patch(kind, *self._places[kind, name], patch)

    def delete(self, kind: str, name: str) -> None:
        self.server.delete(kind, *self._places[kind, name])

    def status(self, kind: str, name: str, *conditions: Object, observed: bool = True, **fields: Any) -> None:
        """Replace the conditions. Unless `observed`, status.observedGeneration is left behind."""
        metadata = self.get(kind, name)["metadata"]
        generation = metadata["generation"]
        written = [
            {key: value for key, value in each.items() if key != "old"}
            | {"observedGeneration": generation - each["old"], "lastTransitionTime": timestamp()}
            for each in conditions
        ]
        status = {"conditions": written, "observedGeneration": generation - (not observed), **fields}
        self.server.patch(kind, f"{metadata['name']}/status", metadata["namespace"], {"status": status})

    def heal(self, kind: str, name: str, **fields: Any) -> None:
        conditions = [said("Ready", True, "Succeeded")]
        if kind == "Kustomization":
            conditions.append(said("Healthy", True, "Succeeded"))
            revisions = {"lastAppliedRevision": REVISION, "lastAttemptedRevision": REVISION}
            fields = {**revisions, "history": [run("ReconciliationSucceeded")], **fields}
        elif kind == "HelmRelease":
            conditions.append(said("Released", True, "InstallSucceeded"))
        else:
            fields = {"artifact": artifact(), **fields}
        self.status(kind, name, *conditions, **fields)

    def install(self, kind: str, name: str, workload: Object, on: ApiServer | None = None) -> None:
        """Apply a workload as that HelmRelease or Kustomization would, here or `on` a spoke."""
        name, namespace = self._places[kind, name]
        prefix = _OWNER if kind == "Kustomization" else "helm.toolkit.fluxcd.io/"
        workload["metadata"]["labels"] = {f"{prefix}name": name, f"{prefix}namespace": namespace}
        (on or self.server).put(samples.namespace(workload["metadata"]["namespace"]))
        (on or self.server).put(workload)
        earlier = self.get(kind, name)["status"].get("inventory", {}).get("entries", [])
        added = [entry for entry in _inventory([workload])["entries"] if entry not in earlier]
        self.server.patch(
            kind, f"{name}/status", namespace, {"status": {"inventory": {"entries": earlier + added}}}
        )

    def close(self) -> None:
        for kind, namespace in {(kind, place[1]) for (kind, _), place in self._places.items()}:
            self.server.delete_all(kind, namespace)

    def _read(self, pattern: str) -> list[Object]:
        texts = (file.read_text() for file in sorted(self.output.glob(pattern)))
        return [document for text in texts for document in yaml.safe_load_all(text) if document]


def _inventory(objects: list[Object]) -> Object:
    def entry(data: Object) -> Object:
        group, version = data["apiVersion"].split("/")
        return {
            "id": "{namespace}_{name}_".format(**data["metadata"]) + f"{group}_{data['kind']}",
            "v": version,
        }

    return {"entries": [entry(data) for data in objects]}


def write_kubeconfig(path: Path, contexts: dict[str, tuple[Object, Object]]) -> Path:
    """Write a kubeconfig from each context's cluster and user."""
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": cluster} for name, (cluster, _) in contexts.items()],
        "users": [{"name": name, "user": user} for name, (_, user) in contexts.items()],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in contexts],
        "current-context": next(iter(contexts)),
    }
    path.write_text(json.dumps(config, indent=1))
    return path


def access(server: ApiServer, token: str | None = None) -> tuple[Object, Object]:
    """Return the cluster and user of a context; by default, the administrator's."""
    return {"server": server.url, "certificate-authority": str(server.ca_file)}, {
        "token": token or server.token
    }
