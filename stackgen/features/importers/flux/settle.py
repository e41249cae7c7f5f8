"""Draft, render and compare, until every addon that is left proves equal to its Kustomization."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stackgen.base.errors import InputError, Problem, Problems
from stackgen.features.importers.flux.assemble import assemble
from stackgen.features.importers.flux.build import Kustomize
from stackgen.features.importers.flux.choice import Choice, choose
from stackgen.features.importers.flux.compare import Comparison, compare
from stackgen.features.importers.flux.draft import ClusterContext, Draft, Form, draft
from stackgen.features.importers.flux.inventory import Existing, Inventory
from stackgen.features.importers.flux.old import Key, OldCluster
from stackgen.features.importers.flux.overrides import common_defaults
from stackgen.features.importers.flux.text import as_input
from stackgen.model.files import FileTree
from stackgen.model.output import RenderedCluster
from stackgen.model.plan import Object

Render = Callable[[FileTree], tuple[dict[str, RenderedCluster], Problems]]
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
    rendered: dict[str, RenderedCluster] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)


def settle(job: Job, render: Render, run: Kustomize) -> Settled:
    """Drafts the addons, and renders and compares them, until all that are left prove equal.

    An addon that fails is tried in the next plainer form, and skipped after the last.
    """
    names = _addon_names(job)
    forms: dict[str, Form] = {}
    refused: dict[Key, str] = {}
    while True:
        result = Settled()
        for old in job.clusters:
            result.choices[old.name] = choose(
                old, job.only, job.contexts[old.name].addons, refused, again=False
            )
        if not (drafts := _drafts(job, result.choices, names, forms)):
            return result
        result.files = _files(job, drafts)
        result.rendered, problems = render(result.files)
        result.warnings = [p for p in problems if p.warning and p.addon in drafts]
        failures = _errors(problems, drafts) or _differences(result, names, run)
        if not failures:
            return result
        for addon, reason in failures.items():
            if (form := forms.get(addon, Form.CHART)) < Form.KUSTOMIZATION:
                forms[addon] = Form(form + 1)
            else:
                refused |= {
                    each.unit.key: f"as an addon it would fail: {reason}" for each in drafts[addon].values()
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
    job: Job, choices: Mapping[str, Choice], names: Mapping[Key, str], forms: Mapping[str, Form]
) -> dict[str, dict[str, Draft]]:
    drafts: dict[str, dict[str, Draft]] = {}
    for cluster, choice in choices.items():
        given = job.contexts[cluster]
        context = given._replace(
            addons={**given.addons, **{unit.key: names[unit.key] for unit in choice.taken}}
        )
        for unit in choice.taken:
            name = names[unit.key]
            drafts.setdefault(name, {})[cluster] = draft(unit, choice, context, forms.get(name, Form.CHART))
    return drafts


def _files(job: Job, drafts: Mapping[str, Mapping[str, Draft]]) -> FileTree:
    files, defaults = {}, job.defaults
    if job.config:
        # One vote for each addon, however many clusters have it.
        firsts = (next(iter(each.values())) for each in drafts.values())
        defaults = common_defaults(pair for each in firsts for pair in each.targets.items())
        sections = {**job.config, **({"defaults": defaults} if defaults else {})}
        heading = "# yaml-language-server: $schema=schemas/fleet.json\n" if job.schemas else ""
        text = "\n".join(as_input({key: value}) for key, value in sections.items())
        files["stackgen.yaml"] = (heading + text).encode()
    clusters = tuple(sorted({cluster for each in drafts.values() for cluster in each}))
    return files | assemble(
        drafts, job.stack, defaults, Inventory(job.stack, clusters, job.existing), job.schemas
    )


def _errors(problems: Problems, addons: Collection[str]) -> dict[str, str]:
    errors = [problem for problem in problems if not problem.warning]
    if errors and not any(problem.addon in addons for problem in errors):
        raise InputError.of(errors)
    return {problem.addon: problem.message for problem in reversed(errors) if problem.addon in addons}


def _differences(result: Settled, names: Mapping[Key, str], run: Kustomize) -> dict[str, str]:
    failures: dict[str, str] = {}
    for cluster, choice in result.choices.items():
        if choice.taken:
            result.comparisons[cluster] = found = compare(choice, result.rendered[cluster], run, whole=False)
            taken = {unit.key for unit in choice.taken}
            for key, subject, message in found.differences:
                if key and key in taken:
                    failures.setdefault(names[key], f"{subject}: {message}")
    return failures
