"""What the clusters pull from their mirrors, and where that is upstream."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from stackgen.adapters.parallel import Reporter
from stackgen.adapters.remote.client import request_for
from stackgen.base.errors import Problems
from stackgen.base.tree import dig
from stackgen.compiler.pipeline import Compiler
from stackgen.compiler.resolve.channels import at_targets, followers
from stackgen.deep.content.contents import Contents
from stackgen.deep.content.images import parse_reference
from stackgen.deep.inspector import read_contents
from stackgen.model.layout import CHART, chart_tag
from stackgen.model.lock import Request
from stackgen.model.mirrors import Mirrors


class Pull(NamedTuple):
    """This is an image, a chart or an artifact in a registry. It has a tag, a digest, or both."""

    repository: str  # at the mirror, with its host
    tag: str
    digest: str
    upstream: str = ""

    def __str__(self) -> str:
        return self.repository + f":{self.tag}" * bool(self.tag) + f"@{self.digest}" * bool(self.digest)


@dataclass
class Needs:
    pulls: set[Pull] = field(default_factory=set)
    others: set[Request] = field(
        default_factory=set
    )  # at the mirror: what no registry holds, or no pin names
    gaps: Problems = field(default_factory=Problems)


def needs_of(compiler: Compiler, reporter: Reporter) -> Needs:
    """Builds the selected clusters as they are, and as they will be once their rollouts are over."""
    needs, fleet = Needs(), compiler.fleet
    ahead, _ = at_targets(fleet, followers(fleet, Problems()))
    for each, names in ((compiler, [*fleet.clusters]), (compiler.using(ahead.fleet), ahead.clusters)):
        clusters = each.fleet.clusters
        mirrors = {name: each.resolver.plan(clusters[name], Problems()).mirrors for name in names}
        found, gaps = read_contents(each, [name for name in names if mirrors[name].pairs], reporter)
        needs.gaps.add(gaps)
        for pair in {
            (contents, mirrors[name]) for name, addons in found.items() for contents in addons.values()
        }:
            for need in (*_images(*pair), *_sources(*pair)):
                needs.pulls.add(need) if isinstance(need, Pull) else needs.others.add(need)
    return needs


def _images(contents: Contents, mirrors: Mirrors) -> Iterator[Pull]:
    for image in map(parse_reference, contents.images):
        if (upstream := Mirrors(tuple(mirrors.for_images)).original(image.repository)) != image.repository:
            yield Pull(*image, upstream)


def _sources(contents: Contents, mirrors: Mirrors) -> Iterator[Pull | Request]:
    for source in (item.data for item in contents.items if item.kind[0] == "source.toolkit.fluxcd.io"):
        url, ref = str(dig(source, "spec", "url")), dig(source, "spec", "ref") or {}
        if (upstream := mirrors.original(url)) == url or dig(source, "metadata", "annotations", CHART):
            continue
        places = [each.removeprefix("oci://").rstrip("/") for each in (url, upstream)]
        in_registries = url.startswith("oci://") and upstream.startswith("oci://")
        if source["kind"] == "HelmRepository":
            for name, version, _ in (chart for chart in contents.charts if chart.url == url):
                mirrored = Pull(f"{places[0]}/{name}", chart_tag(version), "", f"{places[1]}/{name}")
                yield mirrored if in_registries else request_for(source, {"chart": name, "version": version})
        elif in_registries and ("digest" in ref or "semver" not in ref):
            digest = str(ref.get("digest", ""))
            yield Pull(places[0], str(ref.get("tag", "" if digest else "latest")), digest, places[1])
        else:
            yield request_for(source, None)
