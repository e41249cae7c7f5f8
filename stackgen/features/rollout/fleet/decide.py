"""One step of the fleet's rollout."""

from __future__ import annotations

from stackgen.features.rollout.fleet.board import Board, Eyes
from stackgen.features.rollout.fleet.failures import weigh_failures
from stackgen.features.rollout.fleet.holds import forget_overtaken
from stackgen.features.rollout.fleet.hotfix import advance_hotfixes, observe_hotfixes
from stackgen.features.rollout.fleet.immediate import deliver_immediate
from stackgen.features.rollout.fleet.queue import advance
from stackgen.features.rollout.fleet.removals import go_on_removing
from stackgen.features.rollout.fleet.trials import observe_waves


def step(board: Board, eyes: Eyes, *, forward: bool = True) -> None:
    """Does all that the evidence allows. Without `forward`, it only takes in failures, and rolls back."""
    if board.state.paused:
        return
    observe_waves(board, eyes, only_failures=not forward)
    observe_hotfixes(board, eyes, only_failures=not forward)
    for cohort in board.cohorts:
        weigh_failures(board, cohort)
    go_on_removing(board, eyes)
    if not forward:
        return
    deliver_immediate(board, eyes)
    advance_hotfixes(board, eyes)
    for cohort in board.cohorts:
        advance(board, eyes, cohort)
    deliver_immediate(board, eyes)  # a wave may have brought what one waited for
    forget_overtaken(board)
