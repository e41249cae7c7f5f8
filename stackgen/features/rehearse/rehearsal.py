"""Rehearse one cluster's change."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack

from stackgen.adapters.control_plane.artifacts import Artifacts
from stackgen.adapters.control_plane.servers import DEFAULT_SERVICES
from stackgen.adapters.tools.flux import find_flux
from stackgen.adapters.tools.kubernetes import find_kubernetes
from stackgen.base.errors import ExternalError, join_names
from stackgen.base.tree import dig
from stackgen.deep.content.contents import Contents
from stackgen.features.rehearse.boot import boot, launch_server
from stackgen.features.rehearse.change import Change
from stackgen.features.rehearse.delivery import Addons, Deliverer, Delivery
from stackgen.features.rehearse.effects import deserted, effects_between, take_stock
from stackgen.features.rehearse.judge import Verdict
from stackgen.features.rehearse.later import due_in_base, due_in_change
from stackgen.features.rehearse.places import placed
from stackgen.features.rehearse.plane import Plane
from stackgen.features.rehearse.result import Failure, Rehearsal
from stackgen.features.rehearse.sides import build_sides
from stackgen.features.rehearse.stages import Run, Watcher, apply_change, install_base, later_failures
from stackgen.features.rehearse.waits import shorten_waits
from stackgen.model.kubernetes_apis import minor_of

DEFAULT_TIMEOUT = 900.0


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

    base, at_base, in_base = install_base(run)
    in_base += later_failures(run, base, at_base, due_in_base(sides.before, sides.after))
    items = [item for addons in (old, new) for each in addons.items().values() for item in each]
    before = take_stock(plane.api, items, base)
    delivery, verdict, failures = apply_change(run, base, at_base, in_base)
    after = take_stock(plane.api, items, delivery)
    failures += later_failures(run, delivery, verdict, due_in_change(sides.before, sides.after))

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
    waiting = [
        failure
        for need, failure in surroundings.missing
        if need not in sides.before.given or str(need) in gone
    ]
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
    taken = [(name, side.shortcuts.get(owner)) for side in (old, new) for name, owner in side.held]
    if hurried := {name for name, shortcuts in taken if shortcuts}:
        yield f"Helm's waits are shorter for {join_names(sorted(hurried), 20)}"
    if unhooked := {name for name, shortcuts in taken if dig(shortcuts, "install", "disableHooks")}:
        yield f"The base's installation skips the hooks of {join_names(sorted(unhooked), 20)}"
    for name, items in new.items().items():
        if any(item.data["kind"].endswith("WebhookConfiguration") for item in items):
            yield f"The admission webhooks of {name} allow everything, and change nothing"
