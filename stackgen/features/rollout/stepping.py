"""A step over several rollouts, in which one's trouble stops no other."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import combinations

from stackgen.base.errors import InputError, Problem, Problems, StackgenError, join_names, redact
from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.channels import at_targets
from stackgen.features.review.stops import stops_on_the_way
from stackgen.features.rollout.decide import step
from stackgen.features.rollout.edits import Editor, RolloutEdit, decided
from stackgen.features.rollout.events import Event
from stackgen.features.rollout.stale_clusters import Decision
from stackgen.features.rollout.subjects import Subjects
from stackgen.features.rollout.subscribers import Subscription
from stackgen.features.rollout.trial import Evidence
from stackgen.features.rollout.verdicts import Verdicts
from stackgen.model.inputs.formats import raise_newer
from stackgen.output.changeset import ChangeSet

_Outcome = tuple[Subscription, list[Event]]
_INSTEAD = Problem(
    "the rollout has halted instead", hint="mend that, or give consent, and run `stackgen rollout rollback`"
)


@dataclass(frozen=True)
class _Proposal:
    """What a rollout would do, and what is left of that if it can't be rendered."""

    wanted: _Outcome
    observed: _Outcome  # with the failures and any halt, but no move

    @property
    def rolls_back(self) -> bool:
        return any(event.kind == "rolled-back" for event in self.wanted[1])


def step_all(
    editor: Editor,
    stack: str | None,
    channel: str | None,
    verdicts: Verdicts,
) -> RolloutEdit:
    """Returns the edit that takes each of the selected rollouts as far as it can go."""
    work, subscribers = editor.work, editor.subscribers
    chosen = subscribers.select(stack, channel)
    running = [each for each in chosen if each.channel.phase == "running"]
    subjects = Subjects.of(work, verdicts)
    observed, now = subjects.observe(running), verdicts.clock()
    proposals = {str(each): _propose(work.compiler, each, observed, now) for each in chosen}

    def decision(held_back: Collection[str]) -> Decision:
        return [x.observed if name in held_back else x.wanted for name, x in proposals.items()]

    order = sorted(proposals, key=lambda name: not proposals[name].rolls_back)
    changes, errors = _most_that_renders(
        order, lambda held_back: editor.changes(decision(held_back), held_back)
    )
    raise_newer(problem for error in errors.values() for problem in error.problems)
    final, reasons = (
        decision(errors),
        {name: _reason(error, proposals[name]) for name, error in errors.items()},
    )
    for each, _ in final:
        name = str(each)
        if name in errors and proposals[name].rolls_back:
            errors[name].problems.append(_INSTEAD)
        elif name in errors and (others := _awaited(editor, final, proposals[name].wanted, errors[name])):
            reasons[name] = f"It waits for {join_names(others)}: {_summary(errors.pop(name))}"
        elif name not in errors and each.trouble and each.channel.phase == "running":
            reasons[name] = f"It can't move: {each.trouble[0].message}"
            errors |= {name: InputError.of(each.trouble)} if each.trouble.failed else {}
    if broken := Problems([*subscribers.errors, *subscribers.unreadable(stack)]):
        errors[""] = InputError.of(broken)
    was = {str(each): each.channel.blocked for each in chosen}
    final = [_blocked(each, events, was[str(each)], reasons.get(str(each))) for each, events in final]
    return replace(editor.edit(final, changes, now, subjects.troubled), errors=errors)


def _propose(
    compiler: Compiler, each: Subscription, observed: Mapping[tuple[str, str], Evidence], now: datetime
) -> _Proposal:
    def stop_for(name: str, release: str) -> str | None:
        cluster = fleet.clusters.get(name)
        stops = stops_on_the_way(compiler, cluster, each.stack, each.channel, release) if cluster else []
        return next(iter(stops), None)

    fleet = compiler.fleet
    evidence = {name: found for (rollout, name), found in observed.items() if rollout == str(each)}
    decide = partial(step, each.channel, each.cohorts, evidence, now, fallen=each.fallen, stop_for=stop_for)
    undo = fleet.rollout.policy(each.stack).on_failure == "rollback"
    outcomes = decide(undo=undo, moves=not each.trouble), decide(undo=False, moves=False)
    return _Proposal(*((replace(each, channel=after), events) for after, events in outcomes))


def _most_that_renders(
    names: Sequence[str], render: Callable[[Collection[str]], ChangeSet]
) -> tuple[ChangeSet, dict[str, StackgenError]]:
    """Returns the changes of as many rollouts as go together, and why each of the others is held back.

    `render` takes those that are held back. Of two that rule each other out, the first wins.
    """
    try:
        return render(()), {}
    except StackgenError as error:
        errors = dict.fromkeys(names, error)
    changes = render(names)
    # An addon that moves from one stack to another needs both at once.
    for size in (1, 2, 1) if len(names) > 1 else ():
        for group in combinations(list(errors), size):
            if errors.keys() >= set(group):
                try:
                    changes = render(errors.keys() - group)
                except StackgenError as error:
                    errors |= {group[0]: error} if size == 1 else {}
                else:
                    errors = {name: error for name, error in errors.items() if name not in group}
    return changes, errors


def _awaited(editor: Editor, final: Decision, wanted: _Outcome, error: StackgenError) -> list[str]:
    """Lists the other rollouts, if their releases would let the clusters with errors render."""
    clusters = {problem.cluster for problem in error.problems if not problem.warning}
    fleet = decided(editor.work.compiler.fleet, [*final, wanted])
    if not isinstance(error, InputError) or not clusters <= fleet.clusters.keys():
        return []
    others = {
        (stack, name): [cluster for cluster in following if cluster.name in clusters]
        for (stack, name), following in editor.subscribers.following.items()
        if stack != wanted[0].stack
    }
    preview, rollouts = at_targets(fleet, others)
    compiler = editor.work.compiler.using(preview.fleet)
    return rollouts if rollouts and all(compiler.compile(name)[0] for name in clusters) else []


def _reason(error: StackgenError, proposal: _Proposal) -> str:
    return f"It can't {'roll back' if proposal.rolls_back else 'move'}: {_summary(error)}"


def _summary(error: StackgenError) -> str:
    first = next(problem for problem in error.problems if not problem.warning)
    text = ": ".join(filter(None, (first.cluster, first.message.replace("; nothing was written", ":"))))
    return " ".join(redact(text).split())[:300]


def _blocked(each: Subscription, events: list[Event], was: str | None, reason: str | None) -> _Outcome:
    """Notes why a rollout can't go on, for `status`. A halted one keeps what its last step said."""
    if each.channel.phase == "halted" and not events:
        return each, events
    told = [Event("blocked", "", reason)] if reason and reason != was else []
    return replace(each, channel=each.channel.model_copy(update={"blocked": reason})), [*events, *told]
