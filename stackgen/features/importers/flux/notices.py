"""What an import can't carry over by itself."""

from __future__ import annotations

from collections.abc import Iterator

from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps
from stackgen.features.importers.flux.choice import Choice
from stackgen.features.importers.flux.compare import Comparison
from stackgen.features.importers.flux.old import Skip, chart_reference, source_of
from stackgen.model.flux_names import is_release
from stackgen.model.plan import Object, identify

_LISTS = {"Receiver": "resources", "Alert": "eventSources"}


def notices(choice: Choice, comparison: Comparison, sync: list[Object]) -> Iterator[Skip]:
    """Yields what the user must still do or know after importing a cluster."""
    old = choice.old
    for unit in choice.taken:
        subject = f"Kustomization {unit.key}"
        if unit.build and unit.build.plaintext:
            advice = (
                "it holds a plaintext Secret, so its addon has allowPlaintextSecrets; encrypt it with SOPS"
            )
            yield Skip(subject, advice, unit.mark)
        if unit.is_released and unit.key not in choice.present:
            advice = "its addon keeps `prune: disabled`; if that was only for the hand-over, delete it there"
            yield Skip(subject, advice, unit.mark)
        for data in (item.data for item in unit.items if is_release(item.data)):
            if source_of(chart_reference(data), data) == identify(old.source):
                chart = dig(data, "spec", "chart", "spec", "chart")
                yield Skip(str(identify(data)), f"its chart stays at {chart} in the old repository; keep it")
    replaced = {unit.key for unit in choice.replaced}
    for unit in (unit for unit in old.units.values() if unit.key not in choice.moved):
        for key in sorted(replaced & unit.depends_on.keys()):
            advice = f"it depends on {key}, which goes; make it depend on that one's children"
            yield Skip(f"Kustomization {unit.key}", advice, unit.mark)
    if choice.taken:
        yield from _notifications(choice, comparison, sync)


def _notifications(choice: Choice, comparison: Comparison, sync: list[Object]) -> Iterator[Skip]:
    old, (source, root) = choice.old, sync[:2]
    sources = [(old.source, source), *comparison.renamed]
    parents = [(old.bootstrap, root), *((unit.data, root) for unit in choice.replaced)]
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
