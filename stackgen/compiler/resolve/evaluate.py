"""The evaluation of merged trees to plain data."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Mark, Problem, Problems, past_limit
from stackgen.base.tree import (
    ABSENT,
    UNSET,
    Append,
    Dynamic,
    Map,
    Seq,
    Template,
    TemplateKey,
    as_text,
    dotted,
    kind_of,
    locate,
    same,
    sequence,
)
from stackgen.compiler.resolve.merge import Claim, Deferred, Steps, Tie, compose, extend, merge, tie
from stackgen.compiler.templating.expressions import evaluate_template
from stackgen.model.files import Files, beside
from stackgen.model.fleet import ValuesFile
from stackgen.yamlio.read import Dialect
from stackgen.yamlio.text import decode
from stackgen.yamlio.values import read_values, spelling_warning, values_documents


class ContradictionError(InputError):
    """The inputs contradict themselves, which is an error even in a var that nothing reads."""


class Evaluator:
    """An evaluator of trees against one set of names."""

    def __init__(self, names: Mapping[str, Any], files: Files, read_alone: set[str]) -> None:
        self.names = names
        self.files = files
        self.read_alone = read_alone  # it adds the files of which nothing is kept for other clusters
        self.warnings: Problems | None = None  # set while free-form values are evaluated

    def evaluate(self, node: Any) -> Any:
        """Returns a tree as plain data, or ABSENT if nothing is left of it.

        Every failing expression in the tree is reported, not just the first.
        """
        if type(node) is Template:
            return evaluate_template(node, self.names)
        if isinstance(node, Dynamic):
            node = self.force(node)
        if type(node) is Map and node.dynamic:
            return self._map(node)
        if type(node) is Seq and node.dynamic:
            failures: list[Problem] = []
            items = [self._item(item, failures) for item in node]
            if failures:
                raise InputError.of(dict.fromkeys(failures))
            return sequence((None if item is ABSENT else item for item in items), node.places, node.mark)
        return node

    def force(self, node: Any) -> Any:
        """Evaluates the node itself, but not yet what it holds."""
        if isinstance(node, Template):
            return evaluate_template(node, self.names)
        if not isinstance(node, Deferred):
            return self.force(merge(ABSENT, node)) if isinstance(node, Dynamic) else node
        over = self._expand(node.over, node.base)
        if isinstance(over, Append):
            return extend(self.force(node.base), self.force(over.items), over.mark)
        if isinstance(over, Steps):
            return self.force(merge(node.base, over))
        return merge(self.force(node.base) if isinstance(over, dict) else ABSENT, over)

    def key(self, node: Map, key: str) -> str:
        """Evaluates a key that holds an expression."""
        mark = locate(node, key, key=True) or Mark("")
        return as_text(evaluate_template(Template(key, mark), self.names))

    def _item(self, node: Any, failures: list[Problem]) -> Any:
        try:
            return self.evaluate(node)
        except InputError as error:
            if past_limit(error.problems):
                raise
            failures += error.problems
            return None

    def _map(self, node: Map) -> Any:
        result = Map(node)
        result.parents, result.mark, result.form = (node,), node.mark, node
        failures: list[Problem] = []
        for key in node.open_keys:
            if isinstance(value := node[key], Dynamic) or getattr(value, "dynamic", False):
                value = result[key] = self._item(value, failures)
                if value is ABSENT:
                    del result[key]
                    result.form = None
                elif self.warnings is not None and (warning := spelling_warning(key, value)):
                    self.warnings.warn(warning[0], locate(node, key), warning[1])
            if type(key) is TemplateKey and key in result and (place := node.place(key)):
                result.form = None
                name = self.key(node, key)
                moved = result.pop(key)
                if name in result:
                    raise InputError(
                        f"duplicate key '{name}'", place[0], "an expression gives a key that exists"
                    )
                result[name], result.places = moved, {**result.places, name: place}
        if failures:
            raise InputError.of(dict.fromkeys(failures))
        return result or ABSENT

    def _expand(self, change: Any, base: Any) -> Any:
        if isinstance(change, Template):
            return evaluate_template(change, self.names)
        if isinstance(change, ValuesFile):
            return reduce(compose, self.values_files(change), Map())
        if isinstance(change, Tie):
            return self._settle(change, base)
        return change

    def _flatten(self, change: Any, base: Any) -> Any:
        if not isinstance(change, Steps):
            return self._expand(change, base)
        return compose(self._flatten(change.first, base), self._flatten(change.second, base))

    def _settle(self, tied: Tie, base: Any) -> Any:
        """Returns the change that groups of one priority agree on once evaluated, or raises if they don't."""
        claims = [Claim(group, self._flatten(node, base), mark) for group, node, mark in tied.claims]
        if not isinstance(agreed := tie(claims, tied.path), Tie):
            return agreed
        first, *others = (self.evaluate(merge(base, claim.node)) for claim in claims)
        for claim, result in zip(claims[1:], others, strict=True):
            if not same(first, result):
                raise disagreement(claims[0], claim, tied.path)
        return UNSET if first is ABSENT else claims[0].node

    def values_files(self, entry: ValuesFile) -> list[Map]:
        """Returns the documents of the values files that an entry names on this cluster."""
        paths = self.evaluate(entry.path)
        if isinstance(paths, list) and len(paths) > limits.VALUES_FILES:
            message = f"this expression names more than {limits.VALUES_FILES} files"
            raise LimitError(message, entry.mark, "join some of them")
        documents = []
        for path in paths if isinstance(paths, list) else [paths]:
            if not isinstance(path, str):
                raise InputError(
                    f"a path must be text, not {kind_of(path)}", entry.mark, "name a values file"
                )
            path = beside(entry.mark, path)
            self.read_alone.add(path)
            if path.endswith(".j2"):
                documents += values_documents(self.template_documents(path, entry.mark, Dialect.VALUES), path)
            else:
                documents += read_values(self.files, path, entry.mark)
        return documents

    def template_documents(self, path: str, mark: Mark | None, dialect: Dialect) -> list[Any]:
        from stackgen.compiler.templating.whole_file import render_documents

        try:
            return render_documents(decode(self.files.read(path), path), path, self.names, dialect)
        except InputError as error:
            raise error.at(mark) from None


def disagreement(first: Claim, second: Claim, path: tuple[str, ...]) -> ContradictionError:
    """Returns the error for two groups of one priority that set `path` differently."""
    return ContradictionError(
        f"groups '{first.group}' ({first.mark}) and '{second.group}' ({second.mark}) "
        f"have the same priority and disagree on {dotted(path)}",
        second.mark,
        "give one a higher priority, or set the value in a higher layer",
    )
