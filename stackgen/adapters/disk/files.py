"""The repository on disk."""

from __future__ import annotations

import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from stackgen.base import limits
from stackgen.base.errors import ExternalError, InputError, LimitError, over_size

FLEET_FILES = ("stackgen.yaml", "stackgen.yml", "stackgen.json")


def find_fleet(start: Path) -> Path:
    """Returns the nearest folder at or above `start` that holds `stackgen.yaml`."""
    for folder in (start, *start.parents):
        if any((folder / name).is_file() for name in FLEET_FILES):
            return folder
    raise InputError(
        f"no stackgen.yaml in {start} or above it",
        hint="run `stackgen init`, or point to a fleet with -C DIR",
    )


def read_limited(file: Path, most: int, hint: str) -> bytes:
    """Reads a file or a pipe that is no input of the fleet, and refuses one of more than `most` bytes."""
    try:
        with file.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size <= most and len(content := stream.read(most + 1)) <= most:
                return content
    except OSError as error:
        raise ExternalError(f"can't read {file}: {error.strerror}") from None
    raise over_size(str(file), most, hint)


class DiskFiles:
    """Files by their path from `root`. Nothing outside the enclosing git repository can be read."""

    def __init__(self, root: Path) -> None:
        self._given_root = root
        self.opened: set[str] = set()
        self._real: dict[str, str] = {}
        self._listed_as: defaultdict[str, set[str]] = defaultdict(set)

    @cached_property
    def root(self) -> Path:
        return self._given_root.resolve()

    @cached_property
    def top(self) -> Path:
        """Returns the top of the enclosing git repository, or `root` if there is none."""
        checkouts = (folder for folder in (self.root, *self.root.parents) if (folder / ".git").exists())
        return next(checkouts, self.root)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(self._resolve(path))

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(self._resolve(path))

    def names(self, folder: str) -> list[str]:
        real = self._resolve(folder)
        above = Path(folder).parents
        if len(above) > limits.NESTING:
            raise LimitError(
                f"folders are nested more than {limits.NESTING} levels deep", hint="flatten them"
            )
        self._listed_as[real].add(folder)
        if len(self._listed_as[real]) > limits.FOLDER_LINKS:
            message = f"symlinks lead to '{self.real(folder)}' by more than {limits.FOLDER_LINKS:,} paths"
            raise LimitError(message, hint="look for linked folders that hold links to folders")
        if any(self._resolve(str(parent)) == real for parent in above):
            raise InputError(f"'{folder}' is a symlink to a folder that holds it", hint="remove the link")
        try:
            return sorted(unicodedata.normalize("NFC", name) for name in os.listdir(real))
        except OSError as error:
            raise ExternalError(f"can't list {folder}: {error.strerror}") from None

    def read(self, path: str) -> bytes:
        real = self._resolve(path)
        self.opened.add(path)
        if not os.path.isfile(real):
            raise InputError(f"'{path}' is not a file", hint="paths start at the file that names them")
        try:
            if os.path.getsize(real) > limits.FILE_BYTES:
                raise InputError(f"'{path}' is over {limits.FILE_BYTES >> 20} MiB", hint="split the file")
            with open(real, "rb", buffering=0) as file:
                return file.readall()
        except OSError as error:
            raise ExternalError(f"can't read {path}: {error.strerror}") from None

    def absolute(self, path: str) -> str:
        self._resolve(path)
        return os.path.relpath(self.root / path, self.top)

    def real(self, path: str) -> str:
        real, root = self._resolve(path), f"{self.root}/"
        return real.removeprefix(root) if real.startswith(root) else os.path.relpath(real, root)

    def _resolve(self, path: str) -> str:
        if len(path) > limits.PATH_LENGTH:
            raise LimitError(f"this path is longer than {limits.PATH_LENGTH:,} characters", hint="shorten it")
        folder, _, name = path.rpartition("/")
        if path not in self._real and folder in self._real and name.isascii() and not name.startswith("."):
            plain = f"{self._real[folder]}/{name}"  # the common case, which is worth keeping quick
            if not os.path.islink(plain):
                self._real[path] = plain
        if path not in self._real:
            forms = [self.root / path, *(self.root / unicodedata.normalize(f, path) for f in ("NFC", "NFD"))]
            real = Path(os.path.realpath(next(filter(os.path.lexists, forms), forms[0])))
            if not real.is_relative_to(self.top) or ".git" in real.relative_to(self.top).parts:
                linked = Path(os.path.normpath(forms[0])) != real
                how = "is a symlink that leaves" if linked else "is outside"
                raise InputError(
                    f"'{path}' {how} the repository's files",
                    hint="copy the file into the repository",
                )
            self._real[path] = str(real)
        return self._real[path]
