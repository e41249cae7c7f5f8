"""`promote` and the `rollout` commands that write, for whichever scope the fleet has."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.git.checkout import find_checkout
from stackgen.adapters.git.push import fast_forward, refresh
from stackgen.adapters.locking import write_lock
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import InputError, StackgenError
from stackgen.compiler.load.fleet import load_settings
from stackgen.features.rollout.events import Clock
from stackgen.features.rollout.fleet.commands import FleetCommands
from stackgen.features.rollout.fleet.setup import Setup
from stackgen.features.rollout.queries import ALL, Which
from stackgen.features.rollout.result import Result
from stackgen.features.rollout.verdicts import Verdicts
from stackgen.output.location import output_folder
from stackgen.output.options import RenderOptions

if TYPE_CHECKING:
    from stackgen.features.rollout.channels import Channels


@dataclass(frozen=True)
class Rollouts:
    """Changes the rollouts of the fleet at `root`. Each command looks at the scope anew."""

    root: Path
    options: RenderOptions
    reporter: Reporter
    clock: Clock
    _live: dict[str, str] = field(default_factory=dict)

    def promote(self, stack: str, version: str, channel: str, *, force: bool = False) -> Result:
        """Makes a release a channel's target."""
        return self._channels().promote(stack, version, channel, force=force)

    def step(self, which: Which, verdicts: Verdicts) -> Result:
        """Takes evidence, decides once, and moves the clusters that may move."""
        fleet = self._fleet(which)
        return fleet.step(verdicts) if fleet else self._channels().step(*which, verdicts)

    def pause(self, which: Which) -> Result:
        return fleet.pause() if (fleet := self._fleet(which)) else self._channels().act("pause", *which)

    def resume(self, which: Which) -> Result:
        return fleet.resume() if (fleet := self._fleet(which)) else self._channels().act("resume", *which)

    def approve(self, which: Which, wave: str | None, expect: str | None) -> Result:
        """Lets a wave start; with `expect`, on that commit or not at all."""
        fleet = self._required("--expect", which) if expect else self._fleet(which)
        return fleet.approve(wave, expect) if fleet else self._channels().act("approve", *which, wave)

    def rollback(self, which: Which, to: str | None) -> Result:
        """Returns the clusters that are under way; with `to`, all that are past that commit."""
        fleet = self._required("--to", which) if to else self._fleet(which)
        return fleet.rollback(to) if fleet else self._channels().act("rollback", *which)

    def expedite(self, addons: Sequence[str], *, soak: bool) -> Result:
        """Sends some addons through the waves ahead of the queue."""
        return self._required("`expedite`", ALL).expedite(addons, soak=soak)

    def reset(self) -> Result:
        """Starts the fleet's rollout again from what the clusters have."""
        return self._required("`reset`", ALL).reset()

    def pull(self) -> None:
        """Fast-forwards the checkout if it can, so that what others have pushed counts in the next step."""
        output, branch = self.root, None
        with suppress(InputError):
            if not (config := load_settings(DiskFiles(self.root))).rollout.is_staged:
                output = output_folder(self.root, self.options.output, config.output)
                branch = config.repository.branch
        if checkout := find_checkout(output):
            with suppress(StackgenError), write_lock(self.root, output, note=lambda _: None):
                if branch:
                    fast_forward(checkout, branch)
                else:
                    refresh(checkout)

    def require_progress(self) -> None:
        """Raises if repeated steps could get nowhere, since they would all be dry runs."""
        if not self.options.push and self._fleet(ALL):
            raise InputError("under `rollout.scope: fleet`, only a push moves a cluster", hint="add --push")

    def _channels(self) -> Channels:
        from stackgen.features.rollout.channels import Channels

        return Channels(self.root, self.options, self.reporter, self.clock)

    def _fleet(self, which: Which) -> FleetCommands | None:
        if not (setup := Setup.find(self.root, self.options.output)):
            return None
        which.require_all()
        if self.options.skip_waves:
            message = "--skip-waves has no meaning under `rollout.scope: fleet`"
            raise InputError(message, hint="to hurry a fix, use `stackgen rollout expedite`")
        if self.options.commit and not self.options.push:
            message = "under `rollout.scope: fleet` the state is on origin, so --commit is not enough"
            raise InputError(message, hint="use --push, or neither for a dry run")
        return FleetCommands(setup, self.options, self.reporter, self.clock, self._live)

    def _required(self, what: str, which: Which) -> FleetCommands:
        if not (fleet := self._fleet(which)):
            hint = "under `scope: releases`, a rollout goes by releases; use `stackgen promote`"
            raise InputError(f"{what} needs `rollout.scope: fleet`", hint=hint)
        return fleet
