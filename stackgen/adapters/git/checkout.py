"""A git checkout."""

from __future__ import annotations

import os
import re
import signal
import tempfile
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple

from stackgen.adapters.git.leftovers import GitKilledError, traced_input
from stackgen.base.errors import ExternalError

_LOCK_INDEX = ("update-index", "read-tree", "checkout-index")
_LOCK_REFERENCES = ("commit", "update-ref", "fetch", "push")

FOR_HOOKS: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("FOR_HOOKS", default=())
"""These environment variables are given to git, and so to its hooks."""


class Result(NamedTuple):
    status: int
    output: bytes
    errors: str


def find_checkout(path: Path) -> Checkout | None:
    """Returns the checkout that holds `path`, which need not exist yet."""
    path = path.resolve()
    top = next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)
    return Checkout(top) if top else None


class Checkout:
    def __init__(self, top: Path, timeout: float | None = None) -> None:
        self.top = top
        self._timeout = timeout

    @cached_property
    def _git(self) -> Any:
        try:
            import git
        except ImportError:  # GitPython runs git as it is imported
            raise _not_installed() from None
        return git.Git(self.top)

    @cached_property
    def git_folder(self) -> Path:
        """Found without git, which a plain render doesn't need."""
        entry = self.top / ".git"
        if entry.is_file():
            return (self.top / os.fsdecode(entry.read_bytes()).removeprefix("gitdir:").strip()).resolve()
        return entry.resolve()

    @contextmanager
    def _input(self, command: str, content: bytes, env: dict[str, str]) -> Iterator[IO[bytes]]:
        uses_index = command in _LOCK_INDEX and "GIT_INDEX_FILE" not in env
        if (uses_index or command in _LOCK_REFERENCES) and self.git_folder.is_dir():
            with traced_input(self.git_folder, content, uses_index=uses_index) as source:
                yield source
        else:
            with tempfile.TemporaryFile() as source:
                source.write(content)
                source.seek(0)
                yield source

    def attempt(self, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> Result:
        runner = self._git
        from git import GitCommandNotFound

        command, env = (
            _command(arguments),
            {"GIT_OPTIONAL_LOCKS": "0", **dict(FOR_HOOKS.get()), **(env or {})},
        )
        with self._input(command, stdin, env) as source:
            try:
                status, output, errors = runner.execute(
                    ["git", *arguments],
                    istream=source,
                    kill_after_timeout=self._timeout,
                    env=env,
                    with_extended_output=True,
                    with_exceptions=False,
                    stdout_as_string=False,
                    strip_newline_in_stdout=False,
                )
            except GitCommandNotFound:
                raise _not_installed() from None
            if status < 0 and not self._timeout:  # not to be taken for git's answer
                raise GitKilledError(
                    f"git {command} was killed: {signal.strsignal(-status)}",
                    hint="check for memory and disk space, then run the command again",
                )
        return Result(status, output, errors)

    def run(
        self, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None, hint: str = ""
    ) -> bytes:
        result = self.attempt(*arguments, stdin=stdin, env=env)
        if result.status:
            raise failure(arguments, result, hint)
        return result.output

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self.run(*arguments)).strip()

    def fields(self, *arguments: str) -> list[str]:
        """Returns the output of a command run with `-z`."""
        return os.fsdecode(self.run(*arguments)).split("\0")[:-1]

    def relative(self, path: Path) -> str:
        """`path` as a prefix for paths in git: `a/b/`, or nothing for the top."""
        return "".join(f"{part}/" for part in path.resolve().relative_to(self.top).parts)

    def commit_id(self, revision: str = "HEAD") -> str | None:
        arguments = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        result = self.attempt(*arguments)
        if result.status > 1:
            raise failure(arguments, result)
        return result.output.decode().strip() or None

    def origin_url(self) -> str | None:
        """Returns origin's URL in a form that Flux takes, and without credentials."""
        url = self.attempt("remote", "get-url", "origin").output.decode(errors="replace").strip()
        url = re.sub(r"^([\w.-]+@[\w.-]+):(?!//)/?", r"ssh://\1/", url)
        url = re.sub(r"^(https?://).*@|^(ssh://[^:@/]*):.*(?=@)", lambda m: m[1] or m[2], url)
        return url.partition("?")[0] if url.startswith(("http://", "https://", "ssh://")) else None

    def git_path(self, name: str) -> Path:
        return self.top / self.text("rev-parse", "--git-path", name)

    def read_blobs(self, names: Iterable[str]) -> dict[str, bytes]:
        """Reads the files among `names` (`REV:path`, or an id) that exist, with one process."""
        return self.read_objects(names, (b"blob",))

    def read_objects(self, names: Iterable[str], kinds: Container[bytes]) -> dict[str, bytes]:
        """Reads the objects among `names` that exist and are of these kinds, with one process."""
        if not (names := list(names)):
            return {}
        asked = os.fsencode("".join(f"{name}\n" for name in names))
        output, found, position = self.run("cat-file", "--batch", "--buffer", stdin=asked), {}, 0
        for name in names:
            end = output.index(b"\n", position)
            header, position = output[position:end].split(), end + 1
            if header[-1].isdigit():
                size = int(header[-1])
                if header[1] in kinds:
                    found[name] = output[position : position + size]
                position += size + 1
        return found

    def read_object(self, name: str) -> bytes | None:
        """Reads an object through a process that stays until `close`. It is not for several threads."""
        try:
            return bytes(self._git.get_object_data(os.fsencode(name))[3])
        except ValueError:
            return None

    def close(self) -> None:
        self._git.clear_cache()

    @cached_property
    def identity(self) -> dict[str, str]:
        """CI machines often have no name and email, and git won't commit without them."""
        missing = [
            role for role in ("AUTHOR", "COMMITTER") if self.attempt("var", f"GIT_{role}_IDENT").status
        ]
        fallback = {"NAME": "stackgen", "EMAIL": "stackgen@localhost"}
        return {f"GIT_{role}_{key}": value for role in missing for key, value in fallback.items()}


def _not_installed() -> ExternalError:
    return ExternalError("git is not installed", hint="install git, and put it on PATH")


def literal(prefix: str) -> str:
    return f":(literal){prefix}" if prefix else "."


def _command(arguments: tuple[str, ...]) -> str:
    return next(word for word in arguments if not word.startswith("-") and "=" not in word)


def failure(arguments: tuple[str, ...], result: Result, hint: str = "") -> ExternalError:
    said = [line.rstrip() for line in (result.errors or os.fsdecode(result.output)).splitlines()]
    said = [line for line in said if line and not line.startswith("hint:")]
    return ExternalError("\n  ".join([f"git {_command(arguments)} failed", *said[-12:]]), hint=hint)
