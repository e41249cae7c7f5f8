"""Delete the releases and vendored content that nothing needs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.base.tree import as_text
from stackgen.compiler.load.stacks import folders_in
from stackgen.compiler.pipeline import Compiler
from stackgen.features.rollout.subscribers import Subscribers
from stackgen.model.fleet import Fleet
from stackgen.model.selection import Selection
from stackgen.output.transaction import changing_inputs

_OURS = re.compile(r"[a-z0-9-]+-[0-9a-f]{12}")


def collect_garbage(root: Path, keep: int, dry_run: bool, reporter: Reporter) -> list[str]:
    """Deletes the releases and vendored content that nothing needs, and returns their folders.

    If any input is broken, nothing is deleted, since that input might need them.
    """
    with changing_inputs(root, reporter.note) as writes:
        compiler = Compiler.load(DiskFiles(root), Selection())
        compiler.problems.raise_errors()
        fleet = compiler.fleet
        needed = set(_needed(fleet, keep))
        subscribers = Subscribers.find(compiler, root / fleet.output)
        subscribers.errors.raise_errors()
        for each in subscribers.select(None, None):
            needed |= {(each.stack, member.release) for member in each.channel.clusters.values()}
        releases = [stack for versions in fleet.releases.values() for stack in versions.values()]
        kept = [x for x in fleet.all_stacks if not x.version or (x.name, x.version) in needed]
        needed |= {(base.name, base.version) for stack in kept for base in stack.bases}
        locks = [fleet.lock, *(stack.lock for stack in releases if (stack.name, stack.version) in needed)]
        vendored = {pin.vendor for lock in locks for pin in lock.pins.values()}
        doomed = [f"releases/{s.name}/{s.version}" for s in releases if (s.name, s.version) not in needed]
        doomed += [
            f"vendor/{n}"
            for n in folders_in(fleet.files, "vendor")
            if _OURS.fullmatch(n) and f"vendor/{n}" not in vendored
        ]
        writes.deleted_folders += () if dry_run else doomed
        return doomed


def _needed(fleet: Fleet, keep: int) -> Iterator[tuple[str, str | None]]:
    for name, versions in fleet.releases.items():
        yield from ((name, version) for version in list(versions)[-keep:])
    for layer in (
        *fleet.shared_layers,
        *(c.layer for c in (*fleet.clusters.values(), *fleet.retired.values())),
    ):
        entries = layer.stacks.items() if isinstance(layer.stacks, dict) else ()
        yield from ((name, getattr(entry, "version", None)) for name, entry in entries)
    for hub in fleet.hubs.values():
        for name, prepared in (hub.cluster.document.get("prepare") or {}).items():
            yield from ((name, as_text(version)) for version in prepared)
    for name, state in fleet.states.items():
        for channel in state.channels.values():
            yield from (
                (name, version)
                for version in (
                    channel.target,
                    *channel.finished[-2:],
                )
            )
            yield from (
                (name, version)
                for m in channel.clusters.values()
                for version in (m.release, m.previous, m.last_good)
            )
