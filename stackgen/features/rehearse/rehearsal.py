"""Rehearse one cluster's change."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Protocol

from stackgen.adapters.control_plane.artifacts import Artifacts
from stackgen.adapters.control_plane.servers import DEFAULT_SERVICES
from stackgen.adapters.parallel import Reporter
from stackgen.adapters.tools.flux import find_flux
from stackgen.adapters.tools.kubernetes import find_kubernetes
from stackgen.base.errors import ExternalError, join_names
from stackgen.deep.content.contents import Contents, Item
from stackgen.features.rehearse.boot import boot, launch_server
from stackgen.features.rehearse.change import Change
from stackgen.features.rehearse.delivery import ROOT, Addons, Deliverer, Delivery
from stackgen.features.rehearse.effects import deserted, effects_between, take_stock
from stackgen.features.rehearse.judge import Verdict
from stackgen.features.rehearse.later import Later, due_in_base, due_in_change
from stackgen.features.rehearse.neighbours import BINDING, POLICY
from stackgen.features.rehearse.places import placed
from stackgen.features.rehearse.plane import Plane, Progress
from stackgen.features.rehearse.result import Failure, Rehearsal
from stackgen.features.rehearse.sides import Sides, build_sides
from stackgen.features.rehearse.waits import shorten_waits
from stackgen.model.kubernetes_apis import minor_of
from stackgen.model.plan import Identity

DEFAULT_TIMEOUT = 900.0
_POLICY_SECONDS = 2  # the server takes up admission policies once a second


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


def require_linux() -> None:
    if sys.platform != "linux":
        raise ExternalError("rehearsals run only on Linux", hint="use CI, a container or a virtual machine")


def rehearse_change(
    change: Change, stands_for: list[str], timeout: float, watcher: Watcher, running: ExitStack
) -> tuple[Rehearsal, Plane]:
    """Installs the base, applies the change, and returns what happened. The servers end with `running`."""
    plan, started = change.built.plan, time.monotonic()
    kubernetes, flux = find_kubernetes(plan.cluster.kubernetes), find_flux(plan.flux_version)
    watcher.stage(plan.cluster.name, "Building the addons", {})
    services = change.settings.service_cidr or DEFAULT_SERVICES
    server = launch_server(running, kubernetes, services)  # which comes up while the addons are built
    sides = build_sides(change, watcher)
    change, old, new, surroundings = sides.change, sides.old, sides.new, sides.surroundings
    watcher.stage(plan.cluster.name, "Starting the control plane", {})
    if surroundings.services != services:
        server.close()
        server = launch_server(running, kubernetes, surroundings.services)
    shorten_waits(change, old, new, crds := flux.crds())
    deliverer = Deliverer(running.enter_context(Artifacts().serving()), surroundings.unknown_accounts)
    addons = len(change.selected) - len(new.flattened)
    plane = boot(running, server, flux, crds, surroundings, label=deliverer.label, addons=addons)
    run = Run(plane, deliverer, sides, started + timeout, watcher)

    base, at_base, in_base = _install_base(run, old)
    in_base += _later_failures(run, base, at_base, due_in_base(sides.before, sides.after))
    items = [item for addons in (old, new) for each in addons.items().values() for item in each]
    before = take_stock(plane.api, items, base)
    delivery, verdict, failures = _apply_change(run, new, base, at_base, in_base)
    after = take_stock(plane.api, items, delivery)
    failures += _later_failures(run, delivery, verdict, due_in_change(sides.before, sides.after))

    unknown = {addon for addon, _ in new.left_out}  # whose objects went only because they are left out
    result = Rehearsal(
        cluster=plan.cluster.name,
        stands_for=stands_for,
        kubernetes=kubernetes.version,
        wanted_kubernetes=plan.cluster.kubernetes,
        flux=flux.version,
        changed=change.changed,
        addons=change.selected,
        effects=[
            x for x in effects_between(before, after) if x.action != "deleted" or x.addon not in unknown
        ],
        unrehearsed=[*_left_out(old, new), *_not_reached(delivery, verdict, failures)],
        faked=[
            *dict.fromkeys(
                [*surroundings.faked, *_simplifications(old, new), *delivery.faked, *plane.operators.faked]
            )
        ],
    )
    gone = {str(identity) for identity in before.keys() - after.keys()}
    waiting = [failure for need, failure in surroundings.missing if failure.warning or str(need) in gone]
    known = {failure.key for failure in in_base}
    for failure in (
        *waiting,
        *dict.fromkeys(sides.unmet),
        *deserted(before, after),
        *{each.key: each for each in failures}.values(),
    ):
        if why := _inconclusive(failure, new.contents.get(failure.addon), result):
            result.unrehearsed.append((failure.addon, f"{why}: {failure.message}"))
        else:
            result.failures.append(
                placed(failure._replace(in_base=failure.key in known), change, old.contents)
            )
    result.seconds = time.monotonic() - started
    return result, plane


def _install_base(run: Run, old: Addons) -> tuple[Delivery, Verdict, list[Failure]]:
    """Installs as much of the base as will come up. An addon that fails holds up no other."""
    failing: set[str] = set()
    while True:
        run.plane.deliver(delivery := run.deliverer.write(old, failing))
        verdict = run.plane.settle(delivery, run.deadline, _progress(run, "Installing the base"))
        if verdict.working and time.monotonic() > run.deadline:
            waiting = join_names([f"{identity} ({why})" for identity, why in verdict.working.items()])
            raise ExternalError(f"the base was not installed in time: {waiting}", hint="raise --timeout")
        failures = [*old.broken, *_failures(run, delivery, verdict)]
        if not (more := {failure.addon for failure in failures} - failing):
            return delivery, verdict, failures
        failing |= more


def _apply_change(
    run: Run, new: Addons, base: Delivery, at_base: Verdict, in_base: list[Failure]
) -> tuple[Delivery, Verdict, list[Failure]]:
    plane, known = run.plane, {failure.key for failure in in_base}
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
    if any(item.kind[1] in (POLICY, BINDING) for item in run.sides.after.unlike(run.sides.before)):
        time.sleep(_POLICY_SECONDS)
    exposed = _exposed(run.sides)
    again = [x for x in verdict.ready if x.kind == ROOT.kind and delivery.appliers[x].addon in exposed]
    if again and not verdict.working:
        plane.reconcile(again)
        verdict = plane.settle(delivery, run.deadline, _progress(run, "Applying the change"))
    return delivery, verdict, [*new.broken, *_failures(run, delivery, verdict)]


def _exposed(sides: Sides) -> set[str]:
    """Returns the unchanged addons that the change may have refused when they are next applied.

    A new commit makes Flux apply every addon's manifests again. A chart's turn comes with its next upgrade.
    """
    change = sides.change
    return (change.affected - set(change.changed) - sides.new.flattened) | change.users


def _later_failures(run: Run, delivery: Delivery, verdict: Verdict, items: list[Item]) -> list[Failure]:
    """Returns the failures of the pods that some objects would make later."""
    later = Later(run.plane.api, delivery)
    if not verdict.working:
        later.bring_forward(x for x in items if delivery.owners.get(x.identity()) in verdict.ready)
    if not later.has_acted:
        return []
    found = run.plane.wait(delivery, run.deadline, _progress(run, "Trying the pods that come later")).failures
    later.remove_jobs()
    of_pods = (failure for failure in found if failure.kind.startswith("pods-"))
    return [x._replace(subject=later.subjects.get(x.subject, x.subject)) for x in of_pods]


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


def _left_out(old: Addons, new: Addons) -> Iterator[tuple[str, str]]:
    said = {(failure.addon, failure.message) for failure in new.broken}
    yield from (each for each in new.left_out if each not in said)
    for addon, why in (each for each in old.left_out if each not in new.left_out):
        yield addon, f"the base was not installed: {why}"


def _not_reached(delivery: Delivery, verdict: Verdict, failures: list[Failure]) -> list[tuple[str, str]]:
    unready = {each.addon for identity, each in delivery.appliers.items() if identity not in verdict.ready}
    return [
        (x, "it waits for an addon that fails") for x in sorted(unready - {"", *(x.addon for x in failures)})
    ]


def _inconclusive(failure: Failure, contents: Contents | None, result: Rehearsal) -> str:
    """Returns why a failure may be the rehearsal's own doing, or nothing."""
    wanted = result.wanted_kubernetes
    if (
        "requires kubeVersion" in failure.message
        and wanted
        and minor_of(wanted) != minor_of(result.kubernetes)
    ):
        return (
            "" if contents and contents.unseen else f"Kubernetes {result.kubernetes} stands in for {wanted}"
        )
    if contents and contents.lacks_variables and failure.kind == "refused":
        return "some of postBuild's variables are not known"
    return ""


def _simplifications(old: Addons, new: Addons) -> Iterator[str]:
    if new.flattened:
        yield f"Unchanged, so applied as plain manifests: {join_names(sorted(new.flattened), 20)}"
    if hurried := {name for side in (old, new) for name, owner in side.held if side.shortcuts.get(owner)}:
        yield f"Helm's waits are shorter for {join_names(sorted(hurried), 20)}"
    for name, items in new.items().items():
        if any(item.data["kind"].endswith("WebhookConfiguration") for item in items):
            yield f"The admission webhooks of {name} allow everything, and change nothing"


def _progress(run: Run, doing: str) -> Progress:
    def show(delivery: Delivery, verdict: Verdict) -> None:
        states = {each.addon: "ready" for each in delivery.appliers.values() if each.addon}
        for identity, each in delivery.appliers.items():
            if each.addon and identity not in verdict.ready and states[each.addon] != "waiting":
                states[each.addon] = "working" if verdict.ready.issuperset(each.needs) else "waiting"
        states |= {failure.addon: "failing" for failure in verdict.failures if failure.addon}
        run.watcher.stage(run.sides.change.built.plan.cluster.name, doing, states)

    return show
