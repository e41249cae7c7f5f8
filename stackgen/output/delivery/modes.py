"""The ways in which written output is published."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from stackgen.adapters.disk.files import FLEET_FILES
from stackgen.adapters.git import push, queries, remote_branches
from stackgen.adapters.git.checkout import Checkout, find_checkout
from stackgen.adapters.git.commit import TRAILER, require_idle
from stackgen.adapters.git.remote_branches import Owner
from stackgen.adapters.locking import repair
from stackgen.base.errors import ExternalError, Problems
from stackgen.model.inputs.delivery import Oci
from stackgen.model.layout import STATE_BRANCH
from stackgen.model.lock import LOCK_FILE
from stackgen.output.changeset import ChangeSet
from stackgen.output.delivery.branches import require_room, update_branches
from stackgen.output.delivery.commit import commit_edit, commit_output, written_by_stackgen
from stackgen.output.delivery.published import INPUTS, Published
from stackgen.output.edit import Edit
from stackgen.output.workspace import Workspace


@dataclass(frozen=True)
class LostRace:
    """Someone else has pushed first."""

    commit: str | None  # that this attempt made
    tip: str  # of the branch on origin


class Delivery(Protocol):
    def check(self) -> None:
        """Raises if publishing can't work, before anything is written. Warnings go to the compiler."""

    def publish(self, changes: ChangeSet, edit: Edit) -> Published | LostRace:
        """Takes the written output as far towards the clusters as this delivery goes."""

    def catch_up(self, race: LostRace, edit: Edit) -> None:
        """Updates the checkout after a lost race, without what the next attempt writes again."""


def delivery_for(work: Workspace) -> Delivery:
    if not work.checkout or not work.options.push:
        return Local(work, work.checkout)
    fleet = work.compiler.fleet
    if fleet.rollout.is_staged:
        git: SharedBranch = Staged(work, work.checkout)
    else:
        git = (BranchPerCluster if fleet.repository.branch_per_cluster else SharedBranch)(work, work.checkout)
    return ToRegistry(git, fleet.repository.oci) if fleet.repository.oci else git


@dataclass(frozen=True)
class Local:
    """The output stays in the working copy, and is committed if there is a `checkout`."""

    work: Workspace
    checkout: Checkout | None

    def check(self) -> None:
        if self.checkout:
            _check_checkout(self.work, self.checkout)

    def publish(self, changes: ChangeSet, edit: Edit) -> Published:
        if not self.checkout:
            return Published()
        inputs = find_checkout(self.work.root) if edit.committed else None
        if inputs and inputs.top != self.checkout.top:
            commit_edit(inputs, edit)
            edit = replace(edit, committed=frozenset())
        return Published(commit_output(self.checkout, changes, edit))

    def catch_up(self, race: LostRace, edit: Edit) -> None:
        raise AssertionError("nothing was pushed, so no race was lost")


