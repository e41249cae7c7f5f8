"""The differences that stackgen makes on purpose. Each rule takes its difference out of a pair of objects."""

from __future__ import annotations

import copy
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from stackgen.base.tree import ABSENT, dig
from stackgen.compiler.flux.kinds import API_VERSIONS
from stackgen.compiler.flux.kustomization import BY_GENERATION
from stackgen.features.importers.flux.bootstrap import source_of
from stackgen.features.importers.flux.draft import BUILD_FIELDS
from stackgen.features.importers.flux.meaning import means_the_same
from stackgen.features.importers.flux.old import Key, chart_reference, dependencies
from stackgen.model import layout
from stackgen.model.plan import Identity, Object
from stackgen.output.diff.fields import differences

RULES = {
    "api-version": "a Flux object that stackgen writes has the stable apiVersion",
    "cluster-scope": "an object of a kind that has no namespace names one, or no longer does",
    "digest": f"the Kustomization annotates its objects with {layout.DIGEST}",
    "flattened": "a nested Kustomization moves to the root, and a parent that held nothing else goes",
    "folder": "the Kustomization reads the output, which has its patches and target namespace in it",
    "gate": "a parent that others wait for keeps its health checks, or checks its children",
    "hand-over": "the old object's `prune: disabled` is not carried over",
    "labels": "the Kustomization has stackgen's labels and version annotation",
    "loose": "a new Kustomization applies the objects of the cluster's folder, as the bootstrap did",
    "namespace": "the root creates a Namespace where it is missing, and never changes or prunes it",
    "order": "it waits for the root, and by generation for its dependencies, indirect ones included",
    "refetch": "a HelmRepository is annotated with the chart's version",
    "remote-base": "a remote base is not fetched; it has the same URL, and kustomize changes it alike",
    "same-meaning": "a field spells out Flux's default, leaves it out, or gives a duration in other units",
    "shared": "an object that several Kustomizations applied is left to the first",
    "source-name": "a source that only one release uses is named after its pin",
    "values-digest": "valuesFrom ends in an optional entry that changes with the addon's own values",
}
_LABELS = (layout.CLUSTER_LABEL, layout.STACK_LABEL, layout.ADDON_LABEL)
_REQUESTED = "reconcile.fluxcd.io/requestedAt"


class Pair:
    """An old and a new object, less the differences that the rules in `used` explain."""

    def __init__(self, old: Object, new: Object) -> None:
        self.old, self.new = copy.deepcopy(old), copy.deepcopy(new)
        self.used: list[str] = []

    def added(self, rule: str, *path: str) -> None:
        """Takes out a field that only the new object has, and notes `rule` as the reason."""
        if dig(self.old, *path) is None and _drop(self.new, path):
            self.used.append(rule)

    def kustomization(self, source: Object, folder: str) -> None:
        """Takes out the ways in which stackgen's Kustomization differs on purpose.

        `source` and `folder` are where the new one must read from, which is where it was built.
        """
        reference, home = self.new["spec"].get("sourceRef"), self.new["metadata"]["namespace"]
        where = [dig(reference, "kind"), dig(reference, "namespace") or home, dig(reference, "name")]
        if where == [source["kind"], source["metadata"]["namespace"], source["metadata"]["name"]] and str(
            self.new["spec"].get("path")
        ).startswith(f"./{folder}/addons/"):
            self.used.append("folder")
            for data in (self.old, self.new):
                data["spec"] = {key: value for key, value in data["spec"].items() if key not in BUILD_FIELDS}
        self.added("digest", "spec", "commonMetadata", "annotations", layout.DIGEST)
        self.added("labels", "metadata", "annotations", layout.VERSION)
        for label in _LABELS:
            self.added("labels", "metadata", "labels", label)

    def handed_over(self) -> None:
        """Takes out the `prune: disabled` that lets an object leave its old owner."""
        for section in ("labels", "annotations"):
            path = ("metadata", section, layout.PRUNE)
            if dig(self.old, *path) == "disabled" and dig(self.new, *path) is None:
                _drop(self.old, path)
                self.used.append("hand-over")

    def order(self, needs: dict[Key, Object], allowed: Collection[Key]) -> None:
        """Takes out `dependsOn` if the new Kustomization waits for the right ones.

        It must wait for all that it `needs`, and may wait for what is `allowed` besides.
        """
        have = {key: entry.get("readyExpr") for key, entry in dependencies(self.new).items()}
        kept = all(
            key in have and have[key] in ([own] if (own := entry.get("readyExpr")) else [None, BY_GENERATION])
            for key, entry in needs.items()
        )
        if kept and all(key in allowed and have[key] in (None, BY_GENERATION) for key in have.keys() - needs):
            self.used.append("order")
            for data in (self.old, self.new):
                data["spec"].pop("dependsOn", None)

    def release(self, renamed: Mapping[Identity, Identity]) -> None:
        """Takes out a HelmRelease's `renamed` source, and the entry that stackgen adds to `valuesFrom`."""
        before, after = (source_of(chart_reference(data), data) for data in (self.old, self.new))
        if renamed.get(before) == after:
            chart_reference(self.new)["name"] = before.name
        entries = dig(self.new, "spec", "valuesFrom") or []
        last = entries[-1] if len(entries) > len(dig(self.old, "spec", "valuesFrom") or ()) else {}
        is_marker = re.fullmatch("stackgen-[0-9a-f]{16}", str(last.get("name")))
        if is_marker and last == {"kind": "ConfigMap", "name": last["name"], "optional": True}:
            entries.pop()
            self.used.append("values-digest")

    def written_by_stackgen(self, account: str | None) -> None:
        """Takes out the differences that any Flux object that stackgen writes may have.

        `account` is the one that the controllers give to an object that names none.
        """
        kind = self.new["kind"]
        if account and self.new["spec"].get("serviceAccountName") == account:
            self.added("same-meaning", "spec", "serviceAccountName")
        if kind == "HelmRepository":
            self.added("refetch", "metadata", "annotations", _REQUESTED)
        if self.old["apiVersion"] != self.new["apiVersion"] == API_VERSIONS[kind]:
            self.old["apiVersion"] = self.new["apiVersion"]
            self.used.append("api-version")
        for path, before, after in list(self._spec_differences()):
            if means_the_same(self.old, path, before, after):
                for data in (self.old, self.new):
                    _drop(data, ("spec", *path))
                self.used.append("same-meaning")

    def _spec_differences(self) -> Iterator[tuple[tuple[Any, ...], Any, Any]]:
        for path, *values in differences(self.old.get("spec") or {}, self.new["spec"]):
            if (
                path
                and all(isinstance(step, str) for step in path)
                and (len(path) == 1 or path[0] != "values")
            ):
                before, after = (ABSENT if value is None else value for value in values)
                yield path, before, after


def _drop(node: Any, path: tuple[str, ...]) -> bool:
    """Removes a field and the maps that this leaves empty, and tells whether it was there."""
    if not isinstance(node, dict) or path[0] not in node:
        return False
    if len(path) > 1 and not _drop(node[path[0]], path[1:]):
        return False
    if len(path) == 1 or not node[path[0]]:
        del node[path[0]]
    return True
