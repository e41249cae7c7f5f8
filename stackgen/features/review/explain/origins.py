"""For one value: the layer that won, those it overrode, and the vars that its expressions read."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from stackgen.base.errors import InputError, Mark, suggest
from stackgen.base.paths import follow, parse_path
from stackgen.base.tree import ABSENT, UNSET, Append, Map, Step, Template, as_text, dotted, locate, walk
from stackgen.compiler.resolve.evaluate import Evaluator
from stackgen.compiler.resolve.layering import MergedAddon
from stackgen.compiler.resolve.merge import merge
from stackgen.compiler.resolve.scope import Scope
from stackgen.compiler.templating.data import to_data
from stackgen.compiler.templating.delimiters import Expression, split
from stackgen.model.fleet import Fleet, ValuesFile

_REFERENCE = re.compile(
    r"""(?<![\w.])(?:vars|cluster)(?:\.\w+\b(?!\()|\[(?:'[^']*'|"[^"]*")\]|\.get\(\s*(?:'[^']*'|"[^"]*"))+"""
)


@dataclass(kw_only=True)
class Origin:
    """What one layer does to a value."""

    layer: str
    mark: Mark | None
    written: str
    action: str  # sets, merges, appends, unsets, or replaces (something that holds it)
    overridden: bool = False
    node: Any = None


@dataclass
class Trace:
    """A value, the layers that set it, and the traces of what its expressions read."""

    path: str
    value: Any  # ABSENT if it is not set
    origins: list[Origin]  # the highest first
    reads: list[Trace] = field(default_factory=list)


class Tracer:
    def __init__(self, fleet: Fleet, scope: Scope, addon: MergedAddon | None) -> None:
        self._fleet = fleet
        self._scope = scope
        self._addon = addon
        self._evaluator: Evaluator = scope.for_addon(addon) if addon else scope.for_stack(None)

    def trace(self, typed: tuple[Step, ...], seen: frozenset[str] = frozenset()) -> Trace:
        """Returns the value at a path, with the layers that set it and the vars that it reads.

        It raises for a path that no layer mentions, unless an expression asked for it.
        """
        top = str(typed[0])
        data = {} if (found := self._value(top)) is ABSENT else {top: found}
        path, value, parent = follow(data, typed)
        origins = [o for layer, tree in self._trees(top) if (o := self._origin(layer, tree, path))][::-1]
        if (
            value is ABSENT
            and not seen
            and not any(o.action in ("sets", "merges", "appends", "unsets") for o in origins)
        ):
            keys = parent if isinstance(parent, Mapping) and parent else self._top_keys()
            depth = next(n for n in range(len(path)) if follow(data, path[: n + 1])[1] is ABSENT)
            word = str(path[depth])
            raise InputError(f"nothing sets {dotted(path)}", hint=suggest(word, keys))
        settled = False
        for origin in origins:
            origin.overridden = settled or (origin.action == "merges" and not isinstance(value, Mapping))
            settled |= origin.action not in ("merges", "appends")
        trace = Trace(dotted(path), value if value is ABSENT else _plain(value), origins)
        seen |= {trace.path}
        for reference in dict.fromkeys(r for o in origins if not o.overridden for r in _references(o.node)):
            if dotted(reference) not in seen:
                trace.reads.append(self.trace(reference, seen))
        return trace

    def _top_keys(self) -> list[str]:
        return ["vars", "cluster", *(("values", "flux", *self._addon.settings) if self._addon else ())]

    def _value(self, top: str) -> Any:
        addon, evaluator = self._addon, self._evaluator
        if top in ("vars", "cluster"):
            return evaluator.names[top]
        if not addon:
            return ABSENT
        node = addon.values if top == "values" else addon.settings.get(top, ABSENT)
        if top == "flux":
            for layer in (self._fleet.defaults, *addon.flux):
                node = merge(node, layer)
        return _Lazy.of(node, evaluator)

    def _trees(self, top: str) -> Iterator[tuple[str, tuple[Any, Mark | None]]]:
        """Yields each layer's title with what it says under one top-level key and where, lowest first."""
        addon, cluster = self._addon, self._scope.cluster
        if top == "cluster":
            yield cluster.layer.title, (cluster.document, cluster.layer.mark)
        elif top == "vars":
            for layer in (x for tier in self._scope.with_stack(addon.home if addon else None) for x in tier):
                yield layer.title, (layer.vars, layer.mark)
        elif addon:
            yield from [("defaults", (self._fleet.defaults, None))] if top == "flux" else ()
            if (owner := addon.part_of) and (
                top == "flux" or (top in addon.settings and top in owner.settings)
            ):
                inherited = Tracer(self._fleet, self._scope, owner)._trees(top)
                yield from ((f"{title}, the addon", tree) for title, tree in inherited if title != "defaults")
            for layer in (x for tier in addon.tiers for x in tier):
                part = layer.addons[addon.name]
                for entry in part.files if top == "values" and part.files is not UNSET else ():
                    for tree in (
                        self._evaluator.values_files(entry) if isinstance(entry, ValuesFile) else [entry]
                    ):
                        yield f"{layer.title}, values file", (tree, tree.mark)
                node = {"values": part.values, "flux": part.flux}.get(top, part.settings.get(top, ABSENT))
                yield layer.title, (node, locate((*part.settings.parents, None)[0], top) or part.mark)

    def _origin(self, layer: str, start: tuple[Any, Mark | None], path: tuple[Step, ...]) -> Origin | None:
        node, mark = start
        expression = None
        for step in path[1:]:
            if isinstance(step, int):  # lists are replaced or extended whole
                break
            if isinstance(node, Template):
                expression, node = node, self._attempt(node)
            if node is ABSENT or (isinstance(node, dict) and step not in node):
                return None
            if not isinstance(node, dict):
                return Origin(
                    layer=layer,
                    mark=mark,
                    written=written(expression or node),
                    action="unsets" if node is UNSET else "replaces",
                )
            mark = (locate(node, step) if isinstance(node, Map) else None) or mark
            node = node[step]
        if node is ABSENT:
            return None
        result = self._attempt(node) if isinstance(node, Template) else node
        kinds = {
            "unsets": node is UNSET,
            "appends": isinstance(node, Append),
            "merges": isinstance(result, dict),
        }
        action = next((name for name, holds in kinds.items() if holds), "sets")
        return Origin(
            layer=layer,
            mark=mark,
            written=written(expression or node),
            action=action,
            node=expression or node,
        )

    def _attempt(self, template: Template) -> Any:
        """Evaluates an expression, or returns None if it fails, which an overridden one is allowed to."""
        try:
            return self._evaluator.evaluate(template)
        except InputError:
            return None


class _Lazy(Mapping[str, Any]):
    """A map that evaluates only what is asked for, so that an error elsewhere doesn't get in the way."""

    def __init__(self, node: Map, evaluator: Evaluator) -> None:
        self._node = node
        self._evaluator = evaluator

    @classmethod
    def of(cls, node: Any, evaluator: Evaluator) -> Any:
        node = evaluator.force(node)
        plain_keys = isinstance(node, Map) and all(type(key) is str for key in node)
        return cls(node, evaluator) if plain_keys else evaluator.evaluate(node)

    def __getitem__(self, key: str) -> Any:
        if (value := self.of(self._node[key], self._evaluator)) is ABSENT:
            raise KeyError(key)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._node)

    def __len__(self) -> int:
        return len(self._node)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(value[key]) for key in value if key in value}
    return to_data(value)


def written(node: Any) -> str:
    """Writes a node on one line, much as it stands in its file."""
    if isinstance(node, Template):
        return node.text if "\n" not in node.text else json.dumps(node.text, ensure_ascii=False)
    if isinstance(node, Append):
        return f"!append {written(node.items)}"
    if isinstance(node, dict):
        # Loading adds an `!unset` for the refs that a tag or version replaces; nobody wrote those.
        node = {k: v for k, v in node.items() if v is not UNSET or not isinstance(node, Map) or node.place(k)}
        return "{" + ", ".join(f"{key}: {written(value)}" for key, value in node.items()) + "}"
    if isinstance(node, list):
        return f"[{', '.join(map(written, node))}]"
    return (
        "!unset"
        if node is UNSET
        else json.dumps(node, ensure_ascii=False)
        if isinstance(node, str)
        else as_text(node)
    )


def _references(node: Any) -> Iterator[tuple[Step, ...]]:
    for template in (each for _, each in walk(node) if isinstance(each, Template)):
        for part in split(template.text):
            for found in _REFERENCE.findall(part.source) if isinstance(part, Expression) else ():
                yield parse_path(re.sub(r"\.get\(\s*(.*)", r"[\1]", found))
