"""Freeze a stack's working copy."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import InputError, Problems, join_names, suggest
from stackgen.base.tree import walk
from stackgen.compiler.load.attachments import named_paths
from stackgen.compiler.load.stacks import release_files
from stackgen.compiler.manifests.kustomize import NAMES
from stackgen.compiler.pipeline import Compiler
from stackgen.features.pins.lock import stack_requests
from stackgen.model.digest import checksum_of
from stackgen.model.files import Files, FileTree
from stackgen.model.fleet import Stack
from stackgen.model.lock import LOCK_FILE, Lock
from stackgen.model.selection import Selection
from stackgen.model.stack_release import RECORD_FILE, Record, as_frozen, check_release_name
from stackgen.output.transaction import changing_inputs
from stackgen.yamlio.documents import dump_lock, dump_state
from stackgen.yamlio.read import read_all
from stackgen.yamlio.text import decode


def release(root: Path, name: str, version: str, reporter: Reporter) -> tuple[str, bool]:
    """Freezes a stack as a release, and returns the release's folder and whether it is new.

    Releasing the same content again is no error.
    """
    check_release_name(version)
    with changing_inputs(root, reporter.note) as writes:
        compiler = Compiler.load(DiskFiles(root), Selection())
        fleet, folder = compiler.fleet, f"releases/{name}/{version}"
        if name not in fleet.stacks:
            raise InputError(f"there is no stack '{name}'", hint=suggest(name, fleet.stacks))
        stack = fleet.stacks[name]
        Problems(stack.layer.problems).raise_errors()
        tree = release_files(compiler.files, f"stacks/{name}")
        outside = sorted(set(_outside(compiler.files, stack, tree)))
        for path in outside:
            inner = (
                release_files(compiler.files, path)
                if compiler.files.is_folder(path)
                else {"": compiler.files.read(path)}
            )
            base = as_frozen(path, folder).removeprefix(f"{folder}/")
            tree |= {posixpath.normpath(f"{base}/{key}"): content for key, content in inner.items()}
        tree[LOCK_FILE] = dump_lock(_pins(compiler, stack, reporter))
        record = Record.model_validate(
            {"stack": name, "version": version, "checksum": checksum_of(tree), "outside": outside}
        )
        tree[RECORD_FILE] = dump_state(record)
        existing = release_files(compiler.files, folder) if compiler.files.is_folder(folder) else {}
        if existing and checksum_of(existing) != checksum_of(tree):
            raise InputError(
                f"release {version} of '{name}' exists, and a release never changes",
                hint="choose a new version",
            )
        if not existing:
            writes.folders[folder] = tree
        return folder, not existing


def _pins(compiler: Compiler, stack: Stack, reporter: Reporter) -> Lock:
    """Returns the lock that a release carries.

    It has the pins that the stack needs alone, and those that its expressions give on the clusters that run
    it.
    """
    fleet, problems = compiler.fleet, Problems()
    requests = stack_requests(compiler, stack, reporter)
    for request in requests:
        if request.needs_pin and request.key not in fleet.lock.pins:
            problems.error(
                f"{request.reference} is not in stackgen.lock",
                request.mark,
                "run `stackgen lock`",
                request.addon,
            )
    problems.raise_errors()
    for cluster in fleet.clusters.values():
        asked, _ = compiler.resolver.requests.of_cluster(cluster, Problems())
        requests += [r for r in asked if r.mark and r.mark.file.startswith(f"stacks/{stack.name}/")]
    if loose := sorted({request.addon for request in requests if request.key not in fleet.lock.pins}):
        reporter.note(f"Not in stackgen.lock, so frozen by version or tag alone: {join_names(loose, 10)}.")
    return Lock(pins={r.key: fleet.lock.pins[r.key] for r in requests if r.key in fleet.lock.pins})


def _outside(files: Files, stack: Stack, tree: FileTree) -> Iterator[str]:
    """Yields the paths that a stack names elsewhere in the repository, for the release to copy.

    A path with an expression is left out, and so stays live.
    """
    own = f"stacks/{stack.name}"
    pending = [path for path in named_paths(stack.document) if "\0" not in path]
    pending += [path for name, content in tree.items() for path in _referred_to(f"{own}/{name}", content)]
    seen = set()
    while pending:
        path = pending.pop()
        if (
            path in seen
            or path == own
            or path.startswith((f"{own}/", "inventory/"))
            or own.startswith(f"{path}/")
            or path == "."
        ):
            continue
        seen.add(path)
        for candidate in (path, f"{path}.j2"):
            if files.is_file(candidate):
                yield candidate
                pending += [posixpath.dirname(path)] if posixpath.basename(path) in NAMES else []
        if files.is_folder(path):
            yield path
            pending += [
                p
                for name, content in release_files(files, path).items()
                for p in _referred_to(f"{path}/{name}", content)
            ]


def _referred_to(path: str, content: bytes) -> Iterator[str]:
    if posixpath.basename(path).removesuffix(".j2") not in (*NAMES, "Chart.yaml", "requirements.yaml"):
        return
    with suppress(InputError):
        for _, node in walk(read_all(decode(content, path), path)):
            if (
                isinstance(node, str)
                and "\n" not in node
                and "${{" not in node
                and (target := node.split("=")[-1].removeprefix("file://").removeprefix("./")).startswith(
                    ".."
                )
            ):
                yield posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
