"""The conversion of bytes, as editors save them, to text."""

from __future__ import annotations

import json

from stackgen.base.errors import InputError, Mark


def decode(data: bytes, file: str) -> str:
    """Returns a file's text with LF line ends and no byte-order mark."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        before = data[: error.start]
        mark = Mark(file, before.count(b"\n") + 1, error.start - before.rfind(b"\n"))
        raise InputError("this is not UTF-8 or UTF-16 text", mark, "save the file as UTF-8") from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text
