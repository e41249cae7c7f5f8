"""Every object, Helm release and file has one owner."""

from __future__ import annotations

import json
from collections.abc import Hashable

from stackgen import limits
from stackgen.errors import Mark, Problems
from stackgen.model.files import FileTree
from stackgen.model.plan import Identity, Object, Resource, identify
from stackgen.model.releases import is_release, namespace_for, release_name
from stackgen.model.tree import dig


class Owners:
    """The claims made on one cluster."""

    def __init__(self, flux_namespace: str, problems: Problems) -> None:
        self._problems = problems
        self._claims: dict[Hashable, tuple[str, Mark | None]] = {
            Identity(f"{group}.toolkit.fluxcd.io", kind, flux_namespace, name): ("Flux's bootstrap", None)
            for group, kind in (("kustomize", "Kustomization"), ("source", "GitRepository"))
            for name in ("flux-system", flux_namespace)
        }

    def claim_for_root(self, data: Object) -> None:
        self._claims[identify(data)] = "sync.yaml", None

    def claim(self, data: Object, addon: str, mark: Mark | None) -> None:
        identity = identify(data)
        if not self._claim(identity, "{0}", (identity,), addon, mark) or not is_release(data):
            return
        if not dig(data, "spec", "kubeConfig"):
            release = namespace_for(data, "storageNamespace"), release_name(data)
            self._claim(("release", release), "the Helm release {0}/{1}", release, addon, mark)
        if source := dig(data, "spec", "chart", "spec", "sourceRef"):
            chart = dig(source, "namespace") or identity.namespace, f"{identity.namespace}-{identity.name}"
            self._claim(("chart", chart), "the HelmChart {0}/{1} that Flux derives", chart, addon, mark)

    def _claim(
        self, key: Hashable, what: str, details: tuple[object, ...], addon: str, mark: Mark | None
    ) -> bool:
        if key not in self._claims:
            self._claims[key] = addon, mark
            return True
        first, where = self._claims[key]
        what = what.format(*details)
        if first == addon:
            self._problems.error(
                f"{what} appears twice in the addon; also at {where}", mark, "keep one", addon
            )
        else:
            other = f"'{first}' ({where})" if where else first
            hint = "they would overwrite and prune each other's; rename one, or keep one"
            self._problems.error(f"{what} belongs to both '{addon}' and {other}", mark, hint, addon)
        return False


def check_manifests(
    resources: list[Resource], files: FileTree, addon: str, mark: Mark, problems: Problems
) -> None:
    folded: dict[str, str] = {}
    for path in files:
        if (first := folded.setdefault(path.lower(), path)) != path:
            problems.error(f"{first} and {path} differ only by case", mark, "rename one", addon)
    if sum(map(len, files.values())) < limits.CONFIG_BYTES:
        return
    for resource in resources:
        data = resource.data
        limit = limits.CONFIG_BYTES if data["kind"] == "ConfigMap" else limits.OBJECT_BYTES
        if len(json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode()) > limit + 4096:
            problems.error(f"{identify(data)} is too big for etcd", resource.mark, "split it", addon)
