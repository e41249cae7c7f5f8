"""The conversion of a table, as spreadsheets save it, to Cluster documents."""

from __future__ import annotations

import csv
import difflib
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Mark, Problems
from stackgen.base.tree import Map, sequence
from stackgen.compiler.load.formats.placed import Placed, placed_map
from stackgen.model.inputs.documents import ClusterDocument
from stackgen.yamlio.read import Document
from stackgen.yamlio.tally import too_deep, too_many_values

SUFFIXES = (".csv", ".tsv")
_RARE = ": "  # more often part of a title or a cell
_SEPARATORS = f",;\t|{_RARE}"
_TITLE_ROWS = 100
_TEXTS = ("name", "kubernetes", "hub", "context", "retired")
_LISTS = ("stacks", "provides")
_MAPS = ("labels", "vars")
_COLUMNS = ", ".join((*_TEXTS, *_LISTS, *(f"{name}.X" for name in (*_MAPS, "facts"))))
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,14}|-?(?:0|[1-9][0-9]{0,8})\.[0-9]{0,5}[1-9]")
_SPREADSHEET_ERROR = re.compile(
    r"#(?:N/A|[A-Z/0]+[!?]|###+)|[0-9][.,][0-9]+E\+[0-9]{2}"
)  # `#REF!`, `1.23457E+11`
_FILLED = re.compile(r"^(?=[^\w\n]*+\w)", re.M)
_TOTAL = re.compile("(?:Grand )?(?:Totals?|TOTALS?|Subtotal|Sum|SUM)")

Column = tuple[str, ...]
"""The path that a column sets in the document; empty for the sheet's own columns, such as notes."""


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(text: str, file: str, problems: Problems) -> list[Document]:
    """Returns a Cluster document for each row.

    Problems that can't be put down to one cluster are added to `problems`.
    """
    separators = _SEPARATORS
    if declared := re.match(r'"?sep=(.)"?[,;\t ]*$', text.partition("\n")[0], re.I):
        separators, text = declared[1], text[len(declared[0]) :]
    if not text.strip(f"{separators}\n"):
        return []
    if text.count("\n") > limits.FILE_DOCUMENTS and len(_FILLED.findall(text)) > limits.FILE_DOCUMENTS:
        raise LimitError(f"this table has more than {limits.FILE_DOCUMENTS:,} rows", Mark(file), "split it")
    separator, header = _find_header(text, file, separators)
    columns = _columns(header, file)
    documents, titles, values = [], _folded(header), 0
    for row in _rows(text, file, separator):
        values += sum(len(column) for column, cell in zip(columns, row.cells, strict=False) if cell)
        if values > limits.FILE_VALUES:
            raise too_many_values(Mark(file, row.line))
        if row.line > header.line and any(row.cells) and _folded(row) != titles:
            with problems.catching():
                documents.append(_document(row, columns, file))
    return documents


def _folded(row: _Row) -> list[str]:
    """Returns a row's cells in lower case, to recognise the header, which joined files repeat."""
    return [cell.lower() for cell in row.cells]


def _rows(text: str, file: str, separator: str) -> Iterator[_Row]:
    # Spaces may follow a quoted cell. Each is matched whole, so that those inside it stay.
    between, indent = re.escape(separator), "" if separator == " " else " *+"
    quoted = rf'(?<![^\n{between}]){indent}"[^"]*+(?:""[^"]*+)*"'
    text = re.sub(rf"({quoted})(?:[^\S\n{between}]++(?![^\n{between}]))?", r"\1", text)
    # Without `strict`, a quote that is never closed would swallow the clusters below it.
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield _Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        hint = 'close each quote at the end of its cell, and write "" for one inside it'
        raise InputError(f"this row can't be read: {error}", Mark(file, line), hint) from None


def _find_header(text: str, file: str, separators: str) -> tuple[str, _Row]:
    """Returns the separator and the header, which is the row with `name` and the most known columns.

    The first row with `name` won't do, because a title may hold the word too.
    """
    found: list[tuple[int, str, _Row]] = []
    for separator in separators:
        with suppress(InputError):
            for row in islice(_rows(text, file, separator), _TITLE_ROWS):
                heads = [cell.partition(".")[0].strip() for cell in _folded(row)]
                score = sum(head in (*_TEXTS, *_LISTS, *_MAPS) for head in heads)
                if "name" in _folded(row) and (score > 1 or separator not in _RARE or len(separators) == 1):
                    found.append((score, separator, row))
    if not found:
        hint = f"add a header row ({_COLUMNS}), or move the file out of inventory/"
        raise InputError("this table has no 'name' column", Mark(file), hint)
    _, separator, row = max(
        found, key=lambda each: (each[0], each[1] not in _RARE, -each[2].line, len(each[2].cells))
    )
    return separator, row


