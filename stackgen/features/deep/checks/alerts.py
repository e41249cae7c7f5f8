"""Prometheus rules in brief, for an upgrade that rewrites them by the dozen."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator

from stackgen.base.errors import join_names
from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps
from stackgen.model.plan import Object
from stackgen.output.diff.changes import OPAQUE, FieldChange

RULES = ("monitoring.coreos.com", "PrometheusRule")
_WHOLE = ("alert", "record", "annotations")


def without_rules(data: Object) -> Object:
    """Returns a PrometheusRule with all but the rules of its groups."""
    groups = [{**group, "rules": None} for group in maps(dig(data, "spec", "groups"))]
    return {**data, "spec": {**data["spec"], "groups": groups}} if groups else data


def rule_changes(subject: str, old: Object, new: Object, folded: Counter[str]) -> Iterator[FieldChange]:
    """Yields the names of the rules that come, go and change. Those that are only reworded are counted."""
    before, after = _by_name(old), _by_name(new)
    yield from (FieldChange(subject, "rule", None, json.dumps(x)) for x in after if x not in before)
    yield from (FieldChange(subject, "rule", json.dumps(x), None) for x in before if x not in after)
    changed: dict[str, list[str]] = {}
    for name in (name for name in after if before.get(name, after[name]) != after[name]):
        keys = sorted({key for rule in (*before[name], *after[name]) for key in rule}.difference(_WHOLE))
        if parts := [k for k in keys if [x.get(k) for x in before[name]] != [x.get(k) for x in after[name]]]:
            changed.setdefault(", ".join(parts), []).append(name)
        else:
            folded["reworded alert"] += 1
    for words, names in changed.items():
        yield FieldChange(f"{subject}: the {words} of {join_names(names, 10)}", ", ".join(names), *OPAQUE)


def _by_name(data: Object) -> dict[str, list[Object]]:
    rules: dict[str, list[Object]] = {}
    for group in maps(dig(data, "spec", "groups")):
        for rule in maps(group.get("rules")):
            rules.setdefault(str(rule.get("alert") or rule.get("record")), []).append(rule)
    return rules
