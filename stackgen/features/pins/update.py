"""What is newer upstream, and moving to it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.adapters.remote.client import Upstream
from stackgen.base.errors import InputError, Mark, Problems, suggest
from stackgen.base.versions import is_exact, parse_range, parse_version
from stackgen.compiler.pipeline import Compiler
from stackgen.features.pins.lock import LockChange, find_wanted, look_up, relock
from stackgen.model.lock import Lock, Request
from stackgen.model.selection import Selection
from stackgen.output.transaction import changing_inputs
from stackgen.yamlio.edit import replace_scalar


@dataclass
class Offer:
    """The version of one reference that is in use, and the newer ones upstream."""

    request: Request
    current: str | None
    in_range: str | None  # the newest that the input allows
    latest: str | None

    @property
    def is_newer(self) -> bool:
        return any(version and version != self.current for version in (self.in_range, self.latest))


@dataclass
class Edit:
    mark: Mark
    old: str
    new: str


def outdated(root: Path, selection: Selection, reporter: Reporter) -> list[Offer]:
    """Returns the references that have something newer upstream."""
    compiler = Compiler.load(DiskFiles(root), selection)
    with Upstream() as upstream:
        offers = _offers(find_wanted(compiler, reporter).everywhere, compiler.fleet.lock, upstream)
    return list({(o.request.addon, o.request.key): o for o in offers if o.is_newer}.values())


def _offers(requests: list[Request], lock: Lock, upstream: Upstream) -> list[Offer]:
    def offer(request: Request) -> Offer:
        pin = lock.pins.get(request.key)
        if request.selector == "branch":
            return Offer(
                request,
                (pin.commit or "")[:12] if pin else None,
                (upstream.resolve(request).commit or "")[:12],
                None,
            )
        current = (pin and pin.version) or (None if request.floats else request.wanted)
        in_range = upstream.newest(request, request.wanted) if request.floats else current
        # Only from a prerelease is another prerelease on offer.
        floor = parse_version(in_range or "")
        latest = upstream.newest(request, f">={in_range}" if floor else "*")
        return Offer(
            request, current, in_range, latest if latest and parse_version(latest) != floor else in_range
        )

    versioned = [
        r
        for r in requests
        if r.selector in ("version", "branch") or (r.selector == "tag" and is_exact(r.wanted))
    ]
    return look_up(offer, sorted(versioned, key=lambda request: (request.addon, request.key)))


def update(
    root: Path,
    selection: Selection,
    addons: Sequence[str],
    latest: bool,
    reporter: Reporter,
    warnings: Problems,
) -> tuple[list[Edit], list[LockChange]]:
    """Moves pins to the newest that the inputs allow; with `latest`, it first edits versions in stacks.

    If anything fails, the inputs and the lock are as they were.
    """
    with changing_inputs(root, reporter.note) as writes, Upstream() as upstream:
        compiler = Compiler.load(DiskFiles(root), selection)
        requests = find_wanted(compiler, reporter).everywhere
        known = {name for layer in compiler.fleet.shared_layers for name in layer.addons} | {
            r.addon for r in requests
        }
        known |= {name.partition("/")[0] for name in known}
        if unknown := [name for name in addons if name not in known]:
            raise InputError(f"there is no addon '{unknown[0]}'", hint=suggest(unknown[0], known))

        def chosen(request: Request) -> bool:
            return not addons or request.addon in addons or request.addon.partition("/")[0] in addons

        offers = _offers([*filter(chosen, requests)], compiler.fleet.lock, upstream) if latest else []
        edits, writes.files = _edit(root, offers, warnings)
        return edits, relock(root, writes, selection, chosen, upstream, reporter)


def _edit(root: Path, offers: list[Offer], warnings: Problems) -> tuple[list[Edit], dict[str, bytes]]:
    edits, edited = list[Edit](), dict[str, bytes]()
    newer = {o.request.mark: o for o in offers if o.request.mark and o.latest and o.latest != o.in_range}
    for mark, offer in sorted(
        newer.items(), key=lambda item: item[0] or (), reverse=True
    ):  # so that columns hold
        assert mark and offer.latest
        old, new = offer.request.wanted, moved_to(offer.request.wanted, offer.latest)
        content = None
        if new and mark.file.startswith("stacks/"):
            current = edited.get(mark.file) or (root / mark.file).read_bytes()
            content = replace_scalar(current, mark, old, new)
        if content and new:
            edited[mark.file] = content
            edits.insert(0, Edit(mark, old, new))
        else:
            hint = "--latest edits only plain versions and simple ranges in stacks/"
            warnings.warn(
                f"{old} is left as it is, though {offer.latest} is out", mark, hint, offer.request.addon
            )
    return edits, edited


def moved_to(wanted: str, latest: str) -> str | None:
    """Returns a version or range of the same form as `wanted` that allows `latest`, if it can make one."""
    version = parse_version(latest)
    if is_exact(wanted) or not version:
        return latest
    simple = re.fullmatch(r"((?:\^|~>?)?\s*v?)(\d+(?:\.\d+){0,2})((?:\.[xX*])*)", wanted)
    if not simple:
        return None
    moved = simple[1] + ".".join(map(str, version.numbers[: simple[2].count(".") + 1])) + simple[3]
    return moved if parse_range(moved).allows(version) else None
