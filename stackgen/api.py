"""stackgen as a library. This module and the entry points are its only public Python.

The functions return data and print nothing. A failure raises a `StackgenError`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stackgen.adapters.disk.files import DiskFiles, find_fleet
from stackgen.adapters.parallel import map_all
from stackgen.base.errors import ExternalError, InputError, Mark, Problem, RefusedError, StackgenError
from stackgen.base.selector import parse_selector
from stackgen.base.tree import dig
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.features.review import plan as planning
from stackgen.features.verify.verifier import Verifier, VerifyOptions
from stackgen.model.report import AddonReport, ClusterReport, Report
from stackgen.model.selection import Selection
from stackgen.output import render as rendering
from stackgen.output.change import ClusterChange
from stackgen.output.diff import changes as diff
from stackgen.output.guard.wording import change_text, effect_text
from stackgen.output.options import RenderOptions

__all__ = [
    "Addon",
    "AddonChange",
    "AddonReport",
    "Cluster",
    "ClusterReport",
    "ExternalError",
    "FieldChange",
    "Fleet",
    "InputError",
    "Mark",
    "Notice",
    "Plan",
    "Problem",
    "RefusedError",
    "Removal",
    "Render",
    "RenderedCluster",
    "Report",
    "StackgenError",
    "load",
    "plan",
    "render",
    "verify",
]

_Path = str | os.PathLike[str]


@dataclass(frozen=True)
class Addon:
    """An addon as one cluster gets it."""

    name: str
    stack: str | None  # None if the inventory defines it
    namespace: str | None
    version: str | None
    values: dict[str, Any]  # the merged Helm values, without `valuesFrom`
    charts: dict[str, Addon] = field(default_factory=dict)  # the entries of its `charts` that are on


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """A cluster of the inventory, with all layers applied."""

    name: str
    labels: dict[str, str]
    kubernetes: str | None
    hub: str | None
    stacks: dict[str, str | None]  # each one's release, or None for the working copy
    addons: dict[str, Addon]  # dependencies first


@dataclass(frozen=True)
class Fleet:
    """What the inputs say that the clusters should run."""

    root: Path
    clusters: dict[str, Cluster]
    warnings: list[Problem]


@dataclass(frozen=True)
class Removal:
    """Something that a render takes from a cluster."""

    addon: str  # `*` for all
    change: str
    effect: str


@dataclass(frozen=True, kw_only=True)
class RenderedCluster:
    """What a render did to one cluster's folder, or with `check` would do."""

    name: str
    folder: str
    status: str  # added, changed, removed or unchanged
    written: list[str]
    deleted: list[str]
    removals: list[Removal]


@dataclass(frozen=True, kw_only=True)
class Render:
    """The result of `render`."""

    clusters: list[RenderedCluster]
    stale: bool  # the output was not what the inputs render to
    commit: str | None
    pushed: bool
    branches: list[str]  # the clusters' own, that the push moved
    warnings: list[Problem]


@dataclass(frozen=True)
class FieldChange:
    """One difference in an object or file. With no `field`, all of it comes or goes."""

    object: str
    field: str | None
    action: str  # add, change or remove
    old: Any
    new: Any


@dataclass(frozen=True, kw_only=True)
class AddonChange:
    """One change to an addon that some clusters share. The fields have the first cluster's values."""

    addon: str | None  # None for the cluster as a whole
    action: str  # add, change or remove
    old_version: str | None
    new_version: str | None
    clusters: list[str]
    fields: list[FieldChange]


