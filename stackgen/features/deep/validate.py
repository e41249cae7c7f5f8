"""The checks of `validate --deep`, and its gate on scan reports."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from stackgen.adapters.disk.files import read_limited
from stackgen.adapters.parallel import Reporter
from stackgen.base import limits
from stackgen.base.errors import Problems, count, join_names
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.content.contents import Cluster, Contents, Remark
from stackgen.deep.content.images import parse_reference
from stackgen.deep.content.sampling import choose_sample
from stackgen.deep.content.sides import Side, share
from stackgen.deep.inspector import Inspector, as_problems, inspecting, remarks_of
from stackgen.features.deep.checks.neighbours import late_crds, own_namespaces, shared_objects
from stackgen.features.deep.checks.scans import Scan, objection, read_scans
from stackgen.features.deep.checks.schemas import Schemas, stranded_releases
from stackgen.model.mirrors import Mirrors
from stackgen.yamlio.text import decode


def read_reports(paths: Sequence[Path]) -> list[Scan]:
    hint = "give each image's report in a file of its own"
    files = ((read_limited(path, limits.REPORT_BYTES, hint), str(path.resolve())) for path in paths)
    return [scan for content, name in files for scan in read_scans(decode(content, name), name)]


def check_inside(
    compiler: Compiler, sides: dict[str, Side], scans: Sequence[Scan], level: str, reporter: Reporter
) -> tuple[Problems, Problems]:
    """Returns the problems inside the addons and, separately, the images that the scans rule out."""
    with inspecting(reporter) as inspector:
        found, remarks = _look(inspector, sides)
    problems = as_problems(compiler, remarks, reporter)
    if not scans:
        return problems, Problems()
    gate = _Gate(scans, level)
    refused = {name: list(gate.objections(cluster, sides[name])) for name, cluster in found.items()}
    gate.note_coverage(problems, narrowed=compiler.selection.narrows)
    return problems, as_problems(compiler, refused, reporter)


def check_upgrade(
    compiler: Compiler, now: dict[str, Side], then: dict[str, Side], version: str, reporter: Reporter
) -> Problems:
    """Returns the problems inside the addons once the clusters run a later version of Kubernetes."""
    with inspecting(reporter) as inspector:
        stored = inspector.look({name: now[name] for name in then})
        found, remarks = _look(inspector, then)
    for name, cluster in found.items():
        remarks[name] = [*remarks[name], *stranded_releases(stored[name], cluster, version)]
    return as_problems(compiler, remarks, reporter)


def sampled(sides: dict[str, Side], size: int | None, problems: Problems) -> dict[str, Side]:
    """Returns the sides of a sample of the clusters, and warns of the rest."""
    share(sides.values())
    if not size:
        return sides
    chosen = choose_sample({name: [*side.inputs.values()] for name, side in sides.items()}, size)
    if left := sorted(sides.keys() - set(chosen)):
        message = f"the sample leaves out {count(len(left), 'cluster')}: {join_names(left, 10)}"
        problems.warn(message, None, "leave out --sample to look inside them all")
    return {name: sides[name] for name in chosen}


def _look(
    inspector: Inspector, sides: dict[str, Side]
) -> tuple[dict[str, dict[str, Contents]], dict[str, list[tuple[str, Remark]]]]:
    """Builds every addon as an install, and as an upgrade where that differs, and checks both."""
    found = inspector.look(sides)
    telling = {name: [x for x in cluster if cluster[x].tells_upgrades] for name, cluster in found.items()}
    upgrades = inspector.look({x: sides[x].having(upgrade=True) for x in sides if telling[x]}, telling)
    schemas, judged, remarks = Schemas(), dict[object, list[tuple[str, Remark]]](), {}
    for name, cluster in found.items():
        inputs, waits, namespaces = sides[name]
        if (key := (*cluster.items(), *waits.items(), namespaces)) not in judged:
            version = next((each.kubernetes for each in inputs.values()), None)
            judged[key] = [*shared_objects(cluster), *late_crds(cluster, waits)]
            for each in (cluster, *([cluster | upgrades[name]] if name in upgrades else ())):
                listed = (
                    *remarks_of(each),
                    *own_namespaces(each, namespaces),
                    *schemas.refusals(each, version),
                )
                judged[key] += [remark for remark in listed if remark not in judged[key]]
        remarks[name] = judged[key]
    return found, remarks


class _Gate:
    def __init__(self, scans: Sequence[Scan], level: str) -> None:
        self._scans = scans
        self._level = level
        self._used: set[int] = set()
        self._unscanned: set[str] = set()
        self._judge = cache(self._objection)

    def objections(self, cluster: Cluster, side: Side) -> Iterator[tuple[str, Remark]]:
        for addon, contents in cluster.items():
            for image in sorted(contents.images):
                if message := self._judge(image, side.inputs[addon].mirrors):
                    hint = "move to a fixed image, or accept the finding in the scanner's ignore file"
                    yield addon, Remark(message, hint)

    def _objection(self, image: str, mirrors: Mirrors) -> str | None:
        """Returns why the scans rule an image out, or None if they don't.

        A mirrored image may have been scanned under either name.
        """
        pulled = parse_reference(image)
        names = (
            pulled,
            pulled._replace(repository=Mirrors(tuple(mirrors.for_images)).original(pulled.repository)),
        )
        matching = {number: scan for number, scan in enumerate(self._scans) if any(map(scan.is_of, names))}
        self._used.update(matching)
        self._unscanned.update(() if matching else [image])
        return objection(image, list(matching.values()), self._level)

    def note_coverage(self, problems: Problems, *, narrowed: bool) -> None:
        """Reports the images that no scan covers, and the scans of images that no cluster runs."""
        hint = "scan the images that `stackgen images -o name` prints"
        if self._unscanned:
            listed = sorted(self._unscanned)
            message = f"no report covers {count(len(listed), 'image')}: {join_names(listed, 10)}"
            say = problems.warn if self._used else problems.error  # a gate that saw nothing must not pass
            say(message, None, hint)
        for number, scan in enumerate(() if narrowed else self._scans):
            if number not in self._used:
                problems.warn(f"no cluster runs {scan.name}, so its report is left out", scan.mark, hint)
