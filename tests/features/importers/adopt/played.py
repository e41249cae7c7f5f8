"""An old repository on an API server with no controllers. The test says when each Kustomization runs."""

import secrets
import shutil

import yaml

from stackgen.features.importers.flux.build import build
from stackgen.features.importers.flux.repository import files_of, real_kustomize
from tests.bed import files, samples
from tests.bed.cluster import KINDS
from tests.bed.controllers import HELD
from tests.bed.git import Checkout, run
from tests.bed.stage import access, timestamp, write_kubeconfig
from tests.features.importers.flux.repos import kustomization, source
from tests.project import Project

FLUX = "kustomize.toolkit.fluxcd.io/"


class Played:
    """The cluster `prod`, with the fleet in its old repository. Everything is in the Namespace `home`."""

    def __init__(self, server, folder):
        self.server, self.home = server, f"flux-{secrets.token_hex(4)}"
        run(folder, "init", "--quiet", "--bare", "origin")
        self.checkout = Checkout.init(folder / "repo", str(folder / "origin"))
        self.fleet = Project(self.checkout.folder)
        self.kubeconfig = write_kubeconfig(folder / "kubeconfig", {"prod": access(server)})
        self.artifact, self.commit = folder / "artifact", ""
        self.pruned = []
        self.write({"clusters/prod/flux-system/gotk-sync.yaml": self.sync("prod")})

    def sync(self, cluster):
        origin = {"url": "https://git.example.test/repo.git", "ref": {"branch": "main"}}
        own = self.kustomization(self.home, path=f"./clusters/{cluster}")
        return [source("GitRepository", self.home, self.home, **origin), own]

    def kustomization(self, name, **spec):
        return kustomization(name, self.home, sourceRef={"kind": "GitRepository", "name": self.home}, **spec)

    def settings(self, name):
        return samples.config_map(name, self.home, a="b")

    def write(self, tree):
        files.write(self.checkout.folder, tree)

    def start(self, *options):
        """Bootstraps the cluster, and imports it."""
        self.server.put(samples.namespace(self.home))
        self._put(self.sync("prod")[1])
        self.push()
        self.settle()
        self.fleet.run("import", "flux", self.fleet.root, "--cluster-path=clusters/prod", *options)

    def push(self):
        self.commit = self.checkout.commit()
        self.checkout.push()
        shutil.rmtree(self.artifact, ignore_errors=True)
        shutil.copytree(self.checkout.folder, self.artifact, ignore=shutil.ignore_patterns(".git"))

    def arguments(self):
        return ["adopt", self.fleet.root, "--cluster-path=clusters/prod", f"--kubeconfig={self.kubeconfig}"]

    def adopt(self, *options, code=0):
        return self.fleet.json(*self.arguments(), *options, code=code)["clusters"][0]

    def follow(self, step):
        """Does what a step asks for, and lets Flux catch up."""
        if step["next"] in ("connect", "render"):
            self.fleet.run("render")
            self._put(self.fleet.documents("sync.yaml", "prod")[1])
        self.push()
        self.settle()

    def finish(self):
        """Follows every step, and returns them."""
        steps = [self.adopt()]
        while steps[-1]["next"] != "done":
            assert len(steps) < 10 and steps[-1]["next"] != "wait", steps
            self.follow(steps[-1])
            steps.append(self.adopt())
        return steps

    def settle(self):
        """Runs every Kustomization once, owners first."""
        done = set()
        while left := sorted((owners := self.owners("Kustomization")).keys() - done):
            name = min(left, key=lambda x: (owners[x] != x, owners[x] in left))
            self.reconcile(name)
            done.add(name)

    def owners(self, kind):
        found = (x["metadata"] for x in self.server.items(kind, self.home))
        return {x["name"]: x.get("labels", {}).get(FLUX + "name", x["name"]) for x in found}

    def reconcile(self, name):
        """Applies and prunes as kustomize-controller does."""
        live = self.server.get("Kustomization", name, self.home)
        if live["spec"].get("suspend"):
            return
        with real_kustomize() as kustomize:
            items = build(files_of(self.artifact), live["spec"], kustomize).items
        ids = [self._put(item.data, name) for item in items if item.data["kind"] in KINDS]
        self._prune(live, ids)
        generation, entries = live["metadata"]["generation"], [{"id": x, "v": "v1"} for x in ids]
        ready = {"type": "Ready", "status": "True", "reason": "Done", "message": ""}
        status = {
            "conditions": [{**ready, "observedGeneration": generation, "lastTransitionTime": timestamp()}],
            "observedGeneration": generation,
            "lastAppliedRevision": f"main@sha1:{self.commit}",
            "inventory": {"entries": entries},
        }
        self.server.patch("Kustomization", f"{name}/status", self.home, {"status": status})

    def _put(self, data, owner=None):
        data = yaml.safe_load(yaml.safe_dump(data))
        metadata, kind = data["metadata"], data["kind"]
        labels = {FLUX + "name": owner, FLUX + "namespace": self.home} if owner else {}
        metadata["labels"] = {**metadata.get("labels", {}), **labels, HELD: "true"}
        once = metadata.get("annotations", {}).get(FLUX + "ssa") == "IfNotPresent"
        if not (once and self.server.find(kind, metadata["name"], metadata.get("namespace"))):
            self.server.put(data)
        group = data["apiVersion"].rpartition("/")[0]
        return f"{metadata.get('namespace', '')}_{metadata['name']}_{group}_{kind}"

    def _prune(self, owner, kept):
        listed = owner.get("status", {}).get("inventory", {}).get("entries", [])
        for namespace, name, _, kind in (x["id"].split("_") for x in listed if x["id"] not in kept):
            live = self.server.find(kind, name, namespace)
            metadata = live["metadata"] if live else {"labels": {}}
            is_own = metadata["labels"].get(FLUX + "name") == owner["metadata"]["name"]
            if is_own and metadata.get("annotations", {}).get(FLUX + "prune") != "disabled":
                self.server.delete(kind, name, namespace)
                self.pruned.append(f"{kind} {name}")
                self._prune(live, [])
