"""What a test's expressions see, and what is said when one is false."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stackgen.base.errors import InputError, Problem, Problems, suggest
from stackgen.base.tree import dig
from stackgen.compiler.load.stack_tests import Expectation
from stackgen.compiler.pipeline import Compiled
from stackgen.compiler.templating.expectation import found_instead, names_read
from stackgen.compiler.templating.expressions import Named
from stackgen.deep.content.contents import is_crd, maps
from stackgen.model.output import RenderedAddon
from stackgen.model.plan import AddonPlan, Object, identify

_OFFLINE, _DEEP = {"addons", "manifest"}, {"objects", "object"}
_LONGEST_VALUE = 600
_STRING_OR_NAME = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\b(addons|charts)\.(\w+(?:-\w+)+)""")


def needs_deep(expectation: Expectation) -> bool:
    """Tells whether an expectation looks inside charts. One that can't be parsed is an InputError."""
    try:
        read = names_read(_with_brackets(expectation.source))
        for name in sorted(read - _OFFLINE - _DEEP - {"range", "dict"}):
            otherwise = "a test sees addons, manifest(), objects and object(); quote text"
            raise InputError(f"'{name}' is undefined", hint=suggest(name, _OFFLINE | _DEEP, otherwise))
        if not read:
            hint = "compare something of addons, manifest(), objects or object()"
            raise InputError("this expectation reads nothing of the cluster", hint=hint)
    except InputError as error:
        raise error.at(expectation.mark) from None
    return not read.isdisjoint(_DEEP)


def rendered_addons(clusters: Iterable[Compiled]) -> dict[str, tuple[AddonPlan, RenderedAddon]]:
    """Returns the addons of a cluster and of its hub, by the names that their stack gives them."""
    found = {}
    for built in clusters:
        for name, plan in built.plan.addons.items():
            prefix = re.sub("[^a-z0-9]+", "-", f"{plan.serves}-".lower()) if plan.serves else ""
            found[name.removeprefix(prefix)] = plan, built.rendered.addons[name]
    return found


def names_for(clusters: Sequence[Compiled], objects: list[Object] | None) -> dict[str, Any]:
    """Returns what expectations see. `objects` are those of a deep build, if there was one."""
    addons = rendered_addons(clusters)
    manifests = [each.data for _, rendered in addons.values() for each in rendered.applied]
    listed = Named("addons", {name: _addon(f"addons.{name}", *addon) for name, addon in addons.items()})
    names = {"addons": listed, "manifest": lambda *given: _one(manifests, *given)}
    if objects is not None:
        slim = [*map(_without_schema, objects)]
        names |= {"objects": slim, "object": lambda *given: _one(objects, *given)}
    return names


def check(expectations: Iterable[Expectation], names: Mapping[str, Any]) -> Problems:
    """Returns a problem for each expectation that is not true."""
    problems = Problems()
    for source, mark in expectations:
        try:
            found = found_instead(_with_brackets(source), names)
        except InputError as error:
            first = error.problems[0]
            hint = first.hint if first.hint.startswith(("did you", "choose", "name its")) else ""
            problems.append(Problem(f"expected {source}, but {first.message}", mark, hint))
            continue
        if found is not None:
            values = " and ".join(map(_shown, found)) or "false"
            problems.error(f"expected {source}, but found {values}", mark)
    return problems


def _with_brackets(source: str) -> str:
    """Rewrites `addons.cert-manager`, which Jinja2 would read as a subtraction."""
    return _STRING_OR_NAME.sub(lambda found: f"{found[1]}['{found[2]}']" if found[1] else found[0], source)


def _addon(path: str, plan: AddonPlan, rendered: RenderedAddon) -> Named:
    releases = dict(zip(plan.releases, rendered.releases, strict=True))

    def release(path: str, each: AddonPlan, version: str | None) -> dict[str, Any]:
        values = _named(f"{path}.values", dig(releases.get(each), "spec", "values") or {})
        return {"namespace": each.namespace, "version": version, "values": values}

    charts = {
        name: Named(inner := f"{path}.charts.{name}", release(inner, each, rendered.versions.get(name)))
        for name, each in plan.charts.items()
    }
    return Named(
        path,
        release(path, plan, rendered.version)
        | {
            "charts": Named(f"{path}.charts", charts),
            "waitsFor": sorted(plan.waits_for),
            "manifests": [each.data for each in rendered.applied if not each.made],
        },
    )


def _named(path: str, node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    return Named(path, {key: _named(f"{path}.{key}", value) for key, value in node.items()})


def _one(objects: list[Object], kind: str, name: str) -> Any:
    """Returns the one object of a kind that `name` or `namespace/name` means."""
    of_kind = {identify(data): data for data in objects if data["kind"] == kind}
    found = [each for each in of_kind if name in (each.name, f"{each.namespace}/{each.name}")]
    if len(found) > 1:
        raise InputError(
            f"{len(found)} objects are {kind} {name}", hint="name its namespace: 'NAMESPACE/NAME'"
        )
    if not found:
        raise InputError(f"there is no {kind} {name}", hint=suggest(name, (each.name for each in of_kind)))
    return _named(name, of_kind[found[0]])


def _without_schema(data: Object) -> Object:
    """Returns a CRD without its schemas, which together can be larger than an expression may take."""
    if not is_crd(data):
        return data
    versions = [{k: v for k, v in x.items() if k != "schema"} for x in maps(dig(data, "spec", "versions"))]
    return {**data, "spec": {**(data.get("spec") or {}), "versions": versions}}


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
