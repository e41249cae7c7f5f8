"""The Cluster and Group documents of an import. Existing clusters are reached through new groups."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from stackgen.base.errors import InputError, join_names
from stackgen.features.importers.flux.spread import Clusters
from stackgen.features.importers.flux.text import Brief, Names
from stackgen.model.plan import Object

LABEL = "cluster"


@dataclass(frozen=True)
class Existing:
    """What the fleet holds before the import."""

    clusters: Mapping[str, Mapping[str, str]]  # their labels
    groups: Collection[str]


class Inventory:
    def __init__(self, stack: str, clusters: Clusters, existing: Existing) -> None:
        self._stack = stack
        self._everyone = clusters
        self._existing = existing
        self._labels = {name: {LABEL: name} for name in clusters} | dict(existing.clusters)
        self.documents: dict[Clusters, Object] = {}
        for name in (name for name in clusters if name not in existing.clusters):
            self.layer((name,))

    def title(self, clusters: Clusters) -> str:
        """Returns a name for a set of clusters.

        It is a word that only they have in their names, such as `prod`; or else their names, joined.
        """
        words = {name: set(re.split(r"[-_.]", name)) for name in self._everyone}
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
        if clusters not in self.documents:
            if len(clusters) == 1 and clusters[0] not in self._existing.clusters:
                document = {
                    "kind": "Cluster",
                    "name": clusters[0],
                    "labels": Brief(self._labels[clusters[0]]),
                }
            else:
                document = {
                    "kind": "Group",
                    "name": self._group(clusters),
                    "selector": self._select(clusters),
                }
            self.documents[clusters] = document
        return self.documents[clusters]

    def subscribe(self, clusters: Clusters, stack: str) -> None:
        self.layer(clusters).setdefault("stacks", Names()).append(stack)

    def folder(self, clusters: Clusters) -> str:
        document = self.layer(clusters)
        return f"inventory/{document['kind'].lower()}s/{document['name']}"

    def _group(self, clusters: Clusters) -> str:
        title = self._stack if clusters == self._everyone else self.title(clusters)
        taken = {*self._existing.groups, *(document["name"] for document in self.documents.values())}
        if self._existing.clusters and clusters != self._everyone:
            title = f"{self._stack}-{title}"
        names = (title[:63], *(f"{title[:59]}-{number}" for number in range(2, len(taken) + 3)))
        return next(name for name in names if name not in taken)

    def _select(self, clusters: Clusters) -> str:
        inside = [self._labels[name] for name in clusters]
        others = [labels for name, labels in self._labels.items() if name not in clusters]
        for key in sorted(set(inside[0]).intersection(*inside), key=lambda key: (key != LABEL, key)):
            values = sorted({labels[key] for labels in inside})
            if all(values) and not any(labels.get(key) in values for labels in others):
                return f"{key}={values[0]}" if len(values) == 1 else f"{key} in ({', '.join(values)})"
        lacking = [name for name in clusters if self._labels[name].get(LABEL) != name] or list(clusters)
        raise InputError(
            f"no label selects just {join_names(list(clusters))}, and import never edits a cluster's file",
            hint=f"give {join_names(lacking)} the label '{LABEL}' with the cluster's name",
        )
