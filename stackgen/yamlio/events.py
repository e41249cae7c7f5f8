"""Parser events from text, and syntax errors in our own terms."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from _ruamel_yaml import CParser  # type: ignore[import-not-found]
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scanner import Scanner
from ruamel.yaml.tokens import TagToken

from stackgen.base.errors import InputError, Mark

T = TypeVar("T")

_QUICK_IN_PYTHON = 256 * 1024  # characters
_BEARABLE_IN_PYTHON = 1024 * 1024
_MAY_BE_VALID = re.compile("unexpected ':'|tag|anchor|alias|directive|incompatible|escape")
_SURROGATES = re.compile(r"\\(?:u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|.)", re.I)


class _FlowUnsetScanner(Scanner):
    """A scanner that accepts `{a: !unset, b: !unset}`, where YAML insists on a space after the tag."""

    def scan_tag(self) -> Any:
        if not self.flow_level or self.reader.prefix(7) not in ("!unset,", "!unset}"):
            return super().scan_tag()
        start = self.reader.get_mark()
        self.reader.forward(6)
        return TagToken(("!", "unset"), start, self.reader.get_mark())


def parse_events(text: str, file: str, first_line: int, consume: Callable[[Iterator[Any]], T]) -> T:
    """Parses the text, passes its events to `consume`, and returns what that returns.

    `consume` gets the events as they are parsed, so it can stop at a limit. It may run twice.

    The C parser is fast, but it predates YAML 1.2 and refuses `{url: https://…}`.
    What it refuses gets a second opinion from the pure Python one, unless that would take too long.
    """
    if file.endswith(".json") and "\\u" in text:
        text = _SURROGATES.sub(_join_surrogates, text)
    try:
        return consume(iter(CParser(text).get_event, None))
    except (YAMLError, UnicodeError) as error:
        failures: list[Exception] = [error]
    complaint = f"{getattr(failures[0], 'context', '')} {getattr(failures[0], 'problem', '')}"
    may_be_valid = _MAY_BE_VALID.search(complaint) or "!unset" in text
    if len(text) < (_BEARABLE_IN_PYTHON if may_be_valid else _QUICK_IN_PYTHON):
        parser = YAML(typ="safe", pure=True)
        parser.Scanner = _FlowUnsetScanner
        try:
            return consume(parser.parse(text))
        except (YAMLError, ValueError, OverflowError, AssertionError) as error:
            failures.insert(0, error)
    raise _syntax_error(max(failures, key=lambda failure: _position(failure, text)), text, file, first_line)


def _join_surrogates(match: re.Match[str]) -> str:
    return bytes.fromhex(match[1] + match[2]).decode("utf-16-be") if match[1] else match[0]


def _position(error: Exception, text: str) -> tuple[int, int]:
    if mark := getattr(error, "problem_mark", None):
        return mark.line, mark.column
    found = re.search("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]", text)
    index = found.start() if found else 0
    return text.count("\n", 0, index), index - text.rfind("\n", 0, index) - 1


def _syntax_error(error: Exception, text: str, file: str, first_line: int) -> InputError:
    line, column = _position(error, text)
    lines = text.split("\n", line + 1)
    source = lines[line] if line < len(lines) else ""
    problem = getattr(error, "problem", None) or "a control character or a bad escape"
    hint = "check the indentation and quotes on this line and the one above"
    if "\t" in source[: column + 1]:
        problem, hint = "a tab where YAML needs spaces", "indent with spaces"
    elif "\xa0" in "".join(lines[max(line - 1, 0) : line + 1]):
        hint = "replace the no-break space (U+00A0) on this line or the one above"
    elif source.startswith(("<<<<<<<", "=======", ">>>>>>>")) or "\n<<<<<<< " in text:
        hint = "finish the git merge in this file"
    elif problem == "found unexpected ':'" and len(text) >= _BEARABLE_IN_PYTHON:
        hint = "in a document this big, quote text that holds ':' inside [ ] or { }"
    elif "{{" in source:
        hint = "quote the whole value when an expression holds ': ' or stands inside [ ] or { }"
    elif (start := getattr(error, "context_mark", None)) and start.line != line:
        hint = f"check the indentation, quotes and brackets from line {start.line + first_line} on"
    return InputError(f"invalid YAML: {problem}", Mark(file, line + first_line, column + 1), hint)
