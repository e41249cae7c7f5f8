"""`stackgen explain`"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import click

from stackgen.base.errors import mark_json
from stackgen.cli.options import cluster_names, examples, fleet_root, formats

if TYPE_CHECKING:
    from collections.abc import Iterator

    from stackgen.base.errors import Mark
    from stackgen.features.review.explain.origins import Trace
    from stackgen.features.review.explain.presence import Reason
    from stackgen.features.review.inspect import Inspection

_LONGEST = 120


@click.command(
    "explain",
    epilog=examples(
        "stackgen explain prod-eu",
        "stackgen explain prod-eu cert-manager values.replicaCount",
        """stackgen explain prod-eu ingress 'values.annotations["example.com/tls"]'""",
    ),
)
@click.argument("cluster", shell_complete=cluster_names)
@click.argument("addon", required=False)
@click.argument("path", required=False)
@formats("json")
def command(cluster: str, addon: str | None, path: str | None, form: str) -> None:
    """Show why a cluster has what it has, and where a value came from.

    PATH starts with a key of the addon, such as `values` or `chart`, or with `vars`. One of an addon's
    `charts` is named ADDON/NAME.
    """
    from stackgen.cli.console import printable, show_json
    from stackgen.features.review.inspect import Inspection

    inspection = Inspection.of(fleet_root(), cluster, addon)
    if addon and path and (inner := re.fullmatch(r"charts\.([a-z0-9-]+)(?:\.(.+))?", path)):
        addon, path = f"{addon}/{inner[1]}", inner[2]
    reasons = {} if path else _reasons(inspection, addon)
    traces = _traces(inspection, addon, path) if addon else []
    if form == "json":
        fields: dict[str, Any] = {key: [*map(_reason_json, found)] for key, found in reasons.items()}
        fields |= {"values": [*map(_trace_json, traces)]} if addon else {}
        show_json("Explanation", cluster=cluster, addon=addon, **fields)
        return
    lines = [line for title, found in reasons.items() for line in _reason_lines(title, found)]
    lines += [line for trace in traces for line in _trace_lines(trace, "")]
    click.echo(printable("\n".join(lines).rstrip()))


def _reasons(inspection: Inspection, addon: str | None) -> dict[str, list[Reason]]:
    from dataclasses import replace

    from stackgen.compiler.resolve.charts import charts_of
    from stackgen.features.review.explain import presence

    fleet, scope = inspection.fleet, inspection.scope
    if addon:
        name = addon.partition("/")[0]
        inspection.require_known(name)
        found = {"addons": [presence.addon_reason(name, fleet, scope)]}
        if found["addons"][0].holds:
            charts = (
                [inspection.chart(addon)]
                if addon != name
                else charts_of(scope.addons[name], scope.layering).values()
            )
            found |= {"charts": [presence.switch_reason(chart, scope) for chart in charts]} if charts else {}
        return found
    groups = [(group.priority, presence.group_reason(group, scope.cluster.labels)) for group in fleet.groups]
    return {
        "groups": [replace(reason, why=f"priority {priority}, {reason.why}") for priority, reason in groups],
        "stacks": [
            presence.stack_reason(name, scope)
            for name in sorted({*fleet.stacks, *fleet.releases, *scope.lineup.stacks})
        ],
        "addons": [presence.addon_reason(name, fleet, scope) for name in presence.addon_names(fleet, scope)],
    }


def _traces(inspection: Inspection, name: str, path: str | None) -> list[Trace]:
    from stackgen.base.paths import parse_path
    from stackgen.base.tree import ABSENT
    from stackgen.features.review.explain.origins import Tracer
    from stackgen.features.review.explain.presence import addon_reason

    address, name = name, name.partition("/")[0]
    if not path and name not in inspection.scope.addons:
        return []
    addon = inspection.addon(name) if address == name else inspection.chart(address)
    tracer = Tracer(inspection.fleet, inspection.scope, addon)
    if path:
        return [tracer.trace(parse_path(path))]
    keys = [
        *(key for key in addon.settings if key != "charts"),
        *(["values"] if addon.values is not ABSENT else []),
        *(["flux"] if addon.flux else []),
    ]
    # The rest of what is off may use vars that this cluster lacks.
    if not addon_reason(name, inspection.fleet, inspection.scope).holds or not inspection.scope.is_present(
        addon
    ):
        keys = [
            key
            for key in keys
            if key == "enabled" or (key == "when" and inspection.scope.holds(addon, "enabled"))
        ]
    return [tracer.trace((key,), frozenset([""])) for key in keys]


def _at(mark: Mark | None) -> str:
    from stackgen.cli.console import place

    return place(mark) if mark else ""


def _reason_lines(title: str, reasons: list[Reason]) -> Iterator[str]:
    width = max((len(reason.name) for reason in reasons), default=0)
    yield title.capitalize()
    for reason in sorted(reasons, key=lambda reason: not reason.holds):
        where = f"  ({_at(reason.mark)})" if reason.mark else ""
        yield f"  {'yes' if reason.holds else 'no '}  {reason.name:{width}}  {reason.why}{where}"
    yield ""


def _trace_lines(trace: Trace, indent: str) -> Iterator[str]:
    from stackgen.base.tree import ABSENT
    from stackgen.features.review.explain.origins import written

    def short(text: str) -> str:
        return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"

    yield f"{indent}{trace.path} " + (
        "is not set" if trace.value is ABSENT else f"= {short(written(trace.value))}"
    )
    for origin in trace.origins:
        verdict = (
            "overridden"
            if origin.overridden
            else {"sets": "wins", "replaces": "wins above"}.get(origin.action, origin.action)
        )
        yield f"{indent}  {verdict:10}  {short(origin.written)}  from {origin.layer} ({_at(origin.mark)})"
    for read in trace.reads:
        yield from _trace_lines(read, indent + "    ")


def _reason_json(reason: Reason) -> dict[str, Any]:
    return {"name": reason.name, "applies": reason.holds, "why": reason.why, **mark_json(reason.mark)}


def _trace_json(trace: Trace) -> dict[str, Any]:
    from stackgen.base.tree import ABSENT

    origins = [
        {
            "layer": o.layer,
            "written": o.written,
            "action": o.action,
            "overridden": o.overridden,
            **mark_json(o.mark),
        }
        for o in trace.origins
    ]
    value = {"set": False} if trace.value is ABSENT else {"set": True, "value": trace.value}
    return {"path": trace.path, **value, "origins": origins, "reads": [*map(_trace_json, trace.reads)]}
