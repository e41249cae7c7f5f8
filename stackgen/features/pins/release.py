"""Freeze a stack's working copy."""

from __future__ import annotations

import posixpath
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import InputError, Problems, join_names, suggest
from stackgen.compiler.load.outside import outside_paths
from stackgen.compiler.load.stacks import release_files
from stackgen.compiler.pipeline import Compiler
from stackgen.features.pins.lock import stack_requests
from stackgen.model.digest import checksum_of
from stackgen.model.fleet import Stack
from stackgen.model.lock import LOCK_FILE, Lock
from stackgen.model.selection import Selection
from stackgen.model.stack_release import RECORD_FILE, Record, as_frozen, check_release_name
from stackgen.output.transaction import changing_inputs
from stackgen.yamlio.documents import dump_lock, dump_state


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
        Problems(x for each in stack.lineage for x in each.layer.problems).raise_errors()
        tree = release_files(compiler.files, f"stacks/{name}")
        outside = sorted(set(outside_paths(compiler.files, stack, tree)))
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
        requests += [r for r in asked if r.mark and stack.holds(r.mark.file)]
    if loose := sorted({request.addon for request in requests if request.key not in fleet.lock.pins}):
        reporter.note(f"Not in stackgen.lock, so frozen by version or tag alone: {join_names(loose, 10)}.")
    return Lock(pins={r.key: fleet.lock.pins[r.key] for r in requests if r.key in fleet.lock.pins})
