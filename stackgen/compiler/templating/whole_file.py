"""`*.j2` files.

A result never goes through the YAML parser: the template writes a slot in its place, the text is
parsed, and the slots are filled in the parsed data. So a var can't add a key or a document.
"""

from __future__ import annotations

import re
import traceback
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from stackgen.base import limits
from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import Map, Seq, Template, as_text, sequence
from stackgen.compiler.templating.budget import Budget, budget_of, too_long
from stackgen.compiler.templating.data import to_data
from stackgen.compiler.templating.rewrite import call_filter
from stackgen.compiler.templating.sandbox import sandbox
from stackgen.yamlio.read import Bare, Dialect, read_all

_SLOT = re.compile("\ue000([0-9]{1,9})\ue001")
_LINE = re.compile("\ue002([0-9]+)\ue003")
_OPENING = "\ue004"
_RESERVED = re.compile("[\ue000-\ue004]")
_RAW = r"\{%-?\s*+raw\s*+-?%\}[\s\S]*?(?:\{%-?\s*+endraw\s*+-?%\}|\Z)"
_TAG_LINE = re.compile(rf"{_RAW}|^[ \t]*+(\{{%(?!-?\s*+raw\b)(?>.*?(?=-?%\}})))(-?%\}})[ \t]*+\n", re.M)


def render_text(text: str, file: str, names: Mapping[str, Any]) -> str:
    """Renders a template that is not YAML, such as a configuration file for a generator."""
    skeleton, results = _run(text, file, names)
    return _fill_text(_LINE.sub("", skeleton), results)


def render_documents(text: str, file: str, names: Mapping[str, Any], dialect: Dialect) -> list[Any]:
    """Renders a YAML template, and returns its documents as data."""
    skeleton, results = _run(text, file, names)
    documents = _parse(skeleton, file, dialect)
    try:
        return [_fill(document, results) for document in documents]
    except InputError as error:
        raise error.at(Mark(file)) from None


class _Results:
    """The results of a template's expressions, which go into the slots."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._values: list[Any] = []
        self._taken: set[int] = set()

    def add(self, value: Any) -> str:
        self._values.append(to_data(value, self.budget))
        return f"\ue000{len(self._values) - 1}\ue001"

    def take(self, slot: re.Match[str]) -> Any:
        number = int(slot[1])
        if number in self._taken:  # again, through an alias
            return to_data(self._values[number], self.budget)
        if number >= len(self._values):
            return ""
        self._taken.add(number)
        return self._values[number]


class _Slots(NodeTransformer):
    """A rewrite that makes a template write slots for its results, and mark each line with its number."""

    def __init__(self) -> None:
        self.captured = False  # in a macro or a set block, whose text is a value like any other

    def visit_Output(self, node: nodes.Output) -> nodes.Node:
        pieces: list[nodes.Expr] = []
        for piece in node.nodes:
            if not isinstance(piece, nodes.TemplateData):
                pieces.append(call_filter("string" if self.captured else "_slot", piece))
            elif self.captured:
                pieces.append(call_filter("string", nodes.Const(piece.data.replace(_OPENING, "${{"))))
            else:
                lines = enumerate(piece.data.replace(_OPENING, "${{").split("\n"), piece.lineno)
                pieces.append(nodes.TemplateData("\n".join(f"\ue002{n}\ue003{line}" for n, line in lines)))
        node.nodes = pieces
        return node

    def visit_Macro(self, node: nodes.Node) -> nodes.Node:
        outer, self.captured = self.captured, True
        self.generic_visit(node)
        self.captured = outer
        return node

    visit_AssignBlock = visit_Macro

    def visit_FilterBlock(self, node: nodes.Node) -> nodes.Node:
        message = "only if, for, set, with, macro and raw blocks are supported"
        raise jinja2.TemplateSyntaxError(message, node.lineno)

    visit_CallBlock = visit_Include = visit_Import = visit_FromImport = visit_Extends = visit_FilterBlock


@jinja2.pass_context
def _slot(context: jinja2.runtime.Context, value: Any) -> str:
    results: _Results = context["\0results"]
    return results.add(value)


@lru_cache(maxsize=1024)
def _compile(text: str) -> jinja2.Template:
    if len(text) > limits.EXPRESSION_SIZE:
        raise too_long()
    if found := _RESERVED.search(text):
        message = "the characters U+E000 to U+E004 are reserved; write them as escapes"
        raise jinja2.TemplateSyntaxError(message, text.count("\n", 0, found.start()) + 1)
    sandbox().filters["_slot"] = _slot
    # A tag alone on its line leaves no blank line. The line break moves into it, so line numbers hold.
    text = _TAG_LINE.sub(lambda line: f"{line[1]}\n{line[2]}" if line[1] else line[0], text)
    return sandbox().build(_Slots().visit(sandbox().parse(text.replace("$${{", _OPENING))))


def _run(text: str, file: str, names: Mapping[str, Any]) -> tuple[str, _Results]:
    results = _Results(budget_of(names))
    try:
        with sandbox().running(results.budget):
            skeleton = _compile(text).render({**names, "\0results": results})
            results.budget.spend(max(len(skeleton) - 2 * len(text), 0))  # what its loops added
            return skeleton, results
    except InputError as error:
        cause = error.__cause__ or error
        lines = [f.lineno for f in traceback.extract_tb(cause.__traceback__) if f.filename == "<template>"]
        line = getattr(cause, "lineno", None) or (lines[-1] if lines else None) or 1
        source = [*text.split("\n")[line - 1 :], ""][0]
        opening = re.search(r"\$\{\{|\{%", source)
        raise error.at(Mark(file, line, opening.start() + 1 if opening else 1)) from None


@lru_cache(maxsize=256)
def _parse(skeleton: str, file: str, dialect: Dialect) -> list[Any]:
    """Returns the documents of a template's output, ready to be filled."""
    lines = [1]
    for line in skeleton.split("\n"):
        lines.append(int(([lines[-1], *_LINE.findall(line)])[-1]))
    try:
        return [_prepared(document, lines) for document in read_all(_LINE.sub("", skeleton), file, dialect)]
    except InputError as error:
        raise InputError.of(
            replace(p, mark=p.mark and _moved(p.mark, lines)) for p in error.problems
        ) from None