@dataclass(frozen=True)
class SharedBranch:
    """The output is pushed to one branch, which all clusters follow."""

    work: Workspace
    checkout: Checkout

    @property
    def branch(self) -> str:
        return self.work.compiler.fleet.repository.branch

    def check(self) -> None:
        _check_checkout(self.work, self.checkout)
        push.require_origin(self.checkout)
        if self.work.baseline.history.may_hide_output():
            push.unshallow(self.checkout)  # the guard needs the history, and asks for consent if this fails
        _ = self._ends_rollout

    @cached_property
    def _ends_rollout(self) -> bool:
        """Tells whether the fleet is leaving `scope: fleet`, and raises if that would move clusters."""
        fleet = self.work.compiler.fleet
        try:
            if fleet.rollout.is_staged or not remote_branches.origin_has(self.checkout, STATE_BRANCH):
                return False
        except ExternalError:  # the push will say so, once the output is committed
            return False
        from stackgen.output.delivery.staged import require_delivered

        return require_delivered(self.checkout, fleet, skip_waves=self.work.options.skip_waves)

    def publish(self, changes: ChangeSet, edit: Edit) -> Published | LostRace:
        self._warn_of_uncommitted_inputs(changes.warnings, edit)
        commit = commit_output(self.checkout, changes, edit)
        return self._push(commit, changes.warnings) if self.checkout.commit_id() else Published()

    def _push(self, commit: str | None, warnings: Problems) -> Published | LostRace:
        if tip := push.push(self.checkout, self.branch):
            return LostRace(commit, tip)
        if self._ends_rollout:
            from stackgen.output.delivery.staged import end_rollout

            end_rollout(self.checkout, self.work.compiler.fleet)
        return Published(commit, pushed=True)

    def catch_up(self, race: LostRace, edit: Edit) -> None:
        work, checkout = self.work, self.checkout

        def generated(commit: str, paths: list[str]) -> set[str]:
            again = written_by_stackgen(checkout, work.output, commit, paths)
            again |= edit.redone if commit == race.commit else set()
            return again | edit.regenerated(commit, [path for path in paths if path not in again], race.tip)

        work.reporter.note(f"origin/{self.branch} has moved; rendering again from the newer inputs")
        push.catch_up(checkout, race.tip, generated)
        if work.options.selection.narrows:
            work.reporter.note("Any unpushed output of other clusters is dropped; render those again")
        if (inputs := find_checkout(work.root)) and inputs.top != checkout.top:
            push.refresh(inputs)

    def _warn_of_uncommitted_inputs(self, warnings: Problems, edit: Edit) -> None:
        names = (*FLEET_FILES, "stacks", "inventory", LOCK_FILE, *(() if edit.committed else ("rollouts",)))
        inputs = find_checkout(self.work.root)
        if inputs and queries.uncommitted(inputs, [inputs.relative(self.work.root) + name for name in names]):
            message = (
                "the output comes from inputs that are not committed, so the next render in CI may undo it"
            )
            warnings.warn(message, None, "commit the inputs, and push again")


class BranchPerCluster(SharedBranch):
    """Once the output is on the shared branch, each cluster's own branch gets its folder."""

    def _push(self, commit: str | None, warnings: Problems) -> Published | LostRace:
        require_room(self.checkout)
        if isinstance(result := super()._push(commit, warnings), LostRace):
            return result
        return Published(
            commit, True, update_branches(self.checkout, self.work.output, self.branch, warnings)
        )


class Staged(SharedBranch):
    """Only a new cluster gets its branch from the push. The others wait for `rollout step`."""

    def publish(self, changes: ChangeSet, edit: Edit) -> Published | LostRace:
        inputs = find_checkout(self.work.root)
        if inputs and inputs.top != self.checkout.top and (source := inputs.commit_id()):
            edit = replace(edit, trailers=[*(edit.trailers or [f"{TRAILER}: render"]), f"{INPUTS}: {source}"])
        return super().publish(changes, edit)

    def _push(self, commit: str | None, warnings: Problems) -> Published | LostRace:
        from stackgen.output.delivery.staged import admit_clusters

        require_room(self.checkout)
        if isinstance(result := super()._push(commit, warnings), LostRace):
            return result
        return Published(commit, True, sorted(admit_clusters(self.checkout, self.work.compiler.fleet)))


@dataclass(frozen=True)
class ToRegistry:
    """Once git has the clusters' branches, each becomes an artifact."""

    git: SharedBranch
    oci: Oci

    def check(self) -> None:
        from stackgen.output.delivery.artifacts import signer_for

        self.git.check()
        signer_for(self.oci)

    def publish(self, changes: ChangeSet, edit: Edit) -> Published | LostRace:
        from stackgen.output.delivery.artifacts import Artifacts

        if isinstance(result := self.git.publish(changes, edit), LostRace) or not result.pushed:
            return result
        checkout = Checkout(self.git.checkout.top)
        owner = Owner(self.git.branch, checkout.relative(self.git.work.output).rstrip("/") or ".")
        (artifacts := Artifacts(checkout, owner, self.oci)).catch_up()
        if error := artifacts.error():
            raise error
        return replace(result, artifacts=sorted(artifacts.pushed))

    def catch_up(self, race: LostRace, edit: Edit) -> None:
        self.git.catch_up(race, edit)


def _check_checkout(work: Workspace, checkout: Checkout) -> None:
    repair(checkout)  # the output may lead to a checkout of its own
    require_idle(checkout)
    repository = work.compiler.fleet.repository
    if (actual := checkout.relative(work.output).rstrip("/") or ".") != repository.path:
        message = f"the output is committed under '{actual}', but Flux will look under '{repository.path}'"
        work.compiler.problems.warn(message, repository.mark, f"set repository.path to '{actual}'")
