"""`policies` in `stackgen.yaml`, ready to be applied."""

from __future__ import annotations

import posixpath
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from stackgen.base.errors import InputError, Mark, Problem, Problems, join_names, suggest
from stackgen.base.paths import parse_path
from stackgen.base.selector import Selector, parse_selector
from stackgen.base.tree import Map, dotted, locate
from stackgen.compiler.load.formats.placed import Placed, placed_map
from stackgen.compiler.load.policy.grants import Grant, Path
from stackgen.model.files import Files
from stackgen.model.fleet import TenantAccount
from stackgen.model.inputs.addon import Addon
from stackgen.model.inputs.documents import ClusterDocument, GroupDocument
from stackgen.model.inputs.fields import Input
from stackgen.model.inputs.policy import Policy
from stackgen.model.inputs.validation import validate

OWN_RULES = ("apiVersion", "kind", "name", "selector", "priority", "stacks", "vars", "labels", "addons")
"""The keys of a document that `settings` has no say in."""

_READABLE = (
    *(("cluster", key) for key in ("name", "labels", "kubernetes", "facts", "hub")),
    *(("addon", key) for key in ("name", "namespace", "stack")),
    *((name,) for name in ("stack", "has", "range", "dict")),
    ("each", "key"),
)


@dataclass(eq=False, kw_only=True)
class Rules:
    """The policy of one governed folder."""

    folder: str
    mark: Mark | None
    policy: Policy
    account: TenantAccount | None
    selector: Selector | None
    vars: list[Grant]
    labels: list[Grant]
    settings: list[Grant]
    reads: list[Grant]
    addons: dict[str, list[Grant]]
    own_addons: dict[str, list[Grant]]

    def may_touch(self, name: str, given_labels: Mapping[str, str] | None) -> bool:
        """Tells whether the tenant may change this cluster.

        `given_labels` are the provider's; None if only tenants describe the cluster.
        """
        globs = self.policy.clusters
        if self.selector and (given_labels is None or not self.selector.matches(given_labels)):
            return False
        return bool(self.selector) if globs is None else any(fnmatchcase(name, glob) for glob in globs)

    def deny(self, what: str, mark: Mark | None, hint: str = "", allowed: Iterable[str] = ()) -> Problem:
        """Returns the problem `<folder> may not <what>`, with a hint that points to the policy."""
        hint = (
            hint or f"allowed here: {join_names(list(dict.fromkeys(allowed)), 12) or 'nothing of this kind'}"
        )
        return Problem(f"{self.folder} may not {what}", mark, f"{hint} (the policy is at {self.mark})")


class Policies:
    """The rules of all governed folders, looked up by path."""

    def __init__(self, files: Files, written: dict[str, Rules], real: dict[str, Rules]) -> None:
        self._files = files
        self._written = written  # by folder
        self._real = real  # by where each folder's symlinks lead

    @classmethod
    def load(cls, config: Map, files: Files) -> Policies:
        """Reads `policies` from stackgen.yaml, and raises for a folder that has two or is a symlink."""
        found: list[Rules] = []
        problems = Problems()
        for name, written in config["policies"].items():
            with problems.catching():
                found.append(_rules(name, written or Map(), locate(config, "policies", name, key=True)))
        by_folder: dict[str, Rules] = {}
        for rules in found:
            parent, name = posixpath.split(rules.folder)
            if by_folder.setdefault(_folded(rules.folder), rules) is not rules:
                problems.error(f"{rules.folder} has two policies", rules.mark, "join them")
            if parent and _folded(files.real(rules.folder)) != _folded(f"{files.real(parent)}/{name}"):
                problems.error(f"{rules.folder} is a symlink", rules.mark, "a governed folder must be real")
        problems.raise_errors()
        return cls(files, by_folder, {_folded(files.real(rules.folder)): rules for rules in found})

    @property
    def rules(self) -> list[Rules]:
        return [*self._written.values()]

    def over(self, path: str) -> Rules | None:
        """Returns the rules of the nearest governed folder at or above the path."""
        return _nearest(self._written, path)

    def behind(self, path: str) -> Rules | None:
        """Returns the rules of the nearest governed folder at or above where the path's symlinks lead."""
        return _nearest(self._real, self._files.real(path))

    def folder_of(self, path: str) -> str | None:
        """Returns the governed folder that the path lies in or leads into, if any."""
        rules = self.over(path) or self.behind(path)
        return rules.folder if rules else None

    def check_folders(self, problems: Problems) -> None:
        """Reports the policies whose folder does not exist.

        Git keeps no empty folder, so a missing one is an error only if it looks misspelt.
        """
        for rules in (rules for rules in self._written.values() if not self._files.is_folder(rules.folder)):
            parent, name = posixpath.split(rules.folder)
            beside = self._files.names(parent) if parent and self._files.is_folder(parent) else []
            paths = {other: f"{parent}/{other}" for other in beside}
            near = suggest(
                name, (n for n, p in paths.items() if self._files.is_folder(p) and not self.over(p)), "-"
            )
            message = f"there is no folder {rules.folder}, so its policy governs nothing"
            if near != "-":
                problems.error(message, rules.mark, near)
            else:
                problems.warn(message, rules.mark, "create the folder, or remove the policy")


