"""A wave's checks as they are asked of one cluster. What an expression gives stays text."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from stackgen.base.errors import InputError
from stackgen.base.tree import Template, as_text, kind_of
from stackgen.compiler.resolve.scope import Scope
from stackgen.compiler.templating.delimiters import Expression, split
from stackgen.model.inputs.signals import Check, check_address

Escape = Callable[[str, str], str]
"""This is given the text so far, and returns a value as it must be written there."""

_WORD = re.compile(r"[\w.:-]*", re.A)
_PROMQL = re.compile(r"""#.*|([=!]~\s*)?(?:(["'])(?:\\.|(?!\2)[^\\])*(\2)?|(`)[^`]*(`)?)""")


def for_cluster(check: Check, scope: Scope) -> Check:
    """Returns the check with its expressions evaluated."""

    def text(given: Any, escape: Escape = lambda _, value: value) -> str:
        return _fill(given, scope, escape) if isinstance(given, Template) else as_text(given)

    def address(given: Any) -> str:
        url = text(given, _in_url)
        try:
            check_address(url)
        except InputError as error:
            raise error.at(given.mark) from None
        return url

    update: dict[str, Any] = {"command": [*map(text, check.command)]}
    if check.http:
        update["http"] = check.http.model_copy(update={"url": address(check.http.url)})
    if given := check.prometheus:
        filled = {"url": address(given.url), "query": text(given.query, _in_query)}
        update["prometheus"] = given.model_copy(update=filled)
    return check.model_copy(update=update)


def _fill(template: Template, scope: Scope, escape: Escape) -> str:
    text = ""
    try:
        for part in split(template.text):
            if isinstance(part, Expression):
                value = scope.for_stack(None).evaluate(Template(f"${{{{ {part.source} }}}}", template.mark))
                if not isinstance(value, str | int | float):
                    raise InputError(
                        f"{part.source} is {kind_of(value)}", hint="a check takes text or a number"
                    )
                part = escape(text, as_text(value))
            text += part
    except InputError as error:
        raise error.at(template.mark) from None
    return text


def _in_url(before: str, value: str) -> str:
    if not before:  # the value is the address itself, or its start
        return value
    if re.fullmatch(r"\w+://[^/?#]*", before):
        return _word(value, "a host's name")
    if value in (".", ".."):
        raise InputError(f"'{value}' would lead the address elsewhere", hint="give a plain name")
    return quote(value, safe="")


def _in_query(before: str, value: str) -> str:
    last = next((x for x in _PROMQL.finditer(before) if x.end() == len(before)), None)
    mark = last and ((not last[3] and last[2]) or (not last[5] and last[4]))
    if not last or not mark:
        return _word(value, "a query, outside quotes")
    if last[1]:
        value = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", value)
    if mark != "`":
        return re.sub(rf"[\\{mark}]", r"\\\g<0>", value).replace("\n", r"\n")
    if mark in value:
        raise InputError(f"'{value}' can't stand between backticks", hint="use double quotes")
    return value


def _word(value: str, place: str) -> str:
    if not _WORD.fullmatch(value):
        raise InputError(
            f"'{value}' can't stand in {place}", hint="use letters, digits, '.', ':', '_' and '-'"
        )
    return value
