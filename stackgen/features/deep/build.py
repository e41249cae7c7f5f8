"""The objects that one cluster's addons come to."""

from __future__ import annotations

from pathlib import Path

from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import Problems
from stackgen.base.tree import dig
from stackgen.compiler.pipeline import Compiled, Compiler
from stackgen.deep.content.contents import cluster_scoped_kinds
from stackgen.deep.content.inputs import OUTPUT
from stackgen.deep.content.metadata import as_applied
from stackgen.deep.content.sides import Side, side_of
from stackgen.deep.inspector import as_problems, inspecting, shortfalls
from stackgen.model import layout
from stackgen.model.flux_names import is_release
from stackgen.model.plan import Object, identify
from stackgen.output.state.previous import read_cluster_state


def build(
    root: Path,
    compiler: Compiler,
    built: Compiled,
    address: str | None,
    upgrade: bool | None,
    reporter: Reporter,
) -> tuple[list[Object], Problems]:
    """Returns the objects of all addons, one addon or one `ADDON/CHART`, and warnings of what is missing.

    Unless `upgrade` says which, an addon that the output holds with other content is built as an upgrade.
    """
    name, (only, _, chart) = built.plan.cluster.name, (address or "").partition("/")
    side = (
        _as_due(root / compiler.fleet.output, built)
        if upgrade is None
        else side_of(built).having(upgrade=upgrade)
    )
    with inspecting(reporter) as inspector:
        found = inspector.look({name: side}, {name: [only]} if only else None)
    gaps = as_problems(compiler, shortfalls(found), reporter)
    gaps.raise_errors()
    scoped, objects = cluster_scoped_kinds(found[name]), []
    for addon in (each for each in built.plan.addons if each in found[name]):
        contents, rendered = found[name][addon], built.rendered.addons[addon]
        releases = (str(identify(x.data)) for x in rendered.applied if x.made and is_release(x.data))
        owner = dict(zip(built.plan.addons[addon].charts, releases, strict=False)).get(chart)
        place = rendered.kustomization["spec"]["path"].removesuffix(f"addons/{addon}")
        for item in contents.items:
            if not chart or owner in (item.owner, str(item.identity())):
                applier = contents.owners.get(item.owner, rendered.kustomization)
                data = as_applied(item, item.identity(scoped).namespace, applier)
                objects.append(data if item.owner else _with_paths(data, place))
    return objects, gaps


def _as_due(output: Path, built: Compiled) -> Side:
    side, state = side_of(built), read_cluster_state(output, built.plan.cluster.folder)
    for name, addon in built.rendered.addons.items():
        digest = dig(addon.kustomization, "spec", "commonMetadata", "annotations", layout.DIGEST)
        if dig(state, "addons", name, "digest") not in (None, digest):
            side.inputs[name] = side.inputs[name]._replace(upgrade=True)
    return side


def _with_paths(data: Object, place: str) -> Object:
    """Returns a Flux object with the cluster's folder in place of the placeholder for it."""
    return {
        key: _with_paths(value, place)
        if isinstance(value, dict)
        else value.replace(OUTPUT, place)
        if key in ("chart", "path") and isinstance(value, str)
        else value
        for key, value in data.items()
    }
