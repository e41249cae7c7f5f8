"""The Cluster and Group documents of an import. Existing clusters are reached through new groups."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from stackgen.base.errors import InputError, join_names
from stackgen.features.importers.flux.spread import Clusters, spread
from stackgen.features.importers.flux.text import Brief, Names
from stackgen.model.plan import Object

LABEL = "cluster"
_WORDS = {
    "env": r"(pre)?prod(uction)?|prd|live|stag(e|ing)|stg|dev(elopment)?|test(ing)?|qa|uat|demo|s(and)?box",
    "region": r"eu|us|uk|ap|apac|asia|emea|europe|(north|south)?(east|west)\d*|north|south|central\d*",
}


@dataclass(frozen=True)
class Existing:
    """What the fleet holds before the import."""

    clusters: Mapping[str, Mapping[str, str]]  # their labels
    groups: Collection[str]


def infer_labels(paths: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Returns the labels that clusters' names and folders suggest: `env`, `region` and `variant`."""
    labels: dict[str, dict[str, str]] = {}
    for name, path in paths.items():
        own = re.split(r"[-_.]", name.lower())
        words = [*own, *reversed(re.split(r"[-_./]", path.lower()))]
        found = {key: [x for x in words if re.fullmatch(pattern, x)] for key, pattern in _WORDS.items()}
        rest = "-".join(x for x in own if not any(x in each for each in found.values()))
        region = "-".join(dict.fromkeys(found["region"]))
        labels[name] = {"env": next(iter(found["env"]), ""), "region": region, "variant": rest}
    variants = Counter(each["variant"] for each in labels.values())
    for each in labels.values():
        each["variant"] = each["variant"] if 1 < variants[each["variant"]] < len(labels) else ""
    return {name: {key: value for key, value in each.items() if value} for name, each in labels.items()}


class Inventory:
    def __init__(self, stack: str, paths: Mapping[str, str], existing: Existing) -> None:
        self._stack = stack
        self._existing = existing
        self.everyone = tuple(sorted(paths))
        self.is_own = existing.clusters.keys().isdisjoint(paths)  # so that the import chooses all labels
        # `fleet` keeps these groups from the clusters of other imports.
        self._scope = {"fleet": stack} if self.is_own and len(paths) > 1 else {}
        inferred = infer_labels(paths) if self._scope else {}
        self.labels = {x: {**self._scope, **inferred.get(x, {}), LABEL: x} for x in self.everyone}
        self._labels = self.labels | {name: dict(labels) for name, labels in existing.clusters.items()}
        self.documents: dict[Clusters, Object] = {}
        for name in (name for name in self.everyone if name not in existing.clusters):
            self.documents[name, ""] = {"kind": "Cluster", "name": name, "labels": Brief(self.labels[name])}

    def add(self, trees: Mapping[str, Object]) -> None:
        """Gives each cluster more top-level keys, through the fewest documents."""
        for clusters, layer in spread(trees, is_lowest=False).items():
            if layer:
                self.layer(clusters).update(layer)

    def title(self, clusters: Clusters) -> str:
        """Returns a name for a set of clusters.

        It is a word that only they have in their names, such as `prod`; or else their names, joined.
        """
        if inferred := self._inferred(clusters):
            return "-".join("-and-".join(values) for values in inferred.values())
        words = {name: set(re.split(r"[-_.]", name)) for name in self.everyone}
        shared = set.intersection(*(words[name] for name in clusters))
        own = shared.difference(*(words[name] for name in words if name not in clusters)) - set(words)
        if len(clusters) > 1 and own:
            return min(own)
        joined = "-and-".join(clusters)
        return (
            joined
            if len(joined) < 40 or len(clusters) == 1
            else f"{clusters[0]}-and-{len(clusters) - 1}-more"
        )

    def layer(self, clusters: Clusters) -> Object:
        """Returns the document that applies to just these clusters, and makes it if need be."""
        if (*clusters, "") in self.documents and not self._inferred(clusters):
            return self.documents[*clusters, ""]
        if clusters not in self.documents:
            name, selector = self._group(clusters), self._select(clusters)
            self.documents[clusters] = {"kind": "Group", "name": name, "selector": selector}
        return self.documents[clusters]

    def subscribe(self, clusters: Clusters, stack: str) -> None:
        self.layer(clusters).setdefault("stacks", Names()).append(stack)

    def folder(self, clusters: Clusters) -> str:
        document = self.documents.get(clusters) or self.layer(clusters)
        return f"inventory/{document['kind'].lower()}s/{document['name']}"

    def _group(self, clusters: Clusters) -> str:
        title = self._stack if clusters == self.everyone else self.title(clusters)
        taken = {
            *self._existing.groups,
            *(document["name"] for document in self.documents.values() if "selector" in document),
        }
        if self._existing.clusters and clusters != self.everyone:
            title = f"{self._stack}-{title}"
        names = (title[:63], *(f"{title[:59]}-{number}" for number in range(2, len(taken) + 3)))
        return next(name for name in names if name not in taken)

    def _inferred(self, clusters: Clusters) -> dict[str, list[str]]:
        """Returns the values of the fewest inferred labels that select just these clusters, if any do."""
        choices = (("env",), ("region",), ("variant",), ("env", "region"), ("env", "variant"))
        for keys in choices[: 1 if len(clusters) == 1 else None] if clusters != self.everyone else ():
            wanted = {key: sorted({self.labels[name].get(key, "") for name in clusters}) for key in keys}
            found = [x for x in self.everyone if all(self.labels[x].get(k) in v for k, v in wanted.items())]
            if tuple(found) == clusters:
                return wanted
        return {}

    def _select(self, clusters: Clusters) -> str:
        if self._scope:
            terms = {"fleet": [self._stack]}
            terms |= self._inferred(clusters) or (
                {} if clusters == self.everyone else {LABEL: list(clusters)}
            )
            return ",".join(_term(key, values) for key, values in terms.items())
        inside = [self._labels[name] for name in clusters]
        others = [labels for name, labels in self._labels.items() if name not in clusters]
        for key in sorted(set(inside[0]).intersection(*inside), key=lambda key: (key != LABEL, key)):
            values = sorted({labels[key] for labels in inside})
            if all(values) and not any(labels.get(key) in values for labels in others):
                return _term(key, values)
        lacking = [name for name in clusters if self._labels[name].get(LABEL) != name] or list(clusters)
        raise InputError(
            f"no label selects just {join_names(list(clusters))}, and import never edits a cluster's file",
            hint=f"give {join_names(lacking)} the label '{LABEL}' with the cluster's name",
        )


def _term(key: str, values: list[str]) -> str:
    return f"{key}={values[0]}" if len(values) == 1 else f"{key} in ({', '.join(values)})"
