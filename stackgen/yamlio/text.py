"""The conversion of bytes, as editors save them, to text."""

from __future__ import annotations

import codecs
import json
import re

from stackgen.base.errors import InputError, Mark

BOM = "\ufeff"
_CONFLICT = re.compile("^<<<<<<< ", re.M)


def encoding_of(data: bytes) -> str:
    """Returns the name of a file's encoding. YAML allows the same ones as JSON.

    The codec reads a byte-order mark as U+FEFF, so encoding the text again gives the same bytes.
    """
    name = json.detect_encoding(data).removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        return f"{name}-le" if data.startswith(codecs.BOM_UTF16_LE) else f"{name}-be"
    return name


def decode(data: bytes, file: str) -> str:
    """Returns a file's text with LF line ends and no byte-order mark. A merge conflict is an error."""
    try:
        text = data.decode(encoding_of(data)).removeprefix(BOM)
    except UnicodeDecodeError as error:
        before = data[: error.start].removeprefix(codecs.BOM_UTF8)
        mark = Mark(file, before.count(b"\n") + 1, len(before) - before.rfind(b"\n"))
        raise InputError("this is not UTF-8 or UTF-16 text", mark, "save the file as UTF-8") from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "<<<<<<< " in text and (conflict := _CONFLICT.search(text)) and "\n>>>>>>> " in text:
        mark = Mark(file, text.count("\n", 0, conflict.start()) + 1)
        raise InputError("this file has git's conflict markers", mark, "resolve the merge conflict")
    return text
