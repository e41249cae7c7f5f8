"""What the fleet has, as rows."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Any

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter, map_all
from stackgen.base.errors import Problem, Problems
from stackgen.compiler.pipeline import Compiler
from stackgen.model.fleet import Fleet
from stackgen.model.selection import Selection

Row = dict[str, Any]


class Listing:
    """The rows of `stackgen list`. The selected clusters are rendered when rows are first asked for."""

    def __init__(self, root: Path, selection: Selection, reporter: Reporter) -> None:
        self._root = root
        self._selection = selection
        self._reporter = reporter

    @cached_property
    def _loaded(self) -> tuple[Fleet, list[Row]]:
        compiler = Compiler.load(DiskFiles(self._root), self._selection)
        compiler.require_match()
        fleet = compiler.fleet

        def describe(name: str) -> tuple[Row, list[Problem]]:
            built, problems = compiler.compile(name)
            cluster = fleet.clusters[name]
            row: Row = {"name": name, "kubernetes": cluster.kubernetes, "labels": cluster.labels}
            if built:
                row["stacks"] = {key: choice.version for key, choice in built.plan.stacks.items()}
                row["addons"] = [
                    {"name": key, "stack": built.plan.addons[key].stack, "version": addon.version}
                    | ({"charts": addon.versions} if addon.versions else {})
                    for key, addon in built.rendered.addons.items()
                ]
            return row, problems

        results = map_all(describe, list(fleet.clusters), "Reading", self._reporter)
        Problems([*compiler.problems, *(problem for _, found in results for problem in found)]).raise_errors()
        return fleet, [row for row, _ in results]

    @property
    def _fleet(self) -> Fleet:
        return self._loaded[0]

    @property
    def clusters(self) -> list[Row]:
        return self._loaded[1]

    @property
    def stacks(self) -> list[Row]:
        return [
            {
                "name": name,
                "description": stack.description,
                "kubernetes": stack.kubernetes,
                "releases": list(self._fleet.releases.get(name, ())),
                "addons": sorted(stack.addons),
                "extends": [base.title for base in stack.bases],
                "clusters": [cluster["name"] for cluster in self.clusters if name in cluster["stacks"]],
            }
            for name, stack in sorted({s.name: s for s in reversed(self._fleet.all_stacks)}.items())
        ]

    @property
    def releases(self) -> list[Row]:
        """Returns a row for each release, with the clusters that are rendered from it, newest first."""
        rows = []
        for stack, versions in sorted(self._fleet.releases.items()):
            channels = state.channels if (state := self._fleet.states.get(stack)) else {}
            rows += [
                {
                    "stack": stack,
                    "version": version,
                    "clusters": [x["name"] for x in self.clusters if x["stacks"].get(stack) == version],
                    "targetOf": [name for name, x in channels.items() if x.target == version],
                    "heldIn": [name for name, x in channels.items() if version in x.held],
                }
                for version in reversed(versions)
            ]
        return rows

    @property
    def addons(self) -> list[Row]:
        """Returns a row for each addon with its versions, the most used first.

        An addon that is off everywhere has no versions.
        """
        found: dict[str, dict[str | None, list[str]]] = {}
        stacks: dict[str, set[str]] = {}
        for stack in self._fleet.all_stacks:
            for name, layer in stack.addons.items():
                if "each" in layer.settings or layer.settings.get("target") == "management":
                    continue  # clusters have it under other names
                stacks.setdefault(name, set()).add(stack.name)
        for cluster in self.clusters:
            for addon in cluster["addons"]:
                charts = {f"{addon['name']}/{key}": x for key, x in addon.get("charts", {}).items()}
                for name, version in {addon["name"]: addon["version"], **charts}.items():
                    stacks.setdefault(name, set()).update(filter(None, [addon["stack"]]))
                    found.setdefault(name, {}).setdefault(version, []).append(cluster["name"])
        rows = []
        for name in sorted({*found, *stacks}):
            ranked = sorted(found.get(name, {}).items(), key=lambda item: (-len(item[1]), item[0] or ""))
            versions = [{"version": version, "clusters": clusters} for version, clusters in ranked]
            rows.append(
                {
                    "name": name,
                    "stacks": sorted(stacks.get(name, ())),
                    "skew": len(ranked) > 1,
                    "versions": versions,
                }
            )
        return rows
