"""What went wrong, where, and what to do about it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

Member = TypeVar("Member", str, tuple[str, str])

_LONGEST_TYPO = 300
_USERINFO = re.compile(r"(?<=://)(?!git@)[^\s/]*@")
_SECRET_QUERY = re.compile(r"([?&][\w-]*(?:token|key|secret|password|sig|signature)=)[^\s&'\"]+", re.I)


def redact(text: str) -> str:
    """Hides the credentials of every URL in `text`."""
    if "@" not in text and "=" not in text:
        return text
    return _SECRET_QUERY.sub(r"\1***", _USERINFO.sub("***@", text))


class Mark(NamedTuple):
    """A place in a file. The path is relative to the folder of `stackgen.yaml`."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Problem:
    """An error or a warning. The message leaves the cluster out, so that clusters can share it."""

    message: str
    mark: Mark | None = None
    hint: str = ""
    cluster: str = ""
    addon: str = ""
    warning: bool = False
    past_limit: bool = False  # finding more like it could take hours, so the search ends here


class StackgenError(Exception):
    """A failure that the user can act on; never shown as a traceback."""

    exit_code = 2

    def __init__(self, message: str, mark: Mark | None = None, hint: str = "") -> None:
        super().__init__(message, mark, hint)
        self.problems = [Problem(message, mark, hint)]

    def __str__(self) -> str:
        return "; ".join(problem.message for problem in self.problems)


class InputError(StackgenError):
    """Bad input or usage."""

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> InputError:
        """Returns one error that carries all the given problems."""
        error = cls("")
        error.problems = list(problems)
        return error

    def at(self, mark: Mark | None) -> InputError:
        """Gives a place to the problems that have none yet, and returns this error."""
        self.problems = [p if p.mark else replace(p, mark=mark) for p in self.problems]
        return self


class LimitError(InputError):
    """Input that would take too much time or memory."""

    def __init__(self, message: str, mark: Mark | None = None, hint: str = "") -> None:
        super().__init__(message, mark, hint)
        self.problems = [Problem(message, mark, hint, past_limit=True)]


def over_size(file: str, most: int, hint: str) -> LimitError:
    """Returns the error for a file of more than `most` bytes."""
    return LimitError(f"this file is over {most >> 20} MiB", Mark(file), hint)


def past_limit(problems: Iterable[Problem]) -> bool:
    """Tells whether any of the problems is that a limit on input was passed."""
    return any(problem.past_limit for problem in problems)


class RefusedError(StackgenError):
    """A refusal by one of the guards."""

    exit_code = 3


class ExternalError(StackgenError):
    """A failure of git, a registry or the disk."""

    exit_code = 4


class Problems(list[Problem]):
    """A list that collects errors and warnings, so that one run reports them all."""

    def error(self, message: str, mark: Mark | None, hint: str = "", addon: str = "") -> None:
        self.append(Problem(message, mark, hint, addon=addon))

    def warn(self, message: str, mark: Mark | None, hint: str = "", addon: str = "") -> None:
        self.append(Problem(message, mark, hint, addon=addon, warning=True))

    def add(self, problems: Iterable[Problem], addon: str = "") -> None:
        """Appends the problems, and assigns those that name no addon to `addon`."""
        self.extend(p if p.addon or not addon else replace(p, addon=addon) for p in problems)

    @contextmanager
    def catching(self, addon: str = "") -> Iterator[None]:
        """Collects the problems of an InputError that the block raises, instead of passing it on."""
        try:
            yield
        except InputError as error:
            self.add(error.problems, addon)

    @property
    def failed(self) -> bool:
        """Tells whether there is an error, and not only warnings."""
        return any(not problem.warning for problem in self)

    @property
    def spoils_all(self) -> bool:
        """Tells whether an error reaches beyond one addon.

        Checking on would then only find its consequences.
        """
        return any(not problem.warning and not problem.addon for problem in self)

    def raise_errors(self) -> None:
        """Raises all the problems, warnings included, if one of them is an error."""
        if self.failed:
            raise InputError.of(self)


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """Returns a hint that names the nearest choice; failing that `otherwise`, or else a list of choices."""
    import difflib

    by_lower = {choice.lower(): choice for choice in sorted(choices)}
    near = difflib.get_close_matches(word.lower(), by_lower, n=1) if len(word) < _LONGEST_TYPO else []
    near = near or [choice for choice in by_lower if len(word) > 2 and choice.startswith(word.lower())]
    if near:
        return f"did you mean '{by_lower[near[0]]}'?"
    if otherwise or not by_lower:
        return otherwise
    return f"choose from: {join_names(list(by_lower.values()), 24)}"


def join_names(names: list[str], most: int = 3) -> str:
    """Joins the first `most` names and counts the rest, as in `a, b, c and 4 more`."""
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most} more"


def count(number: int, noun: str) -> str:
    """Writes a number with its noun, as in `1 addon` or `2 addons`."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def closed_loop(cycle: list[Member]) -> list[Member]:
    """Returns the cycle starting and ending at its least member.

    That way it reads the same wherever it was entered.
    """
    start = cycle.index(min(cycle))
    return cycle[start:] + cycle[: start + 1]


def mark_json(mark: Mark | None) -> dict[str, object]:
    """Returns a place's `file`, `line` and `column` for JSON output, all null if there is no place."""
    return mark._asdict() if mark else dict.fromkeys(Mark._fields)
