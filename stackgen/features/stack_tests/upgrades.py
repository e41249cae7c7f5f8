"""Rehearse an example cluster's way from a stack's last release to its working copy."""

from __future__ import annotations

from contextlib import ExitStack
from typing import NamedTuple

from stackgen.base.errors import Problems
from stackgen.compiler.load.stack_tests import StackTest, example_fleet
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.features.rehearse.change import Change
from stackgen.features.rehearse.fleet import fingerprint
from stackgen.features.rehearse.rehearsal import DEFAULT_TIMEOUT, rehearse_change, require_linux
from stackgen.features.rehearse.result import Rehearsal
from stackgen.features.rehearse.stages import Watcher
from stackgen.model.fleet import Fleet
from stackgen.model.selection import Selection
from stackgen.output.state.derive import state_of


class Upgrade(NamedTuple):
    summary: str
    release: str | None  # None for an installation
    rehearsal: Rehearsal | None  # None if nothing changes


class Upgrades:
    """A rehearser of examples, which rehearses each distinct change once."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._done: dict[str, Rehearsal] = {}

    def of(self, fleet: Fleet, test: StackTest, built: Compiled) -> Upgrade:
        require_linux()
        last, old = next(reversed(fleet.releases.get(test.stack, {})), None), None
        if last:
            earlier, name = example_fleet(fleet, test, last)
            old, _ = Compiler(fleet.files, earlier, Selection(), Problems()).compile(name)
        files, state = (old.rendered.files, state_of(old.rendered, old.plan)) if old else ({}, None)
        change = Change.read(fleet, built, state_of(built.rendered, built.plan), files, state)
        if not change.changed:
            return Upgrade(f"Nothing has changed since {last}." if old else "It has no addons.", last, None)
        if (key := fingerprint(change)) not in self._done:
            with ExitStack() as running:
                names = [built.plan.cluster.name]
                self._done[key], _ = rehearse_change(change, names, DEFAULT_TIMEOUT, self._watcher, running)
        if old:
            return Upgrade(f"Rehearsed the upgrade from {last}.", last, self._done[key])
        why = f"{last} can't render this cluster" if last else "there is no release"
        return Upgrade(f"Rehearsed an installation, since {why}.", None, self._done[key])
