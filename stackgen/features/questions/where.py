"""Which clusters have a chart or an image, in which version, and since when. The inputs have no say."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from stackgen.adapters.disk.files import DiskFiles
from stackgen.adapters.parallel import Reporter
from stackgen.base.errors import InputError, Problem, Problems, suggest
from stackgen.base.versions import parse_range, parse_version
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.inspector import inspecting
from stackgen.features.questions.finders import Finder, Spot, Thing, chart_finder, image_finder
from stackgen.features.questions.past import Past, reading_past
from stackgen.model.fleet import Fleet
from stackgen.model.report import ClusterReport
from stackgen.model.selection import Selection
from stackgen.output.location import output_folder


@dataclass(frozen=True)
class Question:
    name: str
    is_image: bool = False
    versions: str | None = None  # a range


@dataclass(frozen=True)
class Sighting:
    spot: Spot
    thing: Thing
    state: str | None = None  # the addon's verdict, if there are any
    note: str | None = None
    since: str | None = None
    commit: str | None = None  # that brought it
    or_earlier: bool = False


@dataclass(frozen=True)
class Answer:
    source: str  # in words
    asked: int  # clusters
    sightings: list[Sighting]
    warnings: Problems


def where(
    root: Path,
    question: Question,
    selection: Selection,
    output: Path | None,
    verdicts: Mapping[str, ClusterReport] | None,
    reporter: Reporter,
) -> Answer:
    """Answers from the committed output, or from the content that `verdicts` say each cluster has."""
    bounds = parse_range(question.versions) if question.versions else None
    compiler, warnings = Compiler.load(DiskFiles(root), selection), Problems()
    compiler.require_match()
    fleet = compiler.fleet
    with ExitStack() as stack:
        past = stack.enter_context(reading_past(fleet, output_folder(root, output, fleet.output)))
        names = sorted(
            x for x in (*fleet.clusters, *fleet.retired) if x in past.versions and past.state(x, 0)
        )
        for name in sorted(fleet.clusters.keys() - names):
            message = "no committed output says what it has"
            warnings.append(Problem(message, None, "run `stackgen render --push`", name, warning=True))
        leaving = _leaving(past, fleet, selection)
        if question.is_image:
            message = "its images are not listed: it has left the inventory, and still has its addons"
            warnings += (Problem(message, None, "ask for the chart", x, warning=True) for x in leaving)
            find = image_finder(
                past, question.name, compiler, stack.enter_context(inspecting(reporter)), warnings
            )
        else:
            find, names = chart_finder(past, question.name), sorted([*names, *leaving])
        starts = [x for name in names for x in _starts(past, name, verdicts, warnings, name in leaving)]
        found = find([each.spot for each in starts])
        sightings = [
            *{(x.spot[:2], y): replace(x, thing=y) for x in reversed(starts) for y in found[x.spot]}.values()
        ]
        if not sightings and not question.is_image:
            _require_known(past, names, question.name)
        if bounds:
            versions = ((x, parse_version(x.thing.version)) for x in sightings)
            sightings = [
                x if version else replace(x, note=x.note or "its version can't be compared")
                for x, version in versions
                if not version or bounds.spans(version)
            ]
        dated = sorted(_dated(past, find, sightings), key=lambda x: (x.spot[:2], x.thing))
        return Answer(
            past.source if verdicts is None else "the clusters' verdicts", len(names), dated, warnings
        )


def _leaving(past: Past, fleet: Fleet, selection: Selection) -> list[str]:
    """Lists the clusters that have left the inventory, and so have no labels, but still have their output."""
    gone = sorted(past.versions.keys() - {*fleet.cluster_names, *fleet.retired})
    return [name for name in gone if selection.includes(name, {}) and past.state(name, 0)]


def _starts(
    past: Past, cluster: str, verdicts: Mapping[str, ClusterReport] | None, warnings: Problems, leaving: bool
) -> Iterator[Sighting]:
    """Yields each content that a cluster may be running, the likeliest first, with no thing yet."""

    def at(addon: str, number: int, state: str | None = None, note: str | None = None) -> Sighting:
        return Sighting(Spot(cluster, addon, number), Thing("", ""), state, note)

    given, report = past.state(cluster, 0), (verdicts or {}).get(cluster)
    assert given
    if leaving and not report:
        yield from (at(addon, 0, None, "it has left the inventory") for addon in given["addons"])
        return
    if not report or report.state == "unreachable":
        unknown = () if verdicts is None else ("unreachable" if report else "retired", "as it was committed")
        yield from (at(addon, 0, *unknown) for addon in given["addons"])
        return
    for addon in (x for x in report.addons if x.digest):
        assert addon.digest
        if (number := past.number_of(cluster, addon.name, addon.digest)) is None:
            if addon.name in given["addons"]:
                message = f"{addon.name} is left out: it has content that no commit here has"
                warnings.append(Problem(message, None, "pull, with all history", cluster, warning=True))
            continue
        doubt = None if addon.state == "ready" else "it may not have come up on this"
        yield at(addon.name, number, addon.state, doubt)
        if doubt and past.digest(cluster, addon.name, earlier := past.before(cluster, addon.name, number)):
            yield at(addon.name, earlier, addon.state, "it may still run this, from before its last change")


def _dated(past: Past, find: Finder, sightings: list[Sighting]) -> Iterator[Sighting]:
    """Follows each thing back through its addon's changes, all of one age at a time."""
    while sightings:
        older = [x.spot._replace(number=past.before(*x.spot)) for x in sightings]
        found, lasting = find({x for x in older if past.digest(*x)}), []
        for each, spot in zip(sightings, older, strict=True):
            if each.thing in found.get(spot, ()):
                lasting.append(replace(each, spot=spot))
                continue
            first = (listed := past.versions[spot.cluster])[spot.number - 1]
            cut_off = past.is_cut_off and spot.number == len(listed)
            yield replace(each, since=first.time, commit=first.commit, or_earlier=cut_off)
        sightings = lasting


def _require_known(past: Past, clusters: list[str], name: str) -> None:
    """Raises for what looks like a typo, since "no cluster has it" would be taken for good news."""
    addons = [x for cluster in clusters if (state := past.state(cluster, 0)) for x in state["addons"].items()]
    known = {x["chart"].rpartition("/")[2] for _, addon in addons for x in addon.get("releases", {}).values()}
    if name not in (known := known | {addon for addon, _ in addons}):
        hint = suggest(name, known, "for an image, add --image")
        raise InputError(f"no selected cluster has a chart or an addon '{name}'", hint=hint)
