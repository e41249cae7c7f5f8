"""Run the tests of one stack, or of all."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stackgen.adapters.disk.atomic import write_file
from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import InputError, Problems, suggest
from stackgen.compiler.load.stack_tests import (
    Expectation,
    StackTest,
    example_fleet,
    load_without_inventory,
    read_tests,
)
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.features.stack_tests.expectations import check, names_for, needs_deep
from stackgen.features.stack_tests.snapshots import compare_snapshot, snapshot_of
from stackgen.model.fleet import Fleet
from stackgen.model.plan import Object
from stackgen.model.selection import Selection
from stackgen.yamlio.text import decode

if TYPE_CHECKING:
    from stackgen.features.stack_tests.upgrades import Upgrade


class TestOptions(NamedTuple):
    update: bool = False
    deep: bool | None = False  # None for what stackgen.yaml says
    rehearse: Callable[[Fleet, StackTest, Compiled], Upgrade] | None = None


@dataclass
class Outcome:
    test: StackTest
    problems: Problems = field(default_factory=Problems)
    skipped: bool = False  # all of it needs --deep
    unchecked: int = 0  # the expectations that do
    updated: bool = False  # its snapshot was written
    upgrade: Upgrade | None = None

    @property
    def failed(self) -> bool:
        return self.problems.failed

    @property
    def status(self) -> str:
        return "failed" if self.failed else "skipped" if self.skipped else "passed"


def run_tests(root: Path, stack: str | None, options: TestOptions, reporter: Reporter) -> list[Outcome]:
    """Runs the tests, and returns what came of each. A test that can't be read is an InputError."""
    fleet = load_without_inventory(DiskFiles(root))
    if stack is not None and stack not in fleet.stacks:
        raise InputError(f"there is no stack '{stack}'", hint=suggest(stack, fleet.stacks))
    problems, tests = Problems(), list[StackTest]()
    for name in [stack] if stack else fleet.stacks:
        tests += (found := read_tests(fleet.files, fleet.stacks[name], problems))
        problems.add(x for x in fleet.stacks[name].layer.problems if found and not x.warning)
    for expectation in (each for test in tests for each in test.expect):
        with problems.catching():
            needs_deep(expectation)
    problems.raise_errors()
    options = options._replace(deep=fleet.deep if options.deep is None else options.deep)
    return [_run(root, fleet, test, options, reporter) for test in tests]


def _run(root: Path, fleet: Fleet, test: StackTest, options: TestOptions, reporter: Reporter) -> Outcome:
    if test.deep and not options.deep:
        return Outcome(test, skipped=True)
    example, _ = example_fleet(fleet, test)
    compiler = Compiler(fleet.files, example, Selection(), Problems())
    clusters, errors, objects = _build(compiler, bool(options.deep), reporter)
    if test.fails:
        return Outcome(test, _refusal_problems(test.fails, errors))
    if errors.failed:
        return Outcome(test, errors)
    checked = [each for each in test.expect if options.deep or not needs_deep(each)]
    outcome = Outcome(test, check(checked, names_for(clusters, objects)))
    outcome.unchecked = len(test.expect) - len(checked)
    if test.snapshot:
        now, path = snapshot_of(clusters), test.snapshot
        saved = decode(fleet.files.read(path), path) if fleet.files.is_file(path) else None
        if (difference := compare_snapshot(test, saved, now)) and options.update:
            write_file(root / path, now.encode())
            outcome.updated = True
        elif difference:
            outcome.problems.append(difference)
    if options.rehearse:
        outcome.upgrade = options.rehearse(example, test, clusters[-1])
        outcome.problems.add(outcome.upgrade.rehearsal.problems if outcome.upgrade.rehearsal else ())
    return outcome


def _build(
    compiler: Compiler, deep: bool, reporter: Reporter
) -> tuple[list[Compiled], Problems, list[Object] | None]:
    """Returns the example's cluster after any hub, their errors, and if `deep` the objects inside them."""
    clusters, problems = list[Compiled](), Problems()
    for built, found in map(compiler.compile, compiler.fleet.clusters):
        clusters += [built] if built else []
        problems.add(found)
    objects = None
    if deep and not problems.failed:
        from stackgen.deep.content.sides import side_of
        from stackgen.features.deep.build import build
        from stackgen.features.deep.validate import check_inside

        sides = {each.plan.cluster.name: side_of(each) for each in clusters}
        problems.add(check_inside(compiler, sides, (), "", reporter)[0])
        if not problems.failed:
            objects = [
                x for each in clusters for x in build(Path(), compiler, each, None, False, reporter)[0]
            ]
    errors = dict.fromkeys(replace(problem, cluster="") for problem in problems if not problem.warning)
    return clusters, Problems(errors), objects


def _refusal_problems(wanted: Expectation, errors: Problems) -> Problems:
    """Returns what is wrong if the cluster was not refused with the wanted text."""
    problems, text = Problems(), " ".join(wanted.source.split())
    if not any(text in " ".join(f"{error.message} {error.hint}".split()) for error in errors):
        found = "; ".join(f"{error.mark}: {error.message}" for error in errors)
        instead = f"found {found}" if errors else "the cluster renders"
        problems.error(f"expected an error with '{text}', but {instead}", wanted.mark)
    return problems
