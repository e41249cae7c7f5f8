"""Regular expressions that hold users' text. They run in linear time, which Python's own may not."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

from stackgen.base import limits
from stackgen.base.errors import InputError


@lru_cache(maxsize=1024)
def whole_match(pattern: str) -> Callable[[str], bool]:
    """Compiles a pattern into a function that tells whether a whole text matches it.

    It uses Rust's engine, which comes with pydantic. Like Go's, that has neither lookaround nor
    backreferences.
    """
    if len(pattern) > limits.PHRASE_LENGTH:
        raise InputError(f"the pattern is longer than {limits.PHRASE_LENGTH:,} characters")
    try:
        schema = core_schema.str_schema(pattern=f"^(?:{pattern})$", regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python
    except (SchemaError, UnicodeError) as error:
        raise InputError(str(error).rpartition("rror: ")[2].strip()) from None


def fits(text: str, pieces: list[str]) -> bool:
    """Tells whether `text` consists of the pieces in order, with anything between them."""
    first, *rest = pieces
    if not rest or not text.startswith(first):
        return text == first and not rest
    position = len(first)
    for piece in rest[:-1]:
        if (found := text.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return text[position:].endswith(rest[-1])
