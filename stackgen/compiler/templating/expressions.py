"""Evaluate the expressions in one scalar."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError
from stackgen.base.tree import Template, as_text
from stackgen.compiler.templating.budget import BUDGET, too_big, too_deep
from stackgen.compiler.templating.data import to_data
from stackgen.compiler.templating.delimiters import Expression, split

_PATH = re.compile(r"(?:vars|cluster|addon|stack|each)(?:\.[A-Za-z_]\w*)+", re.A)


class Named(dict[str, Any]):
    """A map that errors can call by its `path`, such as `cluster.labels`."""

    def __init__(self, path: str, items: Mapping[str, Any]) -> None:
        super().__init__(items)
        self.path = path


def evaluate_template(template: Template, names: Mapping[str, Any]) -> Any:
    """Returns a scalar's value with its expressions evaluated.

    A scalar that is exactly one expression keeps the result's type; any other gives text.
    """
    source = ""
    try:
        parts = split(template.text)
        if len(parts) == 1 and type(parts[0]) is Expression:
            return _evaluate(parts[0].source, names)
        pieces, size = [], 0
        for part in parts:
            if isinstance(part, Expression):
                source = part.source
                part = as_text(_evaluate(source, names))
            pieces.append(part)
            if (size := size + len(part)) > limits.EXPRESSION_SIZE:
                raise too_big()
        return "".join(pieces)
    except RecursionError:
        raise too_deep().at(template.mark) from None
    except InputError as error:
        lines = 1 + template.text.partition(source)[0].count("\n") if template.block and source else 0
        raise error.at(template.mark._replace(line=template.mark.line + lines)) from None


@lru_cache(maxsize=8192)
def _steps(source: str) -> list[str] | None:
    return source.split(".") if _PATH.fullmatch(source) else None


def _evaluate(source: str, names: Mapping[str, Any]) -> Any:
    """Evaluates one expression. Most only look a name up, which needs no Jinja2."""
    if steps := _steps(source):
        value: Any = names
        try:
            for step in steps:
                value = value[step]
        except (KeyError, TypeError):
            pass
        else:
            return to_data(value, names.get(BUDGET))
    from stackgen.compiler.templating.sandbox import run_expression

    return run_expression(source, names)
