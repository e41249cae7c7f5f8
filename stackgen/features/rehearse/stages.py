"""A rehearsal's stages on its control plane: the base, the change, and the pods that come later."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Protocol

from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import ExternalError, join_names
from stackgen.deep.content.contents import Item
from stackgen.features.rehearse.delivery import ROOT, Deliverer, Delivery
from stackgen.features.rehearse.judge import Verdict
from stackgen.features.rehearse.later import Later
from stackgen.features.rehearse.plane import Plane, Progress
from stackgen.features.rehearse.policies import policies_in, seconds_to_take_up
from stackgen.features.rehearse.result import Failure
from stackgen.features.rehearse.sides import Sides
from stackgen.model.plan import Identity


class Watcher(Reporter, Protocol):
    def stage(self, cluster: str, doing: str, addons: dict[str, str]) -> None:
        """Is told what a rehearsal is doing, and the state of each addon."""


@dataclass(frozen=True)
class Run:
    plane: Plane
    deliverer: Deliverer
    sides: Sides
    deadline: float
    watcher: Watcher


def install_base(run: Run) -> tuple[Delivery, Verdict, list[Failure]]:
    """Installs as much of the base as will come up. An addon that fails holds up no other."""
    old, failing = run.sides.old, set[str]()
    progress = _progress(run, "Installing the base")
    delay = seconds_to_take_up(x for x in policies_in(run.sides.before.items) if not x.has_known_parameters)
    while True:
        run.plane.deliver(delivery := run.deliverer.write(old, failing))
        verdict = run.plane.settle(delivery, run.deadline, progress)
        if delay and not failing and not verdict.working:
            time.sleep(delay)
            verdict = run.plane.settle(delivery, run.deadline, progress)
        if verdict.working and time.monotonic() > run.deadline:
            waiting = join_names([f"{identity} ({why})" for identity, why in verdict.working.items()])
            raise ExternalError(f"the base was not installed in time: {waiting}", hint="raise --timeout")
        failures = [*old.broken, *_failures(run, delivery, verdict)]
        if not (more := {failure.addon for failure in failures} - failing):
            return delivery, verdict, failures
        failing |= more


def apply_change(
    run: Run, base: Delivery, at_base: Verdict, in_base: list[Failure]
) -> tuple[Delivery, Verdict, list[Failure]]:
    """Applies the change, and then again the unchanged addons that it may have broken."""
    plane, new, known = run.plane, run.sides.new, {failure.key for failure in in_base}
    delivery = run.deliverer.write(new, {failure.addon for failure in in_base})
    changing = {
        x
        for x, each in delivery.appliers.items()
        if x in base.appliers and base.appliers[x].stamp != each.stamp
    }
    plane.interrupt(changing - at_base.ready - {ROOT})
    plane.deliver(delivery)
    verdict = plane.settle(delivery, run.deadline, _progress(run, "Applying the change"), known)
    plane.api.forget_kinds()
    edits = run.sides.after.unlike(run.sides.before)
    edited = (x for x in policies_in(run.sides.after.items) if any(map(x.has_part, edits)))
    time.sleep(delay := seconds_to_take_up(edited))
    exposed = _exposed(run.sides)
    again = [x for x in verdict.ready if x.kind == ROOT.kind and delivery.appliers[x].addon in exposed]
    if (again or delay) and not verdict.working:
        plane.reconcile(again)
        verdict = plane.settle(delivery, run.deadline, _progress(run, "Applying the change"))
    return delivery, verdict, [*new.broken, *_failures(run, delivery, verdict)]


def _exposed(sides: Sides) -> set[str]:
    """Returns the unchanged addons that the change may have refused when they are next applied.

    A new commit makes Flux apply every addon's manifests again. A chart's turn comes with its next upgrade.
    """
    change = sides.change
    return (change.affected - set(change.changed) - sides.new.flattened) | change.users


def later_failures(run: Run, delivery: Delivery, verdict: Verdict, items: list[Item]) -> list[Failure]:
    """Returns the failures of the pods that some objects would make later."""
    later = Later(run.plane.api, delivery)
    if not verdict.working:
        later.bring_forward(x for x in items if delivery.owners.get(x.identity()) in verdict.ready)
    if not later.has_acted:
        return later.refusals
    verdict = run.plane.wait(delivery, run.deadline, _progress(run, "Trying the pods that come later"))
    later.remove_jobs()
    failures = _failures(run, delivery, verdict)
    return [
        *later.refusals,
        *(x._replace(subject=later.subjects.get(x.subject, x.subject)) for x in failures),
    ]


def _failures(run: Run, delivery: Delivery, verdict: Verdict) -> list[Failure]:
    """Returns the verdict's failures, what it still waited for, and the pods that could not be replaced."""
    appliers = delivery.appliers

    def has_begun(identity: Identity | None) -> bool:
        applier = appliers.get(identity) if identity else None
        return not applier or (verdict.ready.issuperset(applier.needs) and has_begun(applier.parent))

    begun = [*filter(has_begun, verdict.working)] or [*verdict.working]  # the latter wait in a circle
    outer = {appliers[identity].parent for identity in begun if identity in appliers}
    waiting = [
        Failure(appliers[x].addon if x in appliers else "", "not-ready", str(x), verdict.working[x])
        for x in begun
        if x not in outer
    ]
    return [*verdict.failures, *waiting, *run.plane.future_refusals(delivery)]


def _progress(run: Run, doing: str) -> Progress:
    def show(delivery: Delivery, verdict: Verdict) -> None:
        states = {each.addon: "ready" for each in delivery.appliers.values() if each.addon}
        for identity, each in delivery.appliers.items():
            if each.addon and identity not in verdict.ready and states[each.addon] != "waiting":
                states[each.addon] = "working" if verdict.ready.issuperset(each.needs) else "waiting"
        states |= {failure.addon: "failing" for failure in verdict.failures if failure.addon}
        run.watcher.stage(run.sides.change.built.plan.cluster.name, doing, states)

    return show