def _folded(path: str) -> str:
    """Normalises a path's case and Unicode form, since some file systems take the variants for one name."""
    return unicodedata.normalize("NFC", path).casefold()


def _nearest(folders: Mapping[str, Rules], path: str) -> Rules | None:
    path = _folded(path)
    while path and path not in folders:
        path = path.rpartition("/")[0]
    return folders.get(path)


def _rules(name: str, written: Map, mark: Mark | None) -> Rules:
    folder = posixpath.normpath(name)
    if folder.partition("/")[0] != "inventory" or any(char in folder for char in "*?[\\\0"):
        hint = "give one folder's path from stackgen.yaml, like inventory/tenants/blue"
        raise InputError(f"'{name}' is not a folder under inventory/", mark, hint)
    policy = validate(Policy, written)

    def grants(
        allowed: Mapping[str, list[str] | None], check: Callable[[Path], None], *key: str
    ) -> list[Grant]:
        try:
            found = [Grant(_path(text), values) for text, values in allowed.items()]
            for grant in found:
                check(grant.path)
        except InputError as error:
            raise error.at(locate(written, *key)) from None
        return found

    def by_addon(key: str, allowed: Mapping[str, Mapping[str, list[str] | None]]) -> dict[str, list[Grant]]:
        return {glob: grants(fields, _check_addon_field, key, glob) for glob, fields in allowed.items()}

    if policy.selector is not None and not policy.selector.strip():
        raise InputError(
            "the selector is empty", locate(written, "selector"), "for all, write clusters: ['*']"
        )
    variables = [Grant(("vars", *path), values) for path, values in grants(policy.vars, _any, "vars")]
    return Rules(
        folder=folder,
        mark=mark,
        policy=policy,
        account=_account(folder, written, policy),
        selector=None if policy.selector is None else parse_selector(policy.selector),
        vars=variables,
        labels=[Grant((key,), values) for key, values in policy.labels.items()],
        settings=grants(policy.settings, _check_setting, "settings"),
        reads=[
            *variables,
            *grants(dict.fromkeys(policy.reads), _check_read, "reads"),
            *map(Grant, _READABLE),
        ],
        addons=by_addon("addons", policy.addons),
        own_addons=by_addon("ownAddons", policy.own_addons),
    )


def _account(folder: str, written: Map, policy: Policy) -> TenantAccount | None:
    default = policy.default_service_account
    mark = locate(written, "defaultServiceAccount" if default else "requireServiceAccount")
    if not mark or not (default or policy.require_service_account):
        return None
    settings = placed_map({"serviceAccount": Placed(default, mark)}, mark) if default else None
    return TenantAccount(folder, mark, settings)


def _path(text: str) -> Path:
    steps = parse_path(text)
    if any(isinstance(step, int) for step in steps):
        raise InputError(f"'{text}' names an item of a list", hint="a list is set whole, so name the list")
    return tuple(map(str, steps))


def _any(path: Path) -> None:
    """Accepts every path, since vars are free-form."""


def _check_read(path: Path) -> None:
    if path[0] not in ("vars", "cluster", "addon", "stack", "each"):
        raise InputError(f"expressions see no '{path[0]}'", hint=f"write it like vars.{dotted(path)}")


def _check_addon_field(path: Path) -> None:
    if path[0] == "valuesFiles":
        raise InputError("valuesFiles follows `values`", hint="name the values that the files may hold")
    _check_key(path, _keys(Addon))
    if path[0] == "charts" and len(path) > 2:
        hint = f"allow {dotted(path[:2])}, and {dotted(path[2:])} as for the addon itself"
        raise InputError("an entry of charts may set what its addon may", hint=hint)
    if path[0] == "flux":
        _check_spelt_out(path, 4, "flux.helmRelease.spec.timeout")


def _check_setting(path: Path) -> None:
    if path[0] in OWN_RULES:
        hint = "use the policy's stacks, vars, labels, addons or maxPriority"
        raise InputError(f"'{path[0]}' is not among the settings", hint=hint)
    _check_key(path, (_keys(ClusterDocument) | _keys(GroupDocument)).difference(OWN_RULES))
    if path[:2] == ("flux", "root"):
        _check_spelt_out(path, 5, "flux.root.source.spec.interval")
    elif path[0] == "flux":
        _check_spelt_out(path, 2, "flux.version")


def _keys(model: type[Input]) -> set[str]:
    return {field.alias or name for name, field in model.model_fields.items()}


def _check_key(path: Path, known: set[str]) -> None:
    """Raises unless the path starts with a known key.

    A wildcard won't do, so that a key that stackgen gains later is closed until someone opens it.
    """
    if path[0] not in known:
        raise InputError(f"there is no key '{path[0]}' to allow", hint=suggest(path[0], known))


def _check_spelt_out(path: Path, depth: int, example: str) -> None:
    if len(path) < depth or any(char in "".join(path[:depth]) for char in "*?["):
        message = f"allowing all of {dotted(path)} would undo the rest of the policy"
        raise InputError(message, hint=f"name each field, like {example}")