@dataclass(frozen=True, kw_only=True)
class Notice:
    """A destructive change, or a warning, that some clusters share."""

    kind: str
    addon: str
    message: str
    clusters: list[str]
    needs_consent: bool
    remedy: str | None  # what to do instead, if no consent covers it


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The result of `plan`."""

    base: str | None  # the commit
    digest: str  # for `render(expect=…)`
    changed: list[str]
    refused: bool  # `plan --require-consent` would exit 3
    destructive: list[Notice]
    notices: list[Notice]  # the plan's warnings, and with `deep` what it found inside charts
    changes: list[AddonChange]
    warnings: list[Problem]  # about the inputs
    after_rollouts: Plan | None  # what rollouts will change after that render; it has no `digest`


def load(path: _Path = ".", *, clusters: Sequence[str] | None = None, selector: str = "") -> Fleet:
    """Reads and checks the fleet at or above `path`, and returns what each cluster should run.

    `clusters` (globs) and `selector` narrow it, here and in the other functions.
    """
    root = _root(path)
    compiler = Compiler.load(DiskFiles(root), _selection(clusters, selector))
    compiler.require_match()

    def describe(name: str) -> tuple[Cluster | None, list[Problem]]:
        compiled, problems = compiler.compile(name)
        return _cluster(compiled) if compiled else None, problems

    found = map_all(describe, list(compiler.fleet.clusters), "Reading", _Silent())
    compiler.problems.add(problem for _, problems in found for problem in problems)
    compiler.problems.raise_errors()
    return Fleet(root, {each.name: each for each, _ in found if each}, _distinct(compiler.problems))


def render(
    path: _Path = ".",
    *,
    clusters: Sequence[str] | None = None,
    selector: str = "",
    output: _Path | None = None,
    check: bool = False,
    commit: bool = False,
    push: bool = False,
    allow_removal: Sequence[str] = (),
    expect: str | None = None,
    skip_waves: bool = False,
    deep: bool | None = None,
) -> Render:
    """Does what `stackgen render` does with these options, and returns what changed.

    If a guard refuses the change, it raises `RefusedError`, and nothing is written.
    """
    if check and (commit or push):
        raise InputError("`check` writes nothing, so it can't go with `commit` or `push`")
    options = RenderOptions(
        selection=_selection(clusters, selector),
        output=_optional(output),
        check=check,
        commit=commit,
        push=push,
        allow_removal=_texts(allow_removal),
        expect=expect,
        skip_waves=skip_waves,
        deep=deep,
    )
    outcome = rendering.render(_root(path), options, _Silent())
    return Render(
        clusters=[*map(_rendered, outcome.changes.clusters)],
        stale=any(change.is_stale for change in outcome.changes.clusters),
        commit=outcome.published.commit,
        pushed=outcome.published.pushed,
        branches=outcome.published.branches,
        warnings=_distinct(outcome.changes.warnings),
    )


def plan(
    path: _Path = ".",
    *,
    clusters: Sequence[str] | None = None,
    selector: str = "",
    output: _Path | None = None,
    base: str = "HEAD",
    deep: bool | None = None,
    skip_waves: bool = False,
) -> Plan:
    """Returns what rendering would change in the output that is committed at `base`. It writes nothing."""
    options = RenderOptions(
        selection=_selection(clusters, selector), output=_optional(output), skip_waves=skip_waves, deep=deep
    )
    found, warnings = planning.plan(_root(path), options, base, _Silent())
    return _plan(found, _distinct(warnings))


def verify(
    path: _Path = ".",
    *,
    clusters: Sequence[str] | None = None,
    selector: str = "",
    output: _Path | None = None,
    kubeconfig: _Path | None = None,
    request_timeout: float = 20,
    workload_health: bool = True,
    wait: float | None = None,
) -> Report:
    """Returns whether each cluster runs the rendered output. A cluster's trouble is in the report.

    With `wait`, it polls for up to that many seconds, until all are ready or one has failed for good.
    """
    options = VerifyOptions(
        kubeconfig=None if kubeconfig is None else os.fspath(kubeconfig),
        output=_optional(output),
        request_timeout=request_timeout,
        workload_health=workload_health,
    )
    verifier = Verifier.load(_root(path), _selection(clusters, selector), options)
    return verifier.explained(verifier.wait(wait, 3, lambda *_: None) if wait else verifier.check())


class _Silent:
    def note(self, text: str) -> None:
        pass

    def progress(self, doing: str, done: int, total: int) -> None:
        pass


def _root(path: _Path) -> Path:
    if not Path(path).is_dir():
        raise InputError(f"{os.fspath(path)} is not a folder", hint="give the folder of stackgen.yaml")
    return find_fleet(Path(path).resolve())


def _optional(path: _Path | None) -> Path | None:
    return None if path is None else Path(path)


def _texts(given: Sequence[str]) -> tuple[str, ...]:
    """Takes a lone string as one item. As a sequence, the `*` in it would match everything."""
    return (given,) if isinstance(given, str) else tuple(given)


def _selection(clusters: Sequence[str] | None, selector: str) -> Selection:
    globs = () if clusters is None else _texts(clusters)
    if clusters is not None and not globs:
        raise InputError("`clusters` is empty, so no cluster is selected", hint="for all, leave it out")
    return Selection(globs, parse_selector(selector))


def _distinct(problems: Iterable[Problem]) -> list[Problem]:
    return list(dict.fromkeys(problems))


def _cluster(compiled: Compiled) -> Cluster:
    cluster = compiled.plan.cluster
    return Cluster(
        name=cluster.name,
        labels=dict(cluster.labels),
        kubernetes=cluster.kubernetes,
        hub=cluster.hub,
        stacks={name: choice.version for name, choice in compiled.plan.stacks.items()},
        addons={name: _addon(compiled, name) for name in compiled.plan.addons},
    )


def _addon(compiled: Compiled, name: str) -> Addon:
    """Returns an addon with a copy of its Helm values, since clusters share the originals."""
    plan, rendered = compiled.plan.addons[name], compiled.rendered.addons[name]
    values = json.loads(json.dumps([dig(data, "spec", "values") or {} for data in rendered.releases]))
    charts = {
        key: Addon(f"{name}/{key}", plan.stack, chart.namespace, rendered.versions[key], own)
        for (key, chart), own in zip(plan.charts.items(), values, strict=False)
    }
    return Addon(
        name, plan.stack, plan.namespace, rendered.version, values[0] if plan.spec.chart else {}, charts
    )


def _rendered(change: ClusterChange) -> RenderedCluster:
    return RenderedCluster(
        name=change.cluster,
        folder=change.folder,
        status=change.status,
        written=sorted(change.written),
        deleted=change.delta.deletes,
        removals=[Removal(loss.addon, change_text(loss), effect_text(loss)) for loss in change.losses],
    )


def _plan(found: diff.FleetPlan, warnings: list[Problem]) -> Plan:
    return Plan(
        base=found.base or None,
        digest=found.digest,
        changed=found.changed,
        refused=found.refused,
        destructive=[*map(_notice, found.destructive)],
        notices=[*map(_notice, (*found.flags, *(found.inside or ())))],
        changes=[*map(_change, found.groups)],
        warnings=warnings,
        after_rollouts=_plan(found.ahead, []) if found.ahead else None,
    )


def _notice(notice: diff.Notice) -> Notice:
    return Notice(
        kind=notice.kind,
        addon=notice.addon,
        message=notice.detail,
        clusters=notice.where.clusters,
        needs_consent=notice.needs_consent,
        remedy=notice.remedy or None,
    )


def _change(group: diff.ChangeGroup) -> AddonChange:
    change = group.change
    return AddonChange(
        addon=change.addon or None,
        action=change.action,
        old_version=change.old_version,
        new_version=change.new_version,
        clusters=group.where.clusters,
        fields=[FieldChange(x.subject, x.field or None, x.action, *x.values()) for x in change.fields],
    )
