"""How Flux was set up on a cluster: its root Kustomization, that one's source, and the controllers' flags."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from stackgen.base.errors import InputError
from stackgen.base.tree import dig
from stackgen.compiler.manifests.patching import apply_patch
from stackgen.deep.content.contents import maps
from stackgen.features.importers.flux.build import Build, Item
from stackgen.features.importers.flux.notes import documents
from stackgen.model import layout
from stackgen.model.files import inner_path
from stackgen.model.flux_names import is_kustomization, is_release
from stackgen.model.plan import Identity, Object, Resource, identify

SOURCE_GROUP = "source.toolkit.fluxcd.io"
_FILES = ("gotk-components.yaml", "gotk-sync.yaml")
_VERSION = re.compile(rb"# Flux Version: v(\d+)\.(\d+)")
_CONTROLLER = "kustomize-controller"


@dataclass(frozen=True, kw_only=True)
class Bootstrap:
    kustomization: Object  # made up if the repository lacks it
    source: Object  # likewise
    version: tuple[int, int] | None
    default_account: str | None  # of `--default-service-account`
    confined: bool  # by `--no-cross-namespace-refs`
    homes: list[str]  # the folders of Flux's own files

    def keeps(self, item: Item) -> bool:
        """Tells whether an object of the cluster's folder is Flux itself, or what Flux needs to read git."""
        identity, own = identify(item.data), self.kustomization
        secrets = [dig(self.source, "spec", key, "name") for key in ("secretRef", "proxySecretRef")]
        secrets += [dig(self.source, "spec", "verify", "secretRef", "name")]
        secrets += [dig(own, "spec", "decryption", "secretRef", "name")]
        return bool(
            posixpath.basename(item.file or "") in _FILES
            or identity in (identify(own), identify(self.source))
            or identity.kind == "FluxInstance"
            or identity[1:] == ("Namespace", "", identify(own).namespace)
            or (identity[1:3] == ("Secret", identify(own).namespace) and identity.name in secrets)
            or (
                dig(item.data, "metadata", "labels", "app.kubernetes.io/version")
                and dig(item.data, "metadata", "labels", "app.kubernetes.io/part-of") == "flux"
            )
            or dig(item.data, "metadata", "labels", layout.CLUSTER_LABEL)  # stackgen's own sync.yaml
        )


def source_of(reference: object, holder: Object) -> Identity:
    """Returns the source that a `sourceRef` in `holder` names, by default in the holder's namespace."""
    namespace = dig(reference, "namespace") or holder["metadata"].get("namespace") or ""
    return Identity(SOURCE_GROUP, str(dig(reference, "kind")), str(namespace), str(dig(reference, "name")))


def address(url: object) -> str:
    """Returns a repository's URL in a form that is equal for ssh and https."""
    return re.sub(r"^\w+://([^/@]*@)?", "", str(url or "")).rstrip("/").removesuffix(".git")


def branch_of(source: Object) -> str | None:
    """Returns the branch that a GitRepository follows, or None if it follows something else."""
    ref = dig(source, "spec", "ref") or {"branch": "master"}
    if source["kind"] != "GitRepository" or any(dig(ref, key) for key in ("commit", "tag", "semver")):
        return None
    name = str(dig(ref, "name") or f"refs/heads/{dig(ref, 'branch')}")
    return name.removeprefix("refs/heads/") if name.startswith("refs/heads/") else None


def find_bootstrap(files: Mapping[str, bytes], path: str, root: Build) -> Bootstrap:
    """Reads the bootstrap from the build of a cluster's folder, or from a FluxInstance that names that."""
    objects = [item.data for item in root.items]
    namespace, instance = next(_instances(files, path), ("flux-system", {}))
    flags = _flags(root, instance)
    account = next(iter(re.findall(r"--default-service-account=([\w.-]+)", flags)), None)
    made = _made_up(path, namespace, instance, objects, account)
    own = _own(objects, path) or made[0]
    wanted = source_of(own["spec"].get("sourceRef"), own)
    blank = {**made[1], "kind": wanted.kind, "metadata": {"name": wanted.name, "namespace": wanted.namespace}}
    flux_files = [file for file in root.files if posixpath.basename(file) in _FILES]
    versions = [found.groups() for x in flux_files if (found := _VERSION.search(root.files[x][:2000]))]
    versions += re.findall(r"^v?(\d+)\.(\d+)", str(dig(instance, "distribution", "version")))
    return Bootstrap(
        kustomization=own,
        source=next((data for data in objects if identify(data) == wanted), blank),
        version=next(((int(major), int(minor)) for major, minor in versions), None),
        default_account=account,
        confined=bool(re.search(r"--no-cross-namespace-refs(?!=false)", flags)),
        homes=sorted(set(map(posixpath.dirname, flux_files))),
    )


