"""Evaluate an expression that should be true, and say what was found if it is not."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from jinja2 import nodes

from stackgen.compiler.templating.data import to_data
from stackgen.compiler.templating.sandbox import compile_node, parse_expression, sandbox


def names_read(source: str) -> set[str]:
    """Returns the names that an expression reads. Bad syntax is an InputError."""
    with sandbox().running():
        compile_node(parse_expression(source))  # which finds unknown filters
        return {node.name for node in nodes.Tuple([parse_expression(source)], "load").find_all(nodes.Name)}


def found_instead(source: str, names: Mapping[str, Any]) -> list[Any] | None:
    """Returns None if an expression is true, and otherwise the values in it that make it false."""

    def value(node: nodes.Expr) -> Any:
        return compile_node(copy.deepcopy(node, {id(sandbox()): sandbox()})).make_module(dict(names)).result  # type: ignore[attr-defined]

    def deciding(node: nodes.Expr, wanted: bool) -> list[nodes.Expr]:
        if isinstance(node, nodes.Not):
            return deciding(node.node, not wanted)
        if isinstance(node, nodes.And | nodes.Or):
            if bool(value(node.left)) == wanted:
                return deciding(node.right, wanted)
            both = isinstance(node, nodes.Or) == wanted
            return deciding(node.left, wanted) + (deciding(node.right, wanted) if both else [])
        if isinstance(node, nodes.Compare):
            return [x for x in (node.expr, *(each.expr for each in node.ops)) if _reads_something(x)]
        return [node.node if isinstance(node, nodes.Test) else node]

    with sandbox().running():
        whole = parse_expression(source)
        return None if value(whole) else [_shown(value(node), node) for node in deciding(whole, True)]


def _reads_something(node: nodes.Expr) -> bool:
    return isinstance(node, nodes.Name) or node.find(nodes.Name) is not None


def _shown(value: Any, node: nodes.Expr) -> Any:
    """Returns a value as data, or only the keys of a whole name such as `addons`."""
    if isinstance(value, Mapping) and isinstance(node, nodes.Name):
        return sorted(value)
    return to_data(value)
