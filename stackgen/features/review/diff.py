"""Two copies of a stack, compared on the clusters that run it."""

from __future__ import annotations

from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import InputError, Problems, join_names, suggest
from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.channels import stack_choices, trying
from stackgen.compiler.resolve.choice import out_of_range
from stackgen.features.review.plan import plan_preview
from stackgen.model.fleet import Fleet, Stack
from stackgen.model.selection import Selection
from stackgen.output.baseline import WorkingCopy
from stackgen.output.diff.changes import FleetPlan
from stackgen.output.options import RenderOptions
from stackgen.output.state.history import History


def diff(
    root: Path,
    selection: Selection,
    stack: str,
    versions: tuple[str, str | None],
    reporter: Reporter,
    *,
    deep: bool | None,
) -> tuple[FleetPlan, Problems]:
    """Returns what changes from one release to another, or with None to the working copy, and warnings.

    It takes the clusters that follow a channel of the stack; if none does, all that run the stack.
    """
    compiler = Compiler.load(DiskFiles(root), selection)
    compiler.require_match()
    compiler.problems.raise_errors()
    fleet, warnings = compiler.fleet, compiler.problems
    copies = [_copy(fleet, stack, version) for version in versions]
    users = [(x, choice) for x, name, choice in stack_choices(fleet, warnings) if name == stack]
    clusters = [x for x, choice in users if choice.channel] or [x for x, _ in users]
    able = [x for x in clusters if not any(out_of_range(x, copy) for copy in copies)]
    if skipped := sorted({x.name for x in clusters} - {x.name for x in able}):
        warnings.warn(f"left out, for their Kubernetes version: {join_names(skipped)}", None)
    old, new = (trying(fleet, {copy: able}, f"with {copy.title}") for copy in copies)
    if not new.clusters:
        raise InputError(f"no cluster can compare these copies of '{stack}'", hint="give a cluster the stack")
    others = WorkingCopy(root / fleet.output, History(None, ""), root=None, commits=False)
    return plan_preview(compiler.using(old.fleet), new, others, reporter, RenderOptions(deep=deep)), warnings


def _copy(fleet: Fleet, name: str, version: str | None) -> Stack:
    releases = fleet.releases.get(name, {})
    if name not in fleet.stacks and not releases:
        raise InputError(f"there is no stack '{name}'", hint=suggest(name, {*fleet.stacks, *fleet.releases}))
    if copy := releases.get(version) if version else fleet.stacks.get(name):
        return copy
    missing = f"release {version}" if version else "working copy"
    hint = suggest(version or "", releases) or f"make one with `stackgen release {name} VERSION`"
    raise InputError(f"stack '{name}' has no {missing}", hint=hint)
