"""Semantic versions, and ranges as Flux and Helm read them (Masterminds/semver)."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError

_IDENTIFIERS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_SUFFIX = rf"(?:-({_IDENTIFIERS}))?(?:\+{_IDENTIFIERS})?"
_NUMBER = r"[0-9]{1,19}"
_VERSION = re.compile(rf"v?({_NUMBER})(?:\.({_NUMBER}))?(?:\.({_NUMBER}))?{_SUFFIX}")
_PART = rf"({_NUMBER}|[xX*])"
_PATTERN = rf"v?{_PART}(?:\.{_PART})?(?:\.{_PART})?{_SUFFIX}"
_TERM = re.compile(rf"\s*+(!=|>=|=>|<=|=<|~>|[=<>~^]|)\s*+{_PATTERN}(?:\s*,(?=\s*\S)|\s+|$)")
_HYPHEN = re.compile(r"(?<![^\s,|])([^\s,|]++)\s++-\s+([^\s,|]+)")


@dataclass(frozen=True)
class Version:
    numbers: tuple[int, int, int]
    prerelease: str = ""

    @property
    def order(self) -> tuple[object, ...]:
        """Returns a key that sorts versions by semver's precedence."""
        words = self.prerelease.split(".")  # to Go, a number beyond 64 bits is a word
        parts = [(0, int(p), "") if p.isdigit() and len(p) < 20 else (1, 0, p) for p in words]
        return self.numbers, not self.prerelease, parts


@lru_cache(maxsize=4096)
def parse_version(text: str) -> Version | None:
    """Parses a version, or returns None. A leading `v` is allowed, and missing parts are zero."""
    match = _VERSION.fullmatch(text) if len(text) <= limits.PHRASE_LENGTH else None
    if not match:
        return None
    return Version((int(match[1]), int(match[2] or 0), int(match[3] or 0)), match[4] or "")


def is_exact(text: str) -> bool:
    """Tells whether `text` names exactly one version. To Helm, `1.2` is a range."""
    match = _VERSION.fullmatch(text)
    return bool(match and match[3])


@dataclass(frozen=True)
class _Term:
    operator: str
    version: Version
    given: int  # how many of the three numbers were written

    def allows(self, candidate: Version) -> bool:
        mine, theirs = self.version.numbers, candidate.numbers
        below, above = candidate.order < self.version.order, candidate.order > self.version.order
        partial = self.given < 3
        match self.operator:
            case "" | "=" if not partial:
                return not below and not above
            case "" | "=" | "~" | "~>":
                fixed = 0 if mine == (0, 0, 0) and self.given in (0, 3) else min(self.given, 2)
                return not below and theirs[:fixed] == mine[:fixed]
            case "^":
                first = next((i for i, number in enumerate(mine) if number), 2)
                fixed = min(first + 1, self.given) if self.given else 3
                return not below and theirs[:fixed] == mine[:fixed]
            case "!=" if self.given == 2 and theirs[:2] == mine[:2]:
                return candidate.prerelease != self.version.prerelease
            case "!=" if self.given in (1, 2):
                return theirs[: self.given] != mine[: self.given]
            case "!=":
                return below or above
            case ">" if self.given in (1, 2):
                return theirs[: self.given] > mine[: self.given]
            case ">":
                return above
            case "<":
                return below
            case ">=" | "=>":
                return not below
            case _ if partial:
                fixed = self.given or 2
                return theirs[:fixed] <= mine[:fixed]
            case _:
                return not above


@dataclass(frozen=True)
class Range:
    alternatives: tuple[tuple[_Term, ...], ...]

    def allows(self, version: Version) -> bool:
        """Tells whether the version is in the range.

        A prerelease is only allowed by an alternative that names one.
        """
        return any(
            all(term.allows(version) for term in terms)
            for terms in self.alternatives
            if not version.prerelease or any(term.version.prerelease for term in terms)
        )

    def spans(self, version: Version) -> bool:
        """Tells whether the version lies within the range's bounds, even if it is a prerelease."""
        return any(all(term.allows(version) for term in terms) for terms in self.alternatives)


@lru_cache(maxsize=1024)
def parse_range(text: str) -> Range:
    if len(text) > limits.PHRASE_LENGTH:
        message = f"this version range is longer than {limits.PHRASE_LENGTH:,} characters"
        raise LimitError(message, hint="write it like '>=1.31 <1.36'")
    alternatives = []
    for group in _HYPHEN.sub(r">=\1, <=\2", text).split("||"):
        terms, position, group = list[_Term](), 0, group.strip()
        while position < len(group) or not terms:
            match = _TERM.match(group, position)
            if not match:
                raise InputError(f"'{text}' is not a version range", hint="write it like '>=1.31 <1.36'")
            numbers = []
            for part in match.group(2, 3, 4):
                if not part or not part.isdigit():
                    break
                numbers.append(int(part))
            major, minor, patch = [*numbers, 0, 0, 0][:3]
            terms.append(_Term(match[1], Version((major, minor, patch), match[5] or ""), len(numbers)))
            position = match.end()
        alternatives.append(tuple(terms))
    return Range(tuple(alternatives))


@lru_cache(maxsize=4096)
def kubernetes_in_range(version: str, allowed: str) -> bool:
    """Tells whether a Kubernetes version is in the range `allowed`.

    Suffixes such as `-eks-4f2d` are ignored: they mark a distribution, not a prerelease.
    """
    parsed = parse_version(version)
    return parsed is not None and parse_range(allowed).allows(Version(parsed.numbers))


def ranked(tags: Iterable[str], *, short: bool = False) -> list[str]:
    """Returns the tags that are versions, newest first. Unless `short`, they need three parts, as in Flux."""
    versions = {tag: version for tag in tags if (short or is_exact(tag)) and (version := parse_version(tag))}
    return sorted(versions, key=lambda tag: (versions[tag].order, tag), reverse=True)


def newest(tags: Iterable[str], allowed: str = "*", *, short: bool = False) -> str | None:
    """Returns the newest tag in the range `allowed`, or None if there is none."""
    wanted = parse_range(allowed)
    return next(
        (
            tag
            for tag in ranked(tags, short=short)
            if (version := parse_version(tag)) and wanted.allows(version)
        ),
        None,
    )
