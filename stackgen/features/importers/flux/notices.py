"""What an import can't carry over by itself."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps
from stackgen.features.importers.flux.bootstrap import source_of
from stackgen.features.importers.flux.choice import Choice
from stackgen.features.importers.flux.compare import Comparison
from stackgen.features.importers.flux.old import Skip, chart_reference
from stackgen.features.importers.flux.root import not_carried
from stackgen.model.flux_names import is_release
from stackgen.model.flux_versions import OLDEST, dotted
from stackgen.model.plan import Object, identify

_LISTS = {"Receiver": "resources", "Alert": "eventSources"}


def notices(choice: Choice, comparison: Comparison, sync: list[Object]) -> Iterator[Skip]:
    """Yields what the user must still do or know after importing a cluster."""
    old = choice.old
    for unit in choice.taken:
        subject = f"Kustomization {unit.key}"
        if unit.build and unit.build.plaintext and any(x.data["kind"] == "Secret" for x in choice.own(unit)):
            advice = (
                "it holds a plaintext Secret, so its addon has allowPlaintextSecrets; encrypt it with SOPS"
            )
            yield Skip(subject, advice, unit.mark)
        if unit.is_released and unit.key not in choice.present:
            advice = "its addon keeps `prune: disabled`; if that was only for the hand-over, delete it there"
            yield Skip(subject, advice, unit.mark)
        for data in (item.data for item in unit.items if is_release(item.data)):
            if source_of(chart_reference(data), data) == identify(old.bootstrap.source):
                chart = dig(data, "spec", "chart", "spec", "chart")
                yield Skip(str(identify(data)), f"its chart stays at {chart} in the old repository; keep it")
        if unit.suspended_by:
            yield Skip(
                subject, f"its addon has `enabled: false`, as {unit.suspended_by.key} is suspended", unit.mark
            )
        if choice.is_confined(unit, sync[1]["metadata"]["namespace"]):
            advice = (
                "under lockdown it reads the output through its old source, which may lag; keep that source"
            )
            yield Skip(subject, advice, unit.mark)
        for identity, owner in choice.shared.get(unit.key, {}).items():
            yield Skip(str(identity), f"{unit.key} applied it too; now only {owner} does, with its own copy")
    for unit in (x for x in old.units.values() if x.key not in choice.moved and x.spec.get("wait")):
        if any(child in choice.taken for child in unit.children) and choice.is_awaited(unit):
            advice = "it stays, but no longer waits for its imported children; make its dependants name those"
            yield Skip(f"Kustomization {unit.key}", advice, unit.mark)
    if (version := old.bootstrap.version) and version < OLDEST:
        advice = (
            f"the repository installs {dotted(version)}; upgrade to {dotted(OLDEST)} before the hand-over"
        )
        yield Skip("Flux", advice)
    if choice.taken:
        yield from (Skip(str(identify(old.bootstrap.source)), x) for x in not_carried(old.bootstrap, sync[0]))
        yield from _notifications(choice, comparison, sync)


def _notifications(choice: Choice, comparison: Comparison, sync: list[Object]) -> Iterator[Skip]:
    old, (source, root) = choice.old, sync[:2]
    sources = [(old.bootstrap.source, source), *comparison.renamed]
    parents = [(old.bootstrap.kustomization, root), *((unit.data, root) for unit in choice.replaced)]
    for data in old.objects():
        if not data["apiVersion"].startswith("notification.") or data["kind"] not in _LISTS:
            continue
        key = _LISTS[data["kind"]]
        missed = {
            str(identify(after))
            for before, after in sources + (parents if data["kind"] == "Alert" else [])
            if _watches(data, key, before) and not _watches(data, key, after)
        }
        for name in sorted(missed):
            yield Skip(str(identify(data)), f"it would miss {name}; add that to its {key}")


def _watches(listener: Object, key: str, data: Object) -> bool:
    identity, labels = identify(data), dig(data, "metadata", "labels") or {}
    return any(
        entry.get("kind") == identity.kind
        and (entry.get("namespace") or identify(listener).namespace) == identity.namespace
        and entry.get("name") in (identity.name, "*")
        and all(labels.get(k) == v for wanted in maps([entry.get("matchLabels")]) for k, v in wanted.items())
        for entry in maps(dig(listener, "spec", key))
    )
