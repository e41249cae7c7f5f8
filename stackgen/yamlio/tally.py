"""How much one file holds, and what its aliases make of it."""

from __future__ import annotations

from dataclasses import dataclass

from stackgen.base import limits
from stackgen.base.errors import LimitError, Mark


@dataclass(slots=True, kw_only=True)
class Tally:
    length: int  # of the file, in characters
    documents: int = 0
    written: int = 0
    collections: int = 0
    aliased: int = 0
    aliased_characters: int = 0

    def add_document(self, mark: Mark) -> None:
        self.documents += 1
        if self.documents > limits.FILE_DOCUMENTS:
            message = f"this file holds more than {limits.FILE_DOCUMENTS:,} documents"
            raise LimitError(message, mark, "split the file")

    def add_collection(self, mark: Mark) -> None:
        self.collections += 1
        if self.collections > limits.FILE_COLLECTIONS:
            message = f"this file holds more than {limits.FILE_COLLECTIONS:,} maps and lists"
            raise LimitError(message, mark, "split the file")

    def add_alias(self, nodes: int, characters: int, mark: Mark) -> None:
        """Counts what an alias expands to, and raises once aliases multiply the file too much.

        The bounds grow with the file, so that many small files don't add up to a bomb either.
        """
        self.aliased += nodes
        self.aliased_characters += characters
        most = min(max(limits.ALIAS_FACTOR * self.written, limits.ALIASED_NODES_ALWAYS), limits.ALIASED_NODES)
        longest = min(
            max(limits.ALIAS_FACTOR * self.length, limits.ALIASED_CHARACTERS_ALWAYS), limits.FILE_BYTES
        )
        if self.aliased > most or self.aliased_characters > longest:
            bound = f"{most:,} values" if self.aliased > most else f"{longest:,} characters"
            raise LimitError(f"aliases expand to more than {bound}", mark, "nest fewer aliases")


def too_many_values(mark: Mark) -> LimitError:
    return LimitError(f"this file holds more than {limits.FILE_VALUES:,} values", mark, "split the file")


def too_deep(mark: Mark | None) -> LimitError:
    return LimitError(f"nested more than {limits.NESTING} levels deep", mark, "flatten the data")
