"""A tenant names only files in its own folder, and nobody else names those."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from stackgen.base.errors import InputError, Mark, Problem, Problems
from stackgen.base.patterns import fits
from stackgen.base.tree import Append, Map, Template, as_text, dig, locate
from stackgen.compiler.load.policy.rules import Policies, Rules
from stackgen.compiler.manifests import kustomize
from stackgen.compiler.manifests.charts import read_chart
from stackgen.compiler.manifests.collect import Collector
from stackgen.compiler.templating.delimiters import Expression, split
from stackgen.model.files import Files, beside, files_below
from stackgen.model.stack_release import as_written
from stackgen.yamlio.values import read_values


class NamedFile(NamedTuple):
    key: str
    path: str | Template  # a Template may also stand for the entry or the list around a path
    mark: Mark | None


def named_files(addon: Any, trusted: bool = True) -> Iterator[NamedFile]:
    """Yields the local files and folders that an addon's settings name.

    Unless `trusted`, a remote chart's `path` counts too: a tenant's second layer could drop the chart's
    `url`, which makes its `path` a local one.
    """
    if not isinstance(addon, Map):
        return
    if not (trusted and (dig(addon, "chart", "url") or dig(addon, "chart", "sourceRef"))):
        yield from _entry("chart", addon.get("chart"), locate(addon, "chart"))
    for key in ("valuesFiles", "manifests", "patches"):
        listed = addon.get(key)
        listed = listed.items if isinstance(listed, Append) else listed
        for index, entry in enumerate(listed if isinstance(listed, list) else [listed]):
            yield from _entry(key, entry, locate(addon, key, index))
    for entry in charts.values() if isinstance(charts := addon.get("charts"), Map) else ():
        yield from named_files(entry, trusted)


def _entry(key: str, entry: Any, mark: Mark | None) -> Iterator[NamedFile]:
    if isinstance(entry, Map):
        if key == "manifests" and isinstance(entry.get("url"), str):  # its path is one in the download
            return
        entry, mark = entry.get("path"), locate(entry, "path")
    if isinstance(entry, Template):
        yield NamedFile(key, entry, mark)
    elif isinstance(entry, str | int | float) and not (key == "manifests" and _is_url(as_text(entry))):
        yield NamedFile(key, as_text(entry), mark)


def _is_url(text: str) -> bool:
    return bool(re.match(r"\w+://", text))


class CheckedFiles:
    """Files that are read only if `check` has no objection."""

    def __init__(self, files: Files, check: Callable[[str], None]) -> None:
        self._files = files
        self._check = check

    def is_file(self, path: str) -> bool:
        return self._files.is_file(path)

    def is_folder(self, path: str) -> bool:
        return self._files.is_folder(path)

    def names(self, folder: str) -> list[str]:
        return self._files.names(folder)

    def absolute(self, path: str) -> str:
        return self._files.absolute(path)

    def real(self, path: str) -> str:
        return self._files.real(path)

    def read(self, path: str) -> bytes:
        self._check(path)
        return self._files.read(path)


class FileAccess:
    """The check that tenants name only their own files, and the record of the files that passed."""

    def __init__(self, policies: Policies, files: Files) -> None:
        self._policies = policies
        self._files = files
        self._allowed: set[str] = set()
        self._followed: set[tuple[str, str, str]] = set()

    def values(self, named: NamedFile, rules: Rules) -> list[Map]:
        """Reads a values file that a tenant names, and raises if it is outside the tenant's folder."""
        files = CheckedFiles(self._files, lambda path: self._check_inside(path, rules))
        return read_values(files, self._literal(named, rules), named.mark)

    def follow(self, named: NamedFile, rules: Rules) -> None:
        """Reads a tenant's chart, manifests or patch as a render would, kustomizations and all.

        It raises at the first file that is outside the tenant's folder.
        """

        def allow(path: str) -> None:
            self._check_inside(path, rules)
            self._allowed.add(path)

        path = self._literal(named, rules)
        if (rules.folder, named.key, path) in self._followed:
            return
        collector = Collector(CheckedFiles(self._files, allow))
        if named.key == "chart":
            for inner in files_below(self._files, path, hidden=True) if self._files.is_folder(path) else ():
                allow(inner)
            if self._files.is_file(f"{path}/Chart.yaml"):
                read_chart(collector.files, path)  # and the dependencies beside it
        else:
            folder, _, name = path.rpartition("/")
            for unit in kustomize.units(collector, folder if name in kustomize.NAMES else path):
                if self._files.is_folder(unit):
                    kustomize.build(collector, unit, named.mark, [])
                else:
                    collector.data_file(unit, named.mark)
        self._followed.add((rules.folder, named.key, path))

    def for_rendering(self) -> Files:
        """Returns files that refuse to read a tenant's file unless it has passed `follow`.

        This closes the ways that loading can't see: the provider's kustomizations and computed paths.
        """

        def check(path: str) -> None:
            if path not in self._allowed and (
                rules := self._policies.over(path) or self._policies.behind(path)
            ):
                raise InputError.of([_tenant_file_problem(path, rules, None)])

        return CheckedFiles(self._files, check)

    def check_provider(self, document: Map) -> Problems:
        """Returns a problem for each tenant's file that one of the provider's documents names.

        What a tenant writes would reach clusters unchecked, if the provider's layers included it.
        """
        problems = Problems()
        addons = document.get("addons")
        for addon in addons.values() if isinstance(addons, Map) else ():
            for named in named_files(addon):
                with suppress(InputError):  # a bad path is reported where it is used
                    for path in self._existing(named):
                        if rules := self._policies.over(path) or self._policies.behind(path):
                            problems.append(_tenant_file_problem(path, rules, named.mark))
                            break
        return problems

    def _existing(self, named: NamedFile) -> list[str]:
        """Returns the paths that a named file may stand for, if each expression gives at most one name."""
        if isinstance(named.path, str):
            return [beside(named.mark, named.path)]
        parts = split(named.path.text)
        if len(parts) == 1:
            return []
        pattern = "".join("\1" if isinstance(part, Expression) else part for part in parts)
        found = [""]
        for step in as_written(beside(named.mark, pattern)).split("/"):
            if "\1" in step:
                pieces = step.split("\1")
                folders = (folder for folder in found if self._files.is_folder(folder or "."))
                found = [
                    posixpath.join(f, n)
                    for f in folders
                    for n in self._files.names(f or ".")
                    if fits(n, pieces)
                ]
            else:
                found = [posixpath.join(folder, step) for folder in found]
            found = [path for path in found if "/.git/" not in f"/{path}/"]
        return [path for path in found if self._files.is_file(path) or self._files.is_folder(path)]

    def _literal(self, named: NamedFile, rules: Rules) -> str:
        if isinstance(named.path, Template):
            hint = "write the path out; `when` can choose among manifests"
            raise InputError.of([rules.deny(f"use an expression for {named.key}", named.mark, hint)])
        path = beside(named.mark, named.path)
        self._check_inside(path, rules)
        return path

    def _check_inside(self, path: str, rules: Rules) -> None:
        if self._policies.over(path) is not rules:
            denied = rules.deny(f"name {path}", None, "copy what it needs into the folder")
        elif self._policies.behind(path) is not rules:
            denied = rules.deny(f"follow the symlink {path} out", None, "replace the link with a copy")
        elif path.endswith(".j2"):
            denied = rules.deny(f"use the template {path}", None, "write a plain file")
        else:
            return
        raise InputError.of([denied])


def _tenant_file_problem(path: str, rules: Rules, mark: Mark | None) -> Problem:
    hint = f"let a Cluster or Group in {rules.folder} name it, so that its policy ({rules.mark}) applies"
    return Problem(f"{path} is a tenant's file, which only its own folder may name", mark, hint)
