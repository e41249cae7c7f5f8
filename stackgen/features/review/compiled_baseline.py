"""Output that exists only in memory, as a baseline."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, partial

from stackgen.base.errors import InputError
from stackgen.compiler.pipeline import Compiler
from stackgen.model.files import FileTree
from stackgen.model.layout import STATE_FILE
from stackgen.output.baseline import Baseline
from stackgen.output.change import new_output
from stackgen.output.folder import Folder
from stackgen.output.state.history import History


class CompiledBaseline(Baseline):
    """What a fleet renders to. A cluster is compiled when it is read, and kept only for its batch."""

    def __init__(self, compiler: Compiler, others: Baseline) -> None:
        """`others` has the folders of the clusters that are retired or not selected."""
        super().__init__(others.output, History(None, ""), root=None, commits=False)
        self._compiler = compiler
        self._others = others
        self._kept: dict[str, Folder] = {}

    @cached_property
    def _clusters(self) -> dict[str, str]:
        return {cluster.folder: name for name, cluster in self._compiler.fleet.clusters.items()}

    def folders(self) -> list[str]:
        others = self._others.folders()
        return sorted({*self._clusters, *others}.difference(self._compiler.left_behind(others)))

    def folder(self, path: str) -> Folder:
        if path not in self._clusters:
            return self._others.folder(path)
        return self._kept.get(path) or _CompiledFolder(partial(self._compile, self._clusters[path]))

    def prefetch(self, wanted: Mapping[str, FileTree]) -> None:
        self._kept = {path: self.folder(path) for path in wanted}

    def _compile(self, name: str) -> FileTree:
        new, problems = new_output(self._compiler, name)
        if not new:
            raise InputError.of(problems)
        return new.files


class _CompiledFolder(Folder):
    def __init__(self, compile_files: Callable[[], FileTree]) -> None:
        self._compile = compile_files

    @cached_property
    def _files(self) -> FileTree:
        return self._compile()

    def read(self, path: str) -> bytes | None:
        return self._files.get(path)

    def has(self, path: str) -> bool:
        return path == STATE_FILE or path in self._files

    def scan(self) -> tuple[set[str], set[str]]:
        return self._files.keys() - {STATE_FILE}, set()
