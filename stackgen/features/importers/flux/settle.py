"""Draft, render and compare, until every addon that is left proves equal to its Kustomization."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stackgen.base.errors import InputError, Problem, Problems
from stackgen.base.tree import ABSENT
from stackgen.compiler.pipeline import Compiled
from stackgen.features.importers.flux.assemble import Drafts, assemble
from stackgen.features.importers.flux.blame import Failures, blame_errors
from stackgen.features.importers.flux.bootstrap import source_of
from stackgen.features.importers.flux.build import Kustomize
from stackgen.features.importers.flux.choice import Choice, choose
from stackgen.features.importers.flux.compare import Comparison, compare
from stackgen.features.importers.flux.draft import ClusterContext, Draft, Form, Shape, convertible, draft
from stackgen.features.importers.flux.inventory import Existing, Inventory
from stackgen.features.importers.flux.lift import leaves, with_leaf
from stackgen.features.importers.flux.old import Key, OldCluster, Unit
from stackgen.features.importers.flux.overrides import common_defaults
from stackgen.features.importers.flux.root import holds_output
from stackgen.features.importers.flux.spread import spread
from stackgen.features.importers.flux.text import as_input, as_manifest
from stackgen.model.files import FileTree
from stackgen.model.plan import Object

LEFT_BEHIND = "left-behind.yaml"
_LEFT_BEHIND_HEADING = "# What `import flux` could not take, by cluster. Its --check passes over these.\n"

Render = Callable[[FileTree], tuple[dict[str, Compiled], Problems]]
"""A function that renders the fleet as if it also had these files, and omits clusters with errors."""


@dataclass(kw_only=True)
class Job:
    clusters: list[OldCluster]
    only: Sequence[str]
    stack: str
    contexts: Mapping[str, ClusterContext]  # by cluster, with the addons that it has already
    existing: Existing
    config: Object | None  # the stackgen.yaml of a new fleet
    defaults: Any  # those of an existing one
    schemas: bool


@dataclass
class Settled:
    files: FileTree = field(default_factory=dict)
    choices: dict[str, Choice] = field(default_factory=dict)
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    built: dict[str, Compiled] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)


def settle(job: Job, render: Render, run: Kustomize) -> Settled:
    """Drafts the addons, and renders and compares them, until all that are left prove equal.

    A release that fails stays a manifest. An addon that fails is tried in the next form, or else skipped.
    """
    names = _addon_names(job)
    shapes: dict[str, Shape] = defaultdict(Shape)
    refused = {old.name: _confined(old, job.contexts[old.name]) for old in job.clusters}
    while True:
        result = Settled()
        for old in job.clusters:
            present = job.contexts[old.name].addons
            result.choices[old.name] = choose(old, job.only, present, refused[old.name], again=False)
        drafts, failures = _drafts(job, result.choices, names, shapes)
        if not (drafts or failures):
            return result
        if not failures:
            result.files = _files(job, drafts, refused)
            result.built, problems = render(result.files)
            result.warnings = [p for p in problems if p.warning and p.addon in drafts]
            failures = blame_errors(problems, drafts, result.files) or _differences(
                result, drafts, names, run
            )
        if not failures:
            return result
        for addon, (reason, releases) in failures.items():
            shape = shapes[addon]
            if releases - shape.plain:
                shape.plain |= releases
            elif shape.form < Form.WHOLE:
                shape.form = Form(shape.form + 1)
            else:
                for old in job.clusters:
                    keys = (key for key in old.units if names[key] == addon)
                    refused[old.name] |= dict.fromkeys(keys, f"as an addon it would fail: {reason}")


def _confined(old: OldCluster, context: ClusterContext) -> dict[Key, str]:
    """Returns the Kustomizations that no source can give the output to, since they may use only their own."""
    return {
        key: "it may use only sources in its own namespace, and its source won't hold the fleet's output"
        for key, unit in old.units.items()
        if old.bootstrap.confined and unit.build and key.namespace != context.flux_namespace
        if not holds_output(old.find(source_of(unit.spec.get("sourceRef"), unit.data)), context.source)
    }


def _addon_names(job: Job) -> dict[Key, str]:
    """Names an addon for each Kustomization: after it, and after its namespace too where names clash."""
    clashing: set[str] = set()
    for old in job.clusters:
        present = job.contexts[old.name].addons
        names = Counter([*present.values(), *(key.name for key in old.units if key not in present)])
        clashing |= {name for name, times in names.items() if times > 1}
    return {
        key: f"{key.namespace}-{key.name}"[:63].rstrip("-.") if key.name in clashing else key.name
        for old in job.clusters
        for key in old.units
    }


def _drafts(
    job: Job, choices: Mapping[str, Choice], names: Mapping[Key, str], shapes: Mapping[str, Shape]
) -> tuple[Drafts, Failures]:
    units: dict[str, dict[str, Unit]] = {}
    contexts = {}
    for cluster, choice in choices.items():
        given, taken = job.contexts[cluster], {unit.key: names[unit.key] for unit in choice.taken}
        contexts[cluster] = given._replace(addons={**given.addons, **taken})
        for unit in choice.taken:
            units.setdefault(names[unit.key], {})[cluster] = unit
    drafts, failures = {}, Failures()
    for name, each in units.items():
        shape = shapes[name]
        found = {tuple(convertible(unit, choices[cluster], shape)) for cluster, unit in each.items()}
        # A `namespace`, which one `chart` needs, would also reach the objects of a remote base.
        has_remote = any(unit.build and unit.build.remote for unit in each.values())
        shape.several = len(found) > 1 or len(min(found)) > 1 or has_remote
        try:
            drafts[name] = {x: draft(unit, choices[x], contexts[x], shape) for x, unit in each.items()}
            _check_overlays(drafts[name].values())
        except InputError as error:
            failures[name] = error.problems[0].message, set()
    return drafts, failures


def _check_overlays(drafts: Iterable[Draft]) -> None:
    """Raises if clusters make different things of one old file. Their overlays say that best."""
    made: dict[str, FileTree] = {}
    for piece in (piece for each in drafts for piece in each.pieces if piece.origin):
        if [*made.setdefault(piece.origin, piece.files).values()] != [*piece.files.values()]:
            raise InputError(f"clusters patch {piece.origin} differently")


def _files(job: Job, drafts: Drafts, refused: Mapping[str, Mapping[Key, str]]) -> FileTree:
    clusters = {cluster for each in drafts.values() for cluster in each}
    inventory = Inventory(
        job.stack, {x.name: x.path for x in job.clusters if x.name in clusters}, job.existing
    )
    settings = {cluster: job.contexts[cluster].settings for cluster in inventory.everyone}
    defaults, config = job.defaults, dict(job.config or {})
    if config:
        # One vote for each addon and chart, however many clusters have it.
        firsts = [next(iter(each.values())) for each in drafts.values()]
        targets = [
            *(x.targets for x in firsts),
            *(chart.targets for x in firsts for chart in x.charts.values()),
        ]
        defaults = common_defaults(pair for each in targets for pair in each.items())
        common = spread(settings, is_lowest=False)[inventory.everyone]
        config["flux"] = {**config["flux"], **common}
        for path, _ in leaves(common):
            settings = {cluster: with_leaf(each, path, ABSENT) for cluster, each in settings.items()}
    inventory.add({cluster: {"flux": each} if each else {} for cluster, each in settings.items()})
    files, lifted = assemble(drafts, job.stack, defaults, inventory, schemas=job.schemas, is_new=bool(config))
    if left := {x: {str(key): why for key, why in each.items()} for x, each in refused.items() if each}:
        home = posixpath.dirname(min(path for path in files if path.endswith("/stack.yaml")))
        files[f"{home}/{LEFT_BEHIND}"] = (_LEFT_BEHIND_HEADING + as_manifest(left)).encode()
    if config:
        for path, value in leaves(lifted):
            defaults = with_leaf(defaults, ("kustomization", "spec", *path), value)
        sections = {**config, **({"defaults": defaults} if defaults else {})}
        heading = "# yaml-language-server: $schema=schemas/fleet.json\n" if job.schemas else ""
        text = "\n".join(as_input({key: value}) for key, value in sections.items())
        files["stackgen.yaml"] = (heading + text).encode()
    return files


def _differences(result: Settled, drafts: Drafts, names: Mapping[Key, str], run: Kustomize) -> Failures:
    failures = Failures()
    for cluster, choice in result.choices.items():
        if choice.taken:
            result.comparisons[cluster] = found = compare(choice, result.built[cluster], run, whole=False)
            taken = {unit.key for unit in choice.taken}
            for key, subject, message in found.differences:
                if key and key in taken:
                    charts = drafts[names[key]][cluster].releases.values()
                    releases = {held[0] for held in charts if subject in map(str, held)}
                    failures.setdefault(names[key], (f"{subject}: {message}", set()))[1].update(releases)
    return failures
