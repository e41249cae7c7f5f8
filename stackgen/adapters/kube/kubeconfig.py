"""Kubeconfig files, merged as kubectl merges them.

The client's own merge reads KUBECONFIG at import, prefers the last current-context, and quotes
tokens in its errors.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stackgen.adapters.kube.failure import ReadError
from stackgen.base.errors import InputError, suggest
from stackgen.base.tree import as_text, dig, same
from stackgen.yamlio.read import Dialect, read_map
from stackgen.yamlio.text import decode

_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True)
class Context:
    name: str
    cluster: dict[str, Any]
    user: dict[str, Any]
    origin: tuple[Path, str] | None = None  # the file that holds the user, and its name there


@dataclass(frozen=True)
class _Entry:
    file: Path
    body: dict[str, Any]


def kubeconfig_paths(given: str | None) -> list[Path]:
    """List the kubeconfig files that exist. One that was asked for by name must."""
    paths = [
        Path(p).expanduser()
        for p in (given or os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
        if p
    ]
    found = [path for path in paths if path.exists()]
    if given and not found:
        raise InputError(f"there is no kubeconfig at {given}", hint="check --kubeconfig")
    return found


class Kubeconfig:
    def __init__(self, current: str, entries: dict[str, dict[str, list[_Entry]]]) -> None:
        self.current = current
        self._entries = entries

    @classmethod
    def load(cls, paths: list[Path]) -> Kubeconfig:
        """Read and merge the files at `paths`."""
        current = ""
        entries: dict[str, dict[str, list[_Entry]]] = {"cluster": {}, "user": {}, "context": {}}
        for path in paths:
            document = _read(path.read_bytes(), path)
            current = current or as_text(document.get("current-context") or "")
            for kind, known in entries.items():
                listed = document.get(f"{kind}s")
                for item in listed if isinstance(listed, list) else ():
                    body = dig(item, kind)
                    entry = _Entry(path, _with_full_paths(body if isinstance(body, dict) else {}, path))
                    known.setdefault(as_text(dig(item, "name")), []).append(entry)
        return cls(current, entries)

    def servers(self) -> dict[str, Any]:
        """Return each context's server, reading nothing of its user."""
        return {
            name: self._named("cluster", name, entries[0]).get("server")
            for name, entries in self._entries["context"].items()
        }

    def has(self, context: str) -> bool:
        return context in self._entries["context"]

    def context(self, name: str) -> Context:
        contexts = self._entries["context"]
        if name not in contexts:
            hint = suggest(name, contexts, "add it to the kubeconfig, or set `context` on the cluster")
            raise ReadError("UnknownContext", f"the kubeconfig has no context '{name}'", hint, stalled=True)
        entry = contexts[name][0]
        if not entry.body.get("user"):
            return Context(name, self._named("cluster", name, entry), {})
        user, called = self._named("user", name, entry), as_text(entry.body["user"])
        return Context(
            name, self._named("cluster", name, entry), user, (self._entries["user"][called][0].file, called)
        )

    def _named(self, kind: str, context: str, referrer: _Entry) -> dict[str, Any]:
        name = as_text(referrer.body.get(kind))
        entries = self._entries[kind].get(name)
        if not entries:
            message = f"context '{context}' names the {kind} '{name}', which the kubeconfig lacks"
            raise ReadError("BadKubeconfig", message, "add it", stalled=True)
        own = next((entry for entry in entries if entry.file == referrer.file), entries[0])
        if not same(own.body, entries[0].body):
            message = f"{entries[0].file} and {own.file} both define the {kind} '{name}', differently"
            raise ReadError(
                "BadKubeconfig",
                message,
                "rename one, or credentials may go to the wrong cluster",
                stalled=True,
            )
        return own.body


def user_in(content: bytes, path: Path, name: str) -> Any:
    """Return a user as one file has it, with the places of its fields."""
    users = _read(content, path).get("users") or ()
    return next((dig(entry, "user") for entry in users if as_text(dig(entry, "name")) == name), None)


def _read(content: bytes, path: Path) -> Any:
    name = str(path.absolute())
    try:
        return read_map(decode(content, name), name, Dialect.MANIFEST)
    except InputError as error:  # its message may quote a token
        raise InputError("this kubeconfig is not valid YAML", error.problems[0].mark, "correct it") from None


def _with_full_paths(body: dict[str, Any], file: Path) -> dict[str, Any]:
    """Return an entry with its paths made absolute, and without its empty fields, which set nothing."""
    folder, body = file.absolute().parent, {key: x for key, x in body.items() if x not in (None, "")}
    full = {key: str(folder / as_text(body[key])) for key in _PATHS if body.get(key)}
    result = {**body, **full}
    if "/" in (command := str(dig(body, "exec", "command"))):
        result["exec"] = {**body["exec"], "command": str(folder / command)}
    return result
