"""What one run leaves in `.git` for the next: a format line, and then words."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from stackgen.model.inputs.documents import API_VERSION
from stackgen.model.inputs.formats import check_format


def dump_note(words: Iterable[str]) -> bytes:
    return f"apiVersion: {API_VERSION}\n{' '.join(words)}\n".encode()


def write_note(file: Path, words: Iterable[str]) -> None:
    staged = file.with_suffix(".new")
    staged.write_bytes(dump_note(words))
    staged.replace(file)


def read_note(file: Path) -> list[str]:
    if not file.is_file():
        return []
    text = file.read_text(errors="replace")
    return text.partition("\n")[2].split() if check_format(text, str(file)) else text.split()
