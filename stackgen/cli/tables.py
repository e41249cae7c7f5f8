"""Tables, with every cell taken as plain text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from stackgen.cli.console import printable


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]], *, crop: bool = False) -> Table:
    """With `crop`, the last column gives way so that each row stays on one line."""
    result = Table(box=None, pad_edge=False, header_style="bold", expand=crop)
    for number, heading in enumerate(headings, 1):
        last = crop and number == len(headings)
        result.add_column(
            Text(printable(heading)),
            no_wrap=crop,
            overflow="ellipsis" if crop else "fold",
            ratio=1 if last else None,
        )
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else Text(printable(cell)) for cell in row))
    return result


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> None:
    """In a pipe or a log, nothing is wrapped or cut."""
    console = Console(highlight=False)
    if console.is_terminal:
        console.print(table(headings, rows))
        return
    lines = [[printable(str(cell)) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    console.file.write("".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in lines))
