"""Trivy's and Grype's JSON reports, held against the images that clusters run."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from stackgen.base.errors import InputError, Mark, count, join_names
from stackgen.base.tree import dig
from stackgen.deep.content.contents import maps, texts
from stackgen.deep.content.images import Reference, parse_reference

LEVELS = ("unknown", "negligible", "low", "medium", "high", "critical")
_HINT = "write one with `trivy image --format json` or `grype -o json`"
_SPACE = re.compile(r"\s*")
_GRYPE_SCHEME = re.compile(r"^(?:registry|docker|podman|containerd):(?!\d+/)(?=.*[:/@])")


class Vulnerability(NamedTuple):
    level: int  # in LEVELS
    id: str
    package: str
    fixed_in: str


class Scan(NamedTuple):
    """A scanner's report on one image."""

    name: str
    references: list[Reference]
    found: list[Vulnerability]
    mark: Mark

    def is_of(self, image: Reference) -> bool:
        digests = [each for each in self.references if each.digest]
        return any(map(image.same_image, digests if image.digest and digests else self.references))


def read_scans(text: str, file: str) -> list[Scan]:
    """Parses a file of Trivy or Grype reports. It may hold several, in a list or one after another."""
    scans, position = list[Scan](), 0
    while (space := _SPACE.match(text, position)) and (start := space.end()) < len(text):
        mark = Mark(file, text.count("\n", 0, start) + 1)
        try:
            data, position = json.JSONDecoder().raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"invalid JSON: {error.msg}", Mark(file, error.lineno, error.colno), _HINT
            ) from None
        except (ValueError, RecursionError):
            raise InputError("this JSON is too deep or too large to read", mark, _HINT) from None
        scans += [
            scan for each in (data if isinstance(data, list) else [data]) for scan in _scans(each, mark)
        ]
    if not scans:
        raise InputError("this file holds no report", Mark(file), _HINT)
    return scans


def _scans(data: Any, mark: Mark) -> Iterator[Scan]:
    if dig(data, "SchemaVersion") == 2 and data.get("ArtifactName"):
        _require_image(data.get("ArtifactType"), "container_image", mark)
        known = (texts(dig(data, "Metadata", key)) for key in ("RepoTags", "RepoDigests"))
        listed = [
            _vulnerability(
                each.get("Severity"),
                each.get("VulnerabilityID"),
                each.get("PkgName"),
                each.get("FixedVersion"),
            )
            for result in _entries(data, "Results", mark)
            for each in _entries(result, "Vulnerabilities", mark)
        ]
        yield _scan(str(data["ArtifactName"]), [name for names in known for name in names], listed, mark)
    elif isinstance(dig(data, "source"), dict) and "matches" in data:
        _require_image(data["source"].get("type"), "image", mark)
        target = data["source"].get("target")
        listed = [
            _vulnerability(
                dig(each, "vulnerability", "severity"),
                dig(each, "vulnerability", "id"),
                dig(each, "artifact", "name"),
                ", ".join(texts(dig(each, "vulnerability", "fix", "versions"))),
            )
            for each in _entries(data, "matches", mark)
        ]
        name = _GRYPE_SCHEME.sub("", str(dig(target, "userInput")))
        yield _scan(name, texts(dig(target, "tags")) + texts(dig(target, "repoDigests")), listed, mark)
    else:
        raise InputError("this is not a Trivy or Grype report of an image", mark, _HINT)


def _require_image(kind: object, wanted: str, mark: Mark) -> None:
    if kind not in (wanted, None):
        raise InputError(f"this is the report of a {kind}, not of an image", mark, _HINT)


def _entries(data: Any, key: str, mark: Mark) -> list[Any]:
    """Returns the list of objects at `key`, or raises: a damaged report must not pass for a clean one."""
    listed = data.get(key) or []
    if maps(listed) != listed:
        raise InputError(f"{key} must be a list of objects", mark, _HINT)
    return maps(listed)


def _vulnerability(severity: object, name: object, package: object, fixed: object) -> Vulnerability:
    level = str(severity).lower()
    return Vulnerability(
        LEVELS.index(level) if level in LEVELS else 0, str(name), str(package), str(fixed or "")
    )


def _scan(name: str, aliases: list[str], found: list[Vulnerability], mark: Mark) -> Scan:
    return Scan(name, [parse_reference(each) for each in (name, *aliases)], found, mark)


def objection(image: str, scans: Sequence[Scan], level: str) -> str | None:
    """Describes an image's findings at or above `level`, worst first, or returns None if it has none."""
    found = {each for scan in scans for each in scan.found if each.level >= LEVELS.index(level)}
    listed = [
        f"{each.id} ({LEVELS[each.level]}, {each.package}{each.fixed_in and ', fixed in '}{each.fixed_in})"
        for each in sorted(found, key=lambda each: (-each.level, each))
    ]
    return (
        f"{image} has {count(len(listed), 'finding')} at {level} or above: {join_names(listed, 5)}"
        if listed
        else None
    )
