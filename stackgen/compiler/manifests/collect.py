"""Read manifest files, and keep the bytes to write for each."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, LimitError, Mark, Problems
from stackgen.base.tree import dig, locate
from stackgen.compiler.manifests.secrets import holds_plaintext, is_encrypted, is_encrypted_file
from stackgen.model.files import Files, FileTree
from stackgen.model.plan import Resource
from stackgen.yamlio.emit import check_copyable, emit_value
from stackgen.yamlio.read import Dialect, read_all
from stackgen.yamlio.text import decode

SUFFIXES = (".yaml", ".yml", ".json")


class Collector:
    """The files and findings of one kustomize build. Where `x` is missing, the template `x.j2` makes it."""

    def __init__(self, files: Files, names: Mapping[str, Any] | None = None) -> None:
        self.files = files
        self.tree: FileTree = {}
        self.plaintext: list[tuple[str, Mark | None]] = []
        self.undecrypted: list[tuple[str, Mark | None]] = []  # SOPS files where Flux doesn't look for them
        self.patterns: list[tuple[str, Mark | None]] = []  # in replacements' selectors
        self.warnings = Problems()
        self.encrypted = False
        self.templated = False
        self.complete = True  # false if kustomize may make other objects than those found
        self.remote = False  # it will fetch something
        self._exact: dict[str, bytes] = {}
        self._names = names or {}
        self._documents: dict[str, list[Any]] = {}  # bases may name one file many times
        self._resources: dict[str, list[Resource]] = {}
        self._builds = self._objects_read = 0

    def count_build(self, mark: Mark | None) -> None:
        """Counts one more kustomization, and raises past the limit."""
        self._builds += 1
        if self._builds > limits.KUSTOMIZATIONS:
            message = f"these manifests include more than {limits.KUSTOMIZATIONS:,} kustomizations"
            raise LimitError(message, mark, "look for bases that are included over and over")

    def count_objects(self, number: int, mark: Mark | None) -> None:
        """Counts more objects, and raises past the limit."""
        self._objects_read += number
        if self._objects_read > limits.OBJECTS:
            message = f"these manifests hold more than {limits.OBJECTS:,} objects"
            raise LimitError(message, mark, "split them among several addons")

    def give_up(self, unknown: str, mark: Mark | None) -> None:
        """Notes that the objects can't be worked out, and warns that the guard may miss their loss."""
        self.complete = False
        message = f"stackgen can't know {unknown}, so the guard may miss objects that leave this addon"
        self.warnings.warn(message, mark, "use a patch, or check changes with --deep")

    def exists(self, path: str) -> bool:
        """Tells whether there is such a file, or a template that makes it."""
        return self.files.is_file(path) or self.files.is_file(path + ".j2")

    def documents(self, path: str, mark: Mark | None) -> list[Any]:
        """Returns a file's YAML documents, and keeps its bytes for the output."""
        if path not in self._documents:
            self._documents[path] = self._parse(path, mark)
        return self._documents[path]

    def _parse(self, path: str, mark: Mark | None) -> list[Any]:
        source, content = self._read(path, mark)
        text = decode(content, source)
        if source != path:
            from stackgen.compiler.templating.whole_file import render_documents

            documents = render_documents(text, source, self._names, Dialect.MANIFEST)
            self.tree[path] = "---\n".join(map(emit_value, documents)).encode()
        else:
            documents = read_all(text, path)
            self.tree[path] = self._exact.get(path) or text.encode()
        if any(map(is_encrypted, documents)):
            if source != path:
                raise InputError(
                    "a SOPS file can't be a template", Mark(source), "drop the .j2 from its name"
                )
            self.encrypted, self.tree[path] = True, content
        self.note_secrets(documents)
        return documents

    def objects(self, path: str, mark: Mark | None) -> list[Resource]:
        """Returns a file's Kubernetes objects, with each `List` replaced by its items."""
        if path not in self._resources:
            documents = self.documents(path, mark)
            self._resources[path] = [found for each in documents for found in self._objects(each, path)]
        self.count_objects(len(self._resources[path]), mark)
        return list(self._resources[path])

    def data_file(self, path: str, mark: Mark | None, *, exact: bool = False) -> bytes:
        """Returns the bytes of a file that may hold anything, such as a generator's, and keeps them.

        Text becomes UTF-8 with LF, unless the bytes are data and so must be `exact`.
        """
        source, content = self._read(path, mark)
        if source != path and path.endswith(SUFFIXES):
            self.documents(path, mark)
            return self.tree[path]
        if source != path:
            from stackgen.compiler.templating.whole_file import render_text

            content = render_text(decode(content, source), source, self._names).encode()
        elif is_encrypted_file(content):
            self.encrypted = True
        elif exact or path in self._exact:
            self._exact[path] = content
        elif b"\0" not in content or content.startswith((b"\xff\xfe", b"\xfe\xff")):
            with suppress(InputError):
                content = decode(content, path).encode()
        self.tree[path] = content
        return content

    def note_secrets(self, documents: list[Any]) -> None:
        """Adds the Secrets that are not encrypted to `plaintext`."""
        for document in documents:
            if holds_plaintext(document):
                self.plaintext.append((f"'{dig(document, 'metadata', 'name')}'", locate(document, "kind")))

    def _read(self, path: str, mark: Mark | None) -> tuple[str, bytes]:
        try:
            if not self.exists(path):
                raise InputError(f"there is no {path}", hint="paths start at the file that names them")
            if not self.files.is_file(path + ".j2"):
                return path, self.files.read(path)
            if self.files.is_file(path):
                raise InputError(f"both {path} and {path}.j2 exist", hint="keep one")
            self.templated = True
            return path + ".j2", self.files.read(path + ".j2")
        except InputError as error:
            raise error.at(mark) from None

    def _objects(self, document: Any, path: str) -> list[Resource]:
        mark = locate(document) or Mark(path)
        if str(dig(document, "kind")).endswith("List") and isinstance(document.get("items"), list):
            self.note_secrets(document["items"])
            return [found for item in document["items"] for found in self._objects(item, path)]
        for field in (("apiVersion",), ("kind",), ("metadata", "name")):
            value = dig(document, *field)
            if not value or not isinstance(value, str):
                hint = (
                    "give apiVersion, kind and metadata.name as text, or move the file out of the manifests"
                )
                raise InputError(f"this is not a Kubernetes object: no {'.'.join(field)}", mark, hint)
            if value.startswith("ENC["):
                hint = "encrypt with --encrypted-regex '^(data|stringData)$'"
                raise InputError(f"{'.'.join(field)} is encrypted, so Flux can't read the object", mark, hint)
        for key in ("labels", "annotations"):
            if not isinstance(document["metadata"].get(key) or {}, dict):
                raise InputError(
                    f"{key} must be a map", locate(document, "metadata", key), "write 'key: value' lines"
                )
        check_copyable(document)
        return [Resource(document, mark)]
