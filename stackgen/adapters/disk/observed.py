"""Files that record every question put to them, so that a later run can tell if an answer has changed."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from stackgen.base.errors import StackgenError
from stackgen.model.files import Files

Answers = dict[str, str]
"""What the files answered, by method and path, such as `read stacks/base/stack.yaml`."""

_FAILED = "failed"


class ObservedFiles:
    def __init__(self, files: Files) -> None:
        self._files = files
        self._answers: Answers = {}
        self.reads: Counter[str] = Counter()

    def is_file(self, path: str) -> bool:
        return self._ask("is_file", path)  # type: ignore[no-any-return]

    def is_folder(self, path: str) -> bool:
        return self._ask("is_folder", path)  # type: ignore[no-any-return]

    def names(self, folder: str) -> list[str]:
        return self._ask("names", folder)  # type: ignore[no-any-return]

    def read(self, path: str) -> bytes:
        self.reads[path] += 1
        return self._ask("read", path)  # type: ignore[no-any-return]

    def absolute(self, path: str) -> str:
        return self._ask("absolute", path)  # type: ignore[no-any-return]

    def real(self, path: str) -> str:
        return self._ask("real", path)  # type: ignore[no-any-return]

    def take(self) -> Answers:
        """Returns the answers given since the last call, and forgets them."""
        answers, self._answers = self._answers, {}
        return answers

    def take_single_reads(self, paths: Iterable[str]) -> Answers:
        """Is like `take`, for the content of those `paths` that have been read only once so far."""
        questions = (f"read {path}" for path in paths if self.reads[path] == 1)
        return {question: self._answers.pop(question) for question in questions if question in self._answers}

    def still_gives(self, answers: Mapping[str, str]) -> bool:
        """Tells whether the files would give all these answers again."""
        again = ObservedFiles(self._files)
        for question, answer in answers.items():
            with suppress(StackgenError):
                again._ask(*question.split(" ", 1))
            if again._answers[question] != answer:
                return False
        return True

    def _ask(self, method: str, path: str) -> Any:
        question = f"{method} {path}"
        try:
            result = getattr(self._files, method)(path)
        except StackgenError:
            self._answers[question] = _FAILED
            raise
        self._answers[question] = hashlib.sha256(result).hexdigest() if method == "read" else repr(result)
        return result