def _own(objects: list[Object], path: str) -> Object | None:
    """Returns the Kustomization that applies the cluster's folder.

    `flux bootstrap` names it after its namespace; one that was made by hand is known by its path alone.
    """
    found = [
        data
        for data in objects
        if is_kustomization(data) and inner_path(str(dig(data, "spec", "path") or "")) == path
    ]
    usual = [data for data in found if identify(data).name == identify(data).namespace]
    return next(iter(usual or (found if path else [])), None)


def _instances(files: Mapping[str, bytes], path: str) -> Iterator[tuple[str, Object]]:
    """Yields the namespace and spec of each FluxInstance for this folder, also from its chart's values."""
    for file in (file for file in files if file.endswith((".yaml", ".yml"))):
        content = files[file]
        if b"sync:" not in content or not (b"FluxInstance" in content or b"instance:" in content):
            continue
        for data in (each.data for each in documents(content) if dig(each.data, "apiVersion")):
            spec = dig(data, "spec") if data.get("kind") == "FluxInstance" else None
            spec = dig(data, "spec", "values", "instance") if data.get("kind") and is_release(data) else spec
            if spec and dig(spec, "sync", "url") and inner_path(str(dig(spec, "sync", "path") or "")) == path:
                yield str(dig(data, "metadata", "namespace") or "flux-system"), spec


def _flags(root: Build, instance: Object) -> str:
    """Returns text that holds the controllers' flags. Without their Deployment, only its patches tell."""
    for data in (item.data for item in root.items):
        if (data["kind"], data["metadata"]["name"]) == ("Deployment", _CONTROLLER):
            return str(dig(data, "spec", "template", "spec", "containers"))
    patches = [each.data for _, patch in root.patches for each in patch.documents]
    text = str([patches, dig(instance, "kustomize")])
    if dig(instance, "cluster", "multitenant"):
        account = dig(instance, "cluster", "tenantDefaultServiceAccount") or "default"
        text += f" --no-cross-namespace-refs --default-service-account={account}"
    return text


def _made_up(
    path: str, namespace: str, instance: Object, objects: list[Object], account: str | None
) -> list[Object]:
    """Returns the root Kustomization and source that the Flux Operator or the Flux CLI would make."""
    sync = instance.get("sync") or {}
    metadata = {"name": sync.get("name") or namespace, "namespace": namespace}
    named = (dig(data, "spec", "sourceRef") for data in objects if is_kustomization(data))
    kinds = (each.get("kind") for each in named if dig(each, "name") == metadata["name"])
    kind = str(sync.get("kind") or next(kinds, "GitRepository"))
    own = {"path": path, "prune": True, "sourceRef": {"kind": kind, "name": metadata["name"]}}
    own |= {"interval": "10m", **({"serviceAccountName": _CONTROLLER} if account else {})}
    source = {
        "url": sync.get("url"),
        "ref": sync.get("ref") and {"name" if kind == "GitRepository" else "tag": sync["ref"]},
        "secretRef": sync.get("pullSecret") and {"name": sync["pullSecret"]},
        "provider": sync.get("provider"),
    }
    made = [
        Resource({"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec}, None)
        for api, kind, spec in (
            ("kustomize.toolkit.fluxcd.io/v1", "Kustomization", own),
            (f"{SOURCE_GROUP}/v1", kind, {key: value for key, value in source.items() if value}),
        )
    ]
    for patch in maps(dig(instance, "kustomize", "patches")):
        with suppress(InputError):
            held = [each.data for each in documents(str(patch.get("patch")).encode())]
            patched = apply_patch(made, held, patch.get("target"), None)[0]
            made = patched if len(patched) == len(made) else made
    return [each.data for each in made]
