"""Jinja2 compiles some work to plain Python, out of the sandbox's sight. This routes it through filters."""

from __future__ import annotations

from typing import Any

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

_NODES_PER_STEP = 16


def call_filter(name: str, value: Any, *arguments: nodes.Expr) -> nodes.Filter:
    """Returns the syntax tree of `value` passed through the filter `name`."""
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=getattr(value, "lineno", 1))


def _weight(node: nodes.Node) -> nodes.Const:
    """Returns the steps that one run through a loop's or a macro's body counts as."""
    return nodes.Const(1 + sum(1 for _ in node.find_all(nodes.Node)) // _NODES_PER_STEP)


class Counting(NodeTransformer):
    """A rewrite of Jinja2's syntax tree that makes loops, macros and operators count their cost."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        weight = _weight(node)
        self.generic_visit(node)
        node.iter = call_filter("_counted", node.iter, weight)
        if node.recursive:  # `loop(items)` takes them from elsewhere
            node.body.insert(0, nodes.ExprStmt(call_filter("_steps", weight), lineno=node.lineno))
            node.test = node.test and nodes.And(call_filter("_steps", weight), node.test)
        return node

    def visit_Macro(self, node: nodes.Macro) -> nodes.Node:
        weight = _weight(node)
        self.generic_visit(node)
        node.body.insert(0, nodes.ExprStmt(call_filter("_steps", weight), lineno=node.lineno))
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return call_filter("_concat", nodes.List(node.nodes))

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        self.generic_visit(node)
        node.node = call_filter("_sized", node.node)
        return node

    def visit_Operand(self, node: nodes.Operand) -> nodes.Node:
        """Charges a comparison by the size of its right side, which bounds its cost."""
        self.generic_visit(node)
        if not isinstance(node.expr, nodes.Const) or len(str(node.expr.value)) > 100:
            node.expr = call_filter("_searched" if node.op in ("in", "notin") else "_sized", node.expr)
        return node

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Node:
        self.generic_visit(node)
        return call_filter("_sized", node) if isinstance(node.arg, nodes.Slice) else node

    def visit_Tuple(self, node: nodes.Tuple) -> nodes.Node:
        """Charges a tuple by its size, since one that is used as a key is hashed whole."""
        self.generic_visit(node)
        return call_filter("_sized", node) if node.ctx == "load" else node
