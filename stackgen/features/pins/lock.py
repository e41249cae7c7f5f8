"""Pin every reference, and fetch what Flux can't."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from stackgen.adapters.disk.atomic import InputWrites
from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter, map_all
from stackgen.adapters.remote.cache import read_tree
from stackgen.adapters.remote.client import Upstream
from stackgen.base.errors import Problem, Problems, StackgenError
from stackgen.compiler.manifests.vendoring import worth_keeping
from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.channels import previews
from stackgen.compiler.resolve.pins import is_intact
from stackgen.model.digest import checksum_of
from stackgen.model.files import Files, FileTree
from stackgen.model.fleet import Stack
from stackgen.model.lock import LOCK_FILE, Lock, Pin, Request
from stackgen.model.mirrors import image_name
from stackgen.model.selection import Selection
from stackgen.output.transaction import changing_inputs
from stackgen.yamlio.documents import dump_lock

T = TypeVar("T")


@dataclass
class LockChange:
    key: str
    action: str  # add, remove, move, restore; and for --check, also moved-upstream
    old: Pin | None = None
    new: Pin | None = None


@dataclass
class Wanted:
    requests: dict[str, Request] = field(default_factory=dict)  # by key
    everywhere: list[Request] = field(default_factory=list)  # one for each place that asks
    mirrored: list[str] = field(default_factory=list)  # the clusters whose images are rewritten


def find_wanted(compiler: Compiler, reporter: Reporter) -> Wanted:
    """Returns what the selected clusters refer to, and what a release of any stack would need a pin for."""
    compiler.require_match()

    def ask(compiler: Compiler, name: str) -> tuple[list[Request], bool, list[Problem]]:
        problems = Problems()
        requests, mirrored = compiler.resolver.requests.of_cluster(compiler.fleet.clusters[name], problems)
        return requests, mirrored, [replace(problem, cluster=name) for problem in problems]

    wanted, places = Wanted(), dict[object, Request]()
    names = list(compiler.fleet.clusters)
    for name, (requests, mirrored, problems) in zip(
        names, map_all(partial(ask, compiler), names, "Reading", reporter), strict=True
    ):
        compiler.problems.add(problems)
        places |= {(request.key, request.mark, request.addon): request for request in requests}
        wanted.mirrored += [name] if mirrored else []
    compiler.problems.raise_errors()
    for preview in previews(compiler.fleet):  # `validate` renders these, and a rollout will
        later = compiler.using(preview.fleet)
        for requests, _, _ in map_all(partial(ask, later), preview.clusters, "Reading", reporter):
            places |= {(x.key, x.mark, x.addon): x for x in requests if x.needs_pin}
    for stack in () if compiler.selection.narrows else compiler.fleet.stacks.values():
        for request in stack_requests(compiler, stack, reporter):
            if request.needs_pin or stack.name in compiler.fleet.releases:
                places.setdefault((request.key, request.mark, request.addon), request)
    wanted.everywhere = list(places.values())
    wanted.requests = {
        request.key: request for request in sorted(wanted.everywhere, key=lambda r: (r.key, r.insecure))
    }
    return wanted


def stack_requests(compiler: Compiler, stack: Stack, reporter: Reporter) -> list[Request]:
    """Returns what a release of the stack would refer to, and says what had to be skipped."""
    requests = compiler.resolver.requests.of_stack(stack, skipped := Problems())
    for problem in dict.fromkeys(skipped):
        reporter.note(f"{problem.mark}: warning: {problem.message}\n  hint: {problem.hint}")
    return requests


def look_up(work: Callable[[Request], T], requests: Iterable[Request]) -> list[T]:
    """Runs `work` on the requests in parallel, and returns the results in order.

    Every failure is reported, at the line that asked.
    """

    def attempt(request: Request) -> T | StackgenError:
        try:
            return work(request)
        except StackgenError as error:
            inside = [
                f"{request.url}: {p.mark}: {p.message}" if p.mark else p.message for p in error.problems
            ]
            failure = type(error)("")
            failure.problems = [
                Problem(message, request.mark, p.hint, addon=request.addon)
                for message, p in zip(inside, error.problems, strict=True)
            ]
            return failure

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(attempt, requests))
    if failures := [result for result in results if isinstance(result, StackgenError)]:
        worst = max(failures, key=lambda failure: failure.exit_code)
        worst.problems = [problem for failure in failures for problem in failure.problems]
        raise worst
    return results  # type: ignore[return-value]


def lock(root: Path, selection: Selection, reporter: Reporter) -> list[LockChange]:
    """Pins the references that have no pin yet, keeps the others, and returns the changes to the lock."""
    with changing_inputs(root, reporter.note) as writes, Upstream() as upstream:
        return relock(root, writes, selection, lambda _: False, upstream, reporter)


def relock(
    root: Path,
    writes: InputWrites,
    selection: Selection,
    refresh: Callable[[Request], bool],
    upstream: Upstream,
    reporter: Reporter,
) -> list[LockChange]:
    """Adds to `writes` what brings the lock and `vendor/` up to date with them, and returns the changes.

    Pins are kept unless `refresh` says otherwise.
    """
    compiler = Compiler.load(writes.preview(root), selection)
    old, wanted = compiler.fleet.lock, find_wanted(compiler, reporter)
    stale = {request.key for request in wanted.everywhere if refresh(request)}
    fetched: dict[str, FileTree] = {}

    def pin(request: Request) -> Pin:
        kept = None if request.key in stale else old.pins.get(request.key) or _sibling(old, request)
        found = kept or upstream.resolve(request)
        if not request.vendor or is_intact(compiler.files, found):
            return found
        tree = worth_keeping(read_tree(upstream.content(request, found)), request)
        checksum = checksum_of(tree)
        found = found.model_copy(update={"vendor": _vendor_folder(request, checksum), "checksum": checksum})
        if not is_intact(compiler.files, found):
            fetched[found.vendor or ""] = tree
        return found

    pins = dict(zip(wanted.requests, look_up(pin, wanted.requests.values()), strict=True))
    new = Lock(pins={**old.pins, **pins} if selection.narrows else pins)
    writes.folders |= fetched
    new = _with_images(writes.preview(root), selection, new, old, wanted.mirrored, reporter)
    if new != old or not (root / LOCK_FILE).exists():
        writes.files[LOCK_FILE] = dump_lock(new)
    restored = [
        LockChange(key, "restore", pin, pin)
        for key, pin in pins.items()
        if pin == old.pins.get(key) and pin.vendor in fetched
    ]
    return _differences(old, new) + restored


def check_lock(root: Path, selection: Selection, reporter: Reporter) -> list[LockChange]:
    """Returns what `lock` would change, and the pins whose tag or version has moved upstream."""
    compiler = Compiler.load(DiskFiles(root), selection)
    old, wanted = compiler.fleet.lock, find_wanted(compiler, reporter)
    changes = [LockChange(key, "add") for key in wanted.requests if key not in old.pins]
    changes += [
        LockChange(key, "remove", pin)
        for key, pin in old.pins.items()
        if key not in wanted.requests and not selection.narrows
    ]
    pinned = [request for request in wanted.requests.values() if request.key in old.pins]
    changes += [
        LockChange(r.key, "restore", old.pins[r.key])
        for r in pinned
        if r.vendor and not is_intact(compiler.files, old.pins[r.key])
    ]
    if not changes:
        changes = _differences(
            old, _with_images(DiskFiles(root), selection, old, old, wanted.mirrored, reporter)
        )
    fixed = [request for request in pinned if request.selector != "branch"]
    with Upstream() as upstream:
        found = look_up(
            lambda r: upstream.resolve(
                replace(r, wanted=old.pins[r.key].version or r.wanted) if r.floats else r
            ),
            fixed,
        )
    for request, now in zip(fixed, found, strict=True):
        if (was := old.pins[request.key]).digest != now.digest or was.commit != now.commit:
            changes.append(LockChange(request.key, "moved-upstream", was, now))
    return changes


def _sibling(lock: Lock, request: Request) -> Pin | None:
    """Returns the pin of the same reference with another `vendor`, so that switching that keeps the pin."""
    found = next(
        (pin for key, pin in lock.pins.items() if key.partition(" vendor ")[0] == request.reference), None
    )
    return found and found.model_copy(update={"vendor": None, "checksum": None})


def _vendor_folder(request: Request, checksum: str) -> str:
    name = request.name or posixpath.basename(request.url.rstrip("/"))
    stem = re.sub(
        r"[^a-z0-9]+", "-", re.sub(r"(?:\.(?:git|ya?ml|json|tar|t?gz|zip))+$", "", name.lower())
    ).strip("-")
    return f"vendor/{stem[:40] or 'content'}-{checksum.partition(':')[2][:12]}"


def _with_images(
    files: Files, selection: Selection, new: Lock, old: Lock, clusters: list[str], reporter: Reporter
) -> Lock:
    """Returns the `new` lock with the images inside each addon on the clusters that have mirrors.

    Kustomize renames images one by one, so `render` must be told which ones a chart holds.
    """
    found = {name: set(images) for name, images in old.images.items()} if selection.narrows else {}
    tags = dict(old.source_images) if selection.narrows else {}
    if clusters:
        from stackgen.deep.inspector import images_by_addon

        compiler = Compiler.load(files, selection, lock=new)
        by_addon, by_source = images_by_addon(compiler, clusters, reporter, mirrored=False)
        tags |= by_source
        for addon, images in by_addon.items():
            found.setdefault(addon, set()).update(map(image_name, images))
    names = {addon: sorted(images) for addon, images in found.items()}
    return new.model_copy(update={"images": names, "source_images": tags})


def _differences(old: Lock, new: Lock) -> list[LockChange]:
    changes = []
    for key in sorted(old.pins.keys() | new.pins.keys()):
        if (before := old.pins.get(key)) != (after := new.pins.get(key)):
            changes.append(
                LockChange(key, "move" if before and after else "add" if after else "remove", before, after)
            )
    for addon in sorted(old.images.keys() | new.images.keys()):
        if old.images.get(addon) != new.images.get(addon):
            changes.append(LockChange(f"the images of {addon}", "add" if addon in new.images else "remove"))
    for key in sorted(old.source_images.keys() ^ new.source_images.keys()):
        changes.append(
            LockChange(f"the image tags at {key}", "add" if key in new.source_images else "remove")
        )
    return changes
