"""Run a program on some files, unless its output is in the cache."""

from __future__ import annotations

import gzip
import hashlib
import json
import os
import subprocess
import tempfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from stackgen.adapters.tools.find import find_program
from stackgen.base.errors import ExternalError, InputError
from stackgen.deep.tools.content import Content, content_of
from stackgen.deep.tools.documents import Document, Documents, dump
from stackgen.deep.tools.once import Once

INPUT = "input"
"""The folder that holds the content, below the program's working folder."""

_SECONDS = 300
_KEPT_SECONDS = 30 * 24 * 3600


class ProgramError(Exception):
    """The program refused its input. The text is its own, and may quote that input."""


class Runner:
    """A runner of helm and kustomize, safe for threads. It caches only successes on disk."""

    def __init__(self, cache: Path) -> None:
        self._cache = cache
        self._programs: Once[tuple[str, str]] = Once()
        self._outputs: Once[list[Document]] = Once()
        self.documents = Documents()

    def run(
        self, program: str, arguments: Sequence[str], content: Content, extra: Mapping[str, bytes]
    ) -> list[Document]:
        """Runs a program on the content, or takes its output from the cache, and returns the documents.

        `extra` files are written after the content, by their path from the working folder.
        """
        path, build = self._programs.get(program, lambda: _locate(program))
        described = json.dumps([build, arguments, content.digest, content_of(extra).digest])
        key = hashlib.sha256(described.encode()).hexdigest()

        def output() -> list[Document]:
            entry = self._cache / f"{program}-{key}.json.gz"
            with suppress(OSError, EOFError, ValueError, zlib.error):  # absent, or damaged
                documents = self.documents.load(gzip.decompress(entry.read_bytes()))
                with suppress(OSError):  # a cache that is read-only still serves
                    entry.touch()
                return documents
            documents = self.documents.read(_execute([path, *arguments], content, extra))
            self._store(entry, dump(documents))
            return documents

        return self._outputs.get(key, output)

    def forget_unused(self, now: float) -> None:
        """Deletes the cache entries that no run has used for 30 days."""
        for entry in self._cache.glob("*.json.gz"):
            with suppress(OSError):
                if entry.stat().st_mtime < now - _KEPT_SECONDS:
                    entry.unlink()

    def _store(self, entry: Path, output: bytes) -> None:
        """Writes a cache entry that only its owner can read, since output holds Secrets."""
        self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._cache, prefix=".", delete=False) as file:
            file.write(gzip.compress(output, 3))
        os.replace(file.name, entry)


def _locate(program: str) -> tuple[str, str]:
    """Returns a program's path, and a digest that tells its versions apart without running it."""
    path = find_program(program)
    with path.open("rb") as file:
        return str(path), hashlib.file_digest(file, "sha256").hexdigest()


def _execute(command: list[str], content: Content, extra: Mapping[str, bytes]) -> bytes:
    name = os.path.basename(command[0])
    with tempfile.TemporaryDirectory(prefix="stackgen-") as scratch:
        folder = Path(scratch).resolve()
        _write(folder / INPUT, content.files)
        _write(folder, extra)
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("HELM_", "KUSTOMIZE_"))}
        environment |= {f"HELM_{part}_HOME": str(folder / "home") for part in ("CACHE", "CONFIG", "DATA")}
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                env=environment | {"KUBECONFIG": os.devnull},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise ExternalError(f"{name} did not finish in {_SECONDS} seconds") from None
        except ValueError:
            raise InputError(f"a setting for {name} holds a NUL character", hint="remove it") from None
    if done.returncode < 0:
        raise ExternalError(f"{name} was ended by signal {-done.returncode}", hint="check for memory")
    if done.returncode:
        said = done.stderr.decode(errors="replace").replace(f"{folder}/{INPUT}/", "").replace(str(folder), "")
        said = said.partition("Error: ")[2] or said or f"{name} exited {done.returncode}"
        raise ProgramError(said.partition("\nUse --debug flag")[0].strip())
    return done.stdout


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    for path in files:
        if path.startswith("/") or ".." in path.split("/"):
            raise InputError(f"the file {path} lies outside its folder")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(files[path])