def _columns(header: _Row, file: str) -> list[Column]:
    if sum(map(bool, header.cells)) > limits.TABLE_COLUMNS:
        message = f"this table has more than {limits.TABLE_COLUMNS:,} columns"
        raise LimitError(message, Mark(file, header.line), "keep so many vars in Cluster documents")
    columns: list[Column] = []
    for number, title in enumerate(header.cells, 1):
        mark = Mark(file, header.line, number)
        column = _column(title, mark) if title else ()
        for other in filter(None, columns if column else ()):
            if other[: len(column)] == column[: len(other)]:
                raise InputError(f"the columns '{'.'.join(other)}' and '{title}' overlap", mark, "keep one")
        columns.append(column)
    return columns


def _column(title: str, mark: Mark) -> Column:
    head, dot, rest = (part.strip() for part in title.partition("."))
    head = head.lower()
    if head in (*_TEXTS, *_LISTS) and not dot:
        return (head,)
    if head in _MAPS or (head == "facts" and dot):
        path = (rest,) if head == "labels" else tuple(step.strip() for step in rest.split("."))
        if not all(path):
            raise InputError(f"the column '{title}' names no key", mark, f"write it like {head}.region")
        if len(path) >= limits.NESTING:
            raise too_deep(mark)
        return (head, *path)
    # Sheets have columns of their own, but one that was meant for stackgen must not be lost.
    word = re.split(r"[\s_:/-]", head)[0]
    if word in ("kubernetes", "k8s", "label", "var", *_MAPS):
        near = ["kubernetes" if word[0] == "k" else f"{word.removesuffix('s')}s"]
    else:
        near = difflib.get_close_matches(head, (*_TEXTS, *_LISTS, *_MAPS), n=1, cutoff=0.8)
    if near:
        meant = f"{near[0]}.{rest or 'X'}" if near[0] in _MAPS else near[0]
        raise InputError(f"unknown column '{title}'", mark, f"did you mean '{meant}'? If not, rename it")
    if dot and head in ClusterDocument.model_fields:
        hint = "put it in a Cluster document of the same name, which adds to the row"
        raise InputError(f"a table can't set {head}", mark, hint)
    return ()


def _document(row: _Row, columns: list[Column], file: str) -> Document:
    start, problems = Mark(file, row.line), Problems()
    tree: dict[str, Any] = {"kind": Placed("Cluster", start)}
    for number, (column, cell) in enumerate(zip(chain(columns, repeat(None)), row.cells, strict=False), 1):
        mark = Mark(file, row.line, number)
        if cell and column is None:
            hint = "quote a cell that holds the separator"
            problems.error("this row has more cells than the header", mark, hint)
        elif cell and column:
            node = tree
            for step in column[:-1]:
                node = node.setdefault(step, {})
            with problems.catching():
                node[column[-1]] = Placed(_value(column[0], cell, mark), mark)
    if "name" not in tree:
        mark = Mark(file, row.line, columns.index(("name",)) + 1)
        raise InputError("this row has no name", mark, "name the cluster, or empty the row")
    if _TOTAL.fullmatch(tree["name"].value):
        problems.error("this row looks like a total, not a cluster", tree["name"].mark, "delete the row")
    return Document(_placed(tree, start), start, problems)


def _placed(tree: dict[str, Any], mark: Mark) -> Map:
    return placed_map(
        {k: Placed(_placed(v, mark), mark) if isinstance(v, dict) else v for k, v in tree.items()}, mark
    )


def _value(key: str, cell: str, mark: Mark) -> Any:
    if _SPREADSHEET_ERROR.fullmatch(cell):
        hint = "correct the formula, or format the column as text, and save it again"
        raise InputError(f"the spreadsheet has put '{cell}' in place of a value", mark, hint)
    flag = {"true": True, "false": False}.get(cell.lower())
    if key in _LISTS:
        names = re.findall(r"[^\s,;|]+", cell)
        return sequence(names, [mark] * len(names), mark)
    if key == "kubernetes":
        return _version(cell, mark)
    if key == "labels" and cell in ("TRUE", "FALSE"):  # what a spreadsheet makes of `true`
        return cell.lower()
    if key not in ("vars", "facts"):
        return cell
    if _NUMBER.fullmatch(cell):  # only where no digit is lost: 007 and 1.10 stay text
        return float(cell) if "." in cell else int(cell)
    return cell if flag is None else flag


def _version(cell: str, mark: Mark) -> str:
    version = cell.replace(",", ".") if re.fullmatch("1,[0-9]+", cell) else cell
    if re.fullmatch(r"1\.[2-9]", version):
        hint = f"if a spreadsheet dropped a zero, write v{version}0, which it leaves alone"
        raise InputError(f"Flux does not run on Kubernetes {version}", mark, hint)
    return version
