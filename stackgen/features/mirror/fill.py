"""`stackgen mirror`: from upstream or an archive, to the mirrors or an archive."""

from __future__ import annotations

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.adapters.remote.client import Upstream
from stackgen.adapters.remote.layout import ArchivedRepository, reading_layout, writing_layout
from stackgen.adapters.remote.pushing import WritableRegistry
from stackgen.adapters.remote.registry import Registry
from stackgen.adapters.remote.web import Web
from stackgen.base.errors import ExternalError, InputError, Problems
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.content.images import parse_reference
from stackgen.features.mirror.copying import Source, Target, copy, is_there
from stackgen.features.mirror.needs import Pull, needs_of
from stackgen.model.lock import Request
from stackgen.model.selection import Selection

_THREADS = 8
_BY_HAND = "only pinned content of registries is copied; put it there yourself, or set `vendor: true`"


class Item(NamedTuple):
    reference: str  # at the mirror
    status: Literal["present", "copied", "missing", "failed"]
    detail: str = ""


@dataclass(frozen=True)
class MirrorOptions:
    check: bool = False
    insecure: bool = False  # the mirrors may speak plain HTTP
    archive: Path | None = None  # to write in their place


def mirror_fleet(
    root: Path, selection: Selection, options: MirrorOptions, reporter: Reporter
) -> tuple[list[Item], Problems]:
    """Copies or checks what the selected clusters need. The problems say what that may lack."""
    compiler = Compiler.load(DiskFiles(root), selection)
    compiler.require_match()
    needs = needs_of(compiler, reporter)
    if not needs.pulls and not needs.others:
        raise InputError(
            "the clusters pull nothing from a mirror", hint="set `mirrors`, and run `stackgen lock`"
        )
    with closing(Web()) as web, Upstream() as upstream:
        items = _fill(
            needs.pulls, lambda x: Registry(web, x.upstream, insecure=False), web, options, reporter
        )
        others = sorted(needs.others, key=lambda request: request.reference)
        return [*items, *(_look_for(x, None if options.archive else upstream) for x in others)], needs.gaps


def mirror_archive(file: Path, options: MirrorOptions, reporter: Reporter) -> list[Item]:
    """Copies or checks what an archive has. It needs no fleet, and asks nothing upstream."""
    with reading_layout(file) as layout, closing(Web()) as web:
        # A tag comes with its digest, which a cluster may ask for.
        pulls = {Pull(*parse_reference(name)[:2], entry["digest"]) for name, entry in layout.entries.items()}
        pulls = {pull for pull in pulls if not pull.tag.startswith("sha256-")}  # signatures come along
        return _fill(pulls, lambda pull: ArchivedRepository(layout, pull.repository), web, options, reporter)


def _fill(
    pulls: Collection[Pull],
    source: Callable[[Pull], Source],
    web: Web,
    options: MirrorOptions,
    reporter: Reporter,
) -> list[Item]:
    def one(pull: Pull) -> Item:
        target: Target = (
            ArchivedRepository(layout, pull.repository)
            if layout
            else (_Asked if options.check else WritableRegistry)(
                web, pull.repository, insecure=options.insecure
            )
        )
        try:
            if is_there(pull, target):
                return Item(str(pull), "present")
            if options.check:
                return Item(str(pull), "missing")
            copy(pull, source(pull), target)
        except ExternalError as error:
            return Item(str(pull), "failed", "; ".join(filter(None, (str(error), error.problems[0].hint))))
        return Item(str(pull), "copied")

    items = []
    with ExitStack() as stack:
        layout = stack.enter_context(writing_layout(options.archive)) if options.archive else None
        for item in stack.enter_context(ThreadPoolExecutor(_THREADS)).map(one, sorted(pulls)):
            items.append(item)
            reporter.progress("Checking" if options.check else "Copying", len(items), len(pulls))
    return items


class _Asked(WritableRegistry):
    _ACCESS = "pull"  # so that a check needs no right to push


def _look_for(request: Request, upstream: Upstream | None) -> Item:
    """Asks a mirror for what stackgen can't copy. Without `upstream`, the mirror is out of reach."""
    try:
        if upstream and upstream.content(request, upstream.resolve(request)):
            return Item(request.reference, "present")
    except ExternalError as error:
        return Item(request.reference, "missing", f"{error}; {_BY_HAND}")
    return Item(request.reference, "missing", _BY_HAND)
