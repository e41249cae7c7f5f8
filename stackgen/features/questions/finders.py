"""The charts or the images of addons, in versions of their clusters' output."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from stackgen.base.errors import Problem, Problems
from stackgen.base.tree import dig
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.content.images import parse_reference
from stackgen.deep.content.sides import Side, share
from stackgen.deep.inspector import Inspector, shortfalls
from stackgen.features.questions.past import Past
from stackgen.model.mirrors import Mirrors
from stackgen.output.inside import stored_side
from stackgen.output.state.cluster_state import AddonState


class Spot(NamedTuple):
    """This is one addon, in one version of a cluster's output."""

    cluster: str
    addon: str
    number: int


class Thing(NamedTuple):
    name: str  # of a chart or of an image's repository; for an addon with no chart, its own
    version: str


Finder = Callable[[Collection[Spot]], Mapping[Spot, Collection[Thing]]]


def chart_finder(past: Past, pattern: str) -> Finder:
    """Finds the charts that have a name, and all those of the addons that have it."""

    def things(spot: Spot) -> Iterator[Thing]:
        addon: AddonState = dig(past.state(spot.cluster, spot.number), "addons", spot.addon)
        whole = any(fnmatchcase(name, pattern) for name in (spot.addon, addon.get("instanceOf", spot.addon)))
        releases, entries = addon.get("releases", {}), addon.get("charts", {})
        named = {
            each["release"]: (f"{spot.addon}/{name}", each.get("version", ""))
            for name, each in entries.items()
        }
        for key, release in releases.items():
            # The addon's version is its own chart's. A release among its manifests has none that is known.
            own = addon.get("version", "") if key not in _manifests(addon) else ""
            (entry, version), chart = named.get(key, (spot.addon, own)), release["chart"].rpartition("/")[2]
            if whole or any(fnmatchcase(name, pattern) for name in (chart, entry)):
                yield Thing(chart, version)
        if whole and not releases:
            yield Thing(spot.addon, addon.get("version", ""))

    return lambda spots: {spot: [*things(spot)] for spot in spots}


def _manifests(addon: AddonState) -> set[str]:
    kind = "helm.toolkit.fluxcd.io/HelmRelease/"
    return {each.removeprefix(kind) for each in addon.get("objects", ()) if each.startswith(kind)}


def image_finder(
    past: Past, pattern: str, compiler: Compiler, inspector: Inspector, gaps: Problems
) -> Finder:
    """Finds an image by the end of its name, as a mirror has it or as upstream does. It builds the addons."""
    wanted = parse_reference(pattern)
    name = pattern.partition("@")[0].removesuffix(f":{wanted.tag}")
    tag = wanted.tag if name != pattern.partition("@")[0] else "*"

    def matches(image: str, mirrors: Mirrors) -> bool:
        found = parse_reference(image)
        names = found.repository, Mirrors(tuple(mirrors.for_images)).original(found.repository)
        named = any(fnmatchcase(x, y) for x in names for y in (name, f"*/{name}", wanted.repository))
        return named and fnmatchcase(found.tag, tag) and wanted.digest in ("", found.digest)

    def side(cluster: str, number: int) -> Side:
        state, fleet = past.state(cluster, number), compiler.fleet
        assert state
        plan = compiler.resolver.plan((fleet.clusters | fleet.retired)[cluster], Problems())
        return stored_side(past.files(cluster, number), state, plan)

    def find(spots: Collection[Spot]) -> dict[Spot, list[Thing]]:
        keys, addons = {spot: f"{spot.cluster} {spot.number}" for spot in spots}, dict[str, list[str]]()
        for spot, key in keys.items():
            addons.setdefault(key, []).append(spot.addon)
        sides = {key: side(x.cluster, x.number) for key, x in {key: x for x, key in keys.items()}.items()}
        share(sides.values())
        built = inspector.look(sides, addons, lenient=True)
        for key, remarks in shortfalls(built).items():
            for addon, remark in remarks:
                message = f"{addon} may have images that are not listed: {remark.message}"
                gaps.append(Problem(message, None, remark.hint, key.partition(" ")[0], addon, warning=True))
        found = {}
        for spot, key in keys.items():
            contents, given = built[key].get(spot.addon), sides[key].inputs.get(spot.addon)
            images = (x for x in contents.images if matches(x, given.mirrors)) if contents and given else ()
            found[spot] = sorted(Thing(x.repository, x.tag or x.digest) for x in map(parse_reference, images))
        return found

    return find
