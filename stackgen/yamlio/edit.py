"""Change one scalar in a file, and not another byte."""

from __future__ import annotations

import re

from stackgen.base.errors import Mark
from stackgen.yamlio.text import BOM, encoding_of


def replace_scalar(content: bytes, mark: Mark, old: str, new: str) -> bytes | None:
    """Returns the file's bytes with the scalar at `mark` changed from `old` to `new`.

    It returns None if `old` is not what stands there, as with an alias or an expression.
    """
    encoding = encoding_of(content)
    text = content.decode(encoding, errors="surrogateescape")
    bom = BOM if text.startswith(BOM) else ""
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text.removeprefix(bom))
    line = lines[mark.line - 1] if mark.line <= len(lines) else ""
    found = re.compile(rf"""((?:[&!]\S+\s+)*(["']?)){re.escape(old)}(?=\2(?:[\s,}}\]]|$))""").match(
        line, mark.column - 1
    )
    if not found:
        return None
    lines[mark.line - 1] = line[: found.start()] + found[1] + new + line[found.end() :]
    return (bom + "".join(lines)).encode(encoding, errors="surrogateescape")
