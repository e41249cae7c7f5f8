"""Change one scalar in a file, and not another byte."""

from __future__ import annotations

import codecs
import re

from stackgen.base.errors import Mark

_ENCODINGS = (
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (b"", "utf-8"),
)


def replace_scalar(content: bytes, mark: Mark, old: str, new: str) -> bytes | None:
    """Returns the file's bytes with the scalar at `mark` changed from `old` to `new`.

    It returns None if `old` is not what stands there, as with an alias or an expression.
    """
    bom, encoding = next(pair for pair in _ENCODINGS if content.startswith(pair[0]))
    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", content[len(bom) :].decode(encoding, errors="surrogateescape"))
    line = lines[mark.line - 1] if mark.line <= len(lines) else ""
    found = re.compile(rf"""((?:[&!]\S+\s+)*(["']?)){re.escape(old)}(?=\2(?:[\s,}}\]]|$))""").match(
        line, mark.column - 1
    )
    if not found:
        return None
    lines[mark.line - 1] = line[: found.start()] + found[1] + new + line[found.end() :]
    return bom + "".join(lines).encode(encoding, errors="surrogateescape")