def _moved(mark: Mark, lines: list[int]) -> Mark:
    return mark._replace(line=lines[min(mark.line, len(lines) - 1)])


def _fill_text(text: str, results: _Results) -> str:
    return _SLOT.sub(lambda slot: as_text(results.take(slot)), text)


def _prepared(node: Any, lines: list[int]) -> Any:
    """Returns a node with the template's positions, or if it has slots a function that fills them."""
    if isinstance(node, Template):
        node = node.text
    if isinstance(node, str):
        if whole := _SLOT.fullmatch(node) if isinstance(node, Bare) else None:
            return partial(_Results.take, slot=whole)
        return partial(_fill_text, node) if _SLOT.search(node) else "".join(node)
    if isinstance(node, Seq):
        items, places = [_prepared(x, lines) for x in node], [x and _moved(x, lines) for x in node.places]
        if any(map(callable, items)):
            return lambda results: sequence((_fill(item, results) for item in items), places)
        return sequence(items, places)
    if not isinstance(node, Map):
        return node
    blank = Map(("".join(key), _prepared(value, lines)) for key, value in node.items())  # as plain text
    blank.mark = node.mark and _moved(node.mark, lines)
    blank.places = {key: (_moved(a, lines), _moved(b, lines)) for key, (a, b) in node.places.items()}
    if any(map(_SLOT.search, blank)):
        return partial(_fill_keys, blank)
    slotted = [key for key, value in blank.items() if callable(value)]
    return partial(_fill_values, blank, slotted) if slotted else blank


def _fill(prepared: Any, results: _Results) -> Any:
    return prepared(results) if callable(prepared) else prepared


def _fill_values(blank: Map, slotted: list[str], results: _Results) -> Map:
    filled = Map(blank)
    filled.mark, filled.places = blank.mark, blank.places
    for key in slotted:
        filled[key] = blank[key](results)
    return filled


def _fill_keys(blank: Map, results: _Results) -> Map:
    filled = Map()
    filled.mark = blank.mark
    filled.places = places = {}
    for slotted, value in blank.items():
        if (key := _fill_text(slotted, results)) in filled:
            hint = "two expressions give the same key"
            raise InputError(f"duplicate key '{key}'", blank.places[slotted][0], hint)
        filled[key], places[key] = _fill(value, results), blank.places[slotted]
    return filled
