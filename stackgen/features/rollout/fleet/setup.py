"""Where a fleet's rollout is, and its settings. No input but `stackgen.yaml` is needed, or even that."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.git import remote_branches
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.git.remote_branches import Owner
from stackgen.adapters.git.trees import list_tree
from stackgen.base.errors import InputError, Problem, StackgenError, join_names
from stackgen.compiler.load.fleet import load_settings
from stackgen.features.rollout.fleet.board import Board
from stackgen.features.rollout.waves import Cohort
from stackgen.model.fleet_rollout import FleetRollout
from stackgen.model.inputs.formats import raise_newer
from stackgen.model.inputs.rollout import RolloutSettings
from stackgen.model.layout import STATE_BRANCH
from stackgen.model.selection import Selection
from stackgen.output.location import output_folder
from stackgen.output.staged.delivered import checkout_of
from stackgen.output.staged.outputs import Outputs
from stackgen.output.staged.roster import line_up
from stackgen.output.staged.state_file import FILE, parse_state
from stackgen.output.staged.store import Store

if TYPE_CHECKING:  # it takes long to import, and most steps compile nothing
    from stackgen.compiler.pipeline import Compiler

_RENDER = "run `stackgen render --push`"


@dataclass(frozen=True)
class Setup:
    root: Path
    output: Path
    checkout: Checkout  # whose origin has the rollout
    owner: Owner
    settings: RolloutSettings | None  # none while `stackgen.yaml` is broken
    problems: list[Problem] = field(default_factory=list)  # of that file
    deep: bool = False

    @classmethod
    def find(cls, root: Path, output: Path | None = None) -> Setup | None:
        """Returns none for a fleet under `scope: releases`. `output` is what `--output` gives."""
        try:
            config = load_settings(DiskFiles(root))
        except InputError as error:
            raise_newer(error.problems)
            checkout = find_checkout(output or root)
            if not checkout or not (owner := _owner_on_origin(checkout, root)):
                raise
            return cls(root, output or root, checkout, owner, None, error.problems)
        if not config.rollout.is_staged:
            return None
        output = output_folder(root, output, config.output)
        owner = Owner(config.repository.branch, config.repository.path)
        return cls(root, output, checkout_of(output), owner, config.rollout, deep=config.deep)

    @contextmanager
    def open(self) -> Iterator[tuple[Store, FleetRollout]]:
        """Fetches the rollout, and raises if none has begun."""
        with Store.open(self.checkout, self.owner) as store:
            if not (state := store.read()):
                raise InputError(
                    "the fleet's rollout has not begun", hint=f"{_RENDER}, which moves no cluster"
                )
            yield store, state

    @cached_property
    def compiler(self) -> Compiler:
        """This has the inventory, which only checks with expressions and freezes with selectors need."""
        from stackgen.compiler.pipeline import Compiler

        return Compiler.load(DiskFiles(self.root), Selection(), lenient=True)

    def settings_for(self, state: FleetRollout) -> RolloutSettings:
        """Returns the working copy's settings if the output has their waves, or else the last render's."""
        rendered = RolloutSettings.model_validate(state.known.settings)
        return self.settings if self.settings and _names(self.settings) == _names(rendered) else rendered

    def board(self, state: FleetRollout, outputs: Outputs, now: datetime) -> Board:
        """Sorts the members into their waves. One that has left the inventory goes with the last."""
        settings, retired = self.settings_for(state), set(state.known.retired)
        cohorts = {wave.name: Cohort(wave) for wave in settings.fleet_waves}
        line_up(state, outputs, [*cohorts])
        selective = any(freeze.selector and freeze.until > now for freeze in settings.freezes)
        labels = self._labels() if selective else {}
        for name, member in sorted(state.clusters.items()):
            if member.wave not in cohorts and not outputs.stored(name, outputs.tip):
                member.wave = [*cohorts][-1]
            if member.wave in cohorts and name not in retired:
                cohorts[member.wave].clusters.append(name)
                cohorts[member.wave].freezes[name] = settings.freezes_for(labels.get(name))
        return Board(state, outputs, [*cohorts.values()], now, settings.on_failure == "rollback")

    def obstacle(self, board: Board) -> InputError | None:
        """Returns why nothing may move forward. Failures are still seen, and rolled back."""
        state = board.state
        if not self.settings:
            return InputError.of(self.problems)
        if self.settings_for(state) is not self.settings:
            message = "the waves here are not those that the output was rendered with"
            return InputError(message, hint=f"pull, or {_RENDER}")
        placed = {*state.known.retired, *(name for cohort in board.cohorts for name in cohort.clusters)}
        if strays := sorted(state.clusters.keys() - placed):
            message = f"the output of {join_names(strays)} names none of the waves"
            return InputError(message, hint=f"{_RENDER} for every cluster")
        return None

    def _labels(self) -> dict[str, dict[str, str]]:
        with suppress(InputError):
            return {name: dict(cluster.labels) for name, cluster in self.compiler.fleet.clusters.items()}
        return {}


def _names(settings: RolloutSettings) -> list[str]:
    return [wave.name for wave in settings.fleet_waves]


def _owner_on_origin(checkout: Checkout, root: Path) -> Owner | None:
    """Finds the rollout that can only be this fleet's."""
    with suppress(StackgenError):
        head = remote_branches.fetch_branch(checkout, STATE_BRANCH, "")
        paths = [x for x in list_tree(checkout, head, "") if posixpath.basename(x) == FILE] if head else []
        near = root.resolve().is_relative_to(checkout.top)
        paths = [x for x in paths if not near or x.startswith(checkout.relative(root))]
        contents = checkout.read_blobs(f"{head}:{path}" for path in paths)
        if len(paths) == 1 and not (state := parse_state(contents[f"{head}:{paths[0]}"], paths[0])).ended:
            return Owner(state.branch, posixpath.dirname(paths[0]) or ".")
    return None
