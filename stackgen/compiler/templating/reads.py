"""What an expression may read, told without running it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from jinja2 import nodes
from jinja2.parser import Parser

from stackgen.compiler.templating.delimiters import Expression, split
from stackgen.compiler.templating.sandbox import sandbox

Path = tuple[str, ...]
_METHODS = ("get", "items", "keys", "values")


@lru_cache(maxsize=8192)
def reads(text: str) -> frozenset[Path]:
    """Returns the paths, such as `('vars', 'a')`, that the expressions in a text may read.

    Anything below one of them may be read, and nothing else can be.
    """
    with sandbox().running():
        sources = (part.source for part in split(text) if isinstance(part, Expression))
        trees = (Parser(sandbox(), source, state="variable").parse_expression() for source in sources)
        return frozenset(path for tree in trees for path in _paths(tree))


def _paths(node: nodes.Node) -> Iterator[Path]:
    if path := _path(node):
        yield path
        if isinstance(node, nodes.Call):
            yield from (found for default in node.args[1:] for found in _paths(default))
    else:
        yield from (found for child in node.iter_child_nodes() for found in _paths(child))


def _path(node: nodes.Node) -> Path | None:
    """Returns the path that a node reads if it only looks up keys that are written out, or else None."""
    match node:
        case nodes.Name(name=name):
            return (name,)
        case nodes.Getattr(node=owner, attr=key) if key not in _METHODS:  # a method reaches the whole map
            pass
        case nodes.Getitem(node=owner, arg=nodes.Const(value=key)):
            pass
        case nodes.Call(
            node=nodes.Getattr(node=owner, attr="get"),
            args=[nodes.Const(value=key), *_],
            kwargs=[],
            dyn_args=None,
            dyn_kwargs=None,
        ):
            pass
        case _:
            return None
    # A default is an expression of its own, which would be missed further down a chain.
    above = None if isinstance(owner, nodes.Call) else _path(owner)
    return (*above, key) if above and isinstance(key, str) else None
