"""Build one HelmRelease as helm-controller would."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from stackgen.base.errors import InputError
from stackgen.base.tree import dig, dotted, walk
from stackgen.compiler.manifests.workloads import is_workload, is_workload_patch
from stackgen.deep.content.as_installed import capabilities, tag_mismatch, version_build
from stackgen.deep.content.chart import read_map
from stackgen.deep.content.contents import (
    ChartUse,
    Contents,
    Item,
    Package,
    Remark,
    gap,
    is_crd,
    is_hook,
    maps,
    served_apis,
    texts,
)
from stackgen.deep.content.inputs import OUTPUT, AddonInput
from stackgen.deep.content.metadata import with_metadata
from stackgen.deep.content.quirks import as_flux_reads
from stackgen.deep.content.refusals import helm_refusal, unmatched
from stackgen.deep.content.stored import oversize
from stackgen.deep.content.typos import unknown_keys
from stackgen.deep.content.values import Values, gather_values
from stackgen.deep.sources import LoadedChart, OpaqueError, Sources, find_source, folder_in
from stackgen.deep.tools import helm, kustomize
from stackgen.deep.tools.content import Content, content_of
from stackgen.deep.tools.documents import Document, objects_in
from stackgen.deep.tools.runner import ProgramError, Runner
from stackgen.model.flux_names import namespace_for
from stackgen.model.flux_versions import Quirk
from stackgen.model.layout import CHART
from stackgen.model.masking import masked
from stackgen.model.plan import Object, identify


class NeedsApisError(Exception):
    """A chart asks which CRDs there are, so the addon's dependencies must be built first."""


class _Origin(NamedTuple):
    content: Content
    wanted: Object  # the chart's spec, with its folder in the content as `chart`
    source: Object | None = None  # None for a chart in the output
    build: str = ""  # what Flux puts after the `+` of its version, if no pin says


@dataclass(frozen=True, kw_only=True)
class ReleaseBuild:
    """The build of one release. It notes what it learns of the chart in `contents`."""

    release: Object
    neighbours: list[Object]  # the objects that may be its source, or hold its values
    given: AddonInput
    contents: Contents
    runner: Runner
    sources: Sources
    with_images: Callable[[Object], Object]  # gives a post-renderer as it is to be run
    note: Callable[[Remark], None]

    def run(self, apis: frozenset[str] | None) -> list[Item]:
        """Returns the release's objects. Without the dependencies' `apis`, it may raise NeedsApisError."""
        origin = self._origin()
        loaded = self._load(origin)
        chart = loaded.chart
        if chart.asks_for_crds and apis is None:
            raise NeedsApisError
        values = self._values(origin, loaded)
        rendered = self._render(loaded, values, apis or frozenset())
        crds = [each for each in rendered if helm.from_crd_folder(each)]
        rest = self._post_render([each for each in rendered if not helm.from_crd_folder(each)])
        if remark := oversize(chart, values.files, rest):
            self.note(remark)
        namespace, common = namespace_for(self.release, "targetNamespace"), self._spec("commonMetadata")
        items = [Item(data, "crds", namespace=namespace) for data in objects_in(crds)]
        items += [
            Item(with_metadata(data, common), "chart", namespace=namespace)
            for data in filter(self._is_applied, objects_in(rest))
        ]
        items, remarks = as_flux_reads(items, self.given.flux)
        for remark in remarks:
            self.note(remark)
        return items

    def _spec(self, *path: str) -> object:
        return dig(self.release, "spec", *path)

    @property
    def _is_upgrade(self) -> bool:
        return self.given.upgrade and "/".join(identify(self.release)[2:]) not in self.given.fresh

    def _origin(self) -> _Origin:
        wanted = dig(self.release, "spec", "chart", "spec")
        if str(dig(wanted, "chart")).startswith(OUTPUT):
            return self._in_output(wanted)
        source = find_source(
            dig(wanted, "sourceRef") or self._spec("chartRef"), self.release, self.neighbours
        )
        if str(folder := dig(source, "metadata", "annotations", CHART)).startswith(OUTPUT):
            # Its artifact is not made yet, so the folder's digest stands in for the artifact's.
            return self._in_output({"chart": folder})._replace(build=folder[-8:].ljust(12, "0"))
        if source["kind"] == "HelmChart":
            wanted = source.get("spec")
            source = find_source(dig(wanted, "sourceRef"), source, self.neighbours)
        content = self.sources.fetch(source, wanted, self.given.mirrors)
        folder = dig(wanted, "chart") if source["kind"] == "GitRepository" else "."
        return _Origin(content, {**(wanted or {}), "chart": folder}, source)

    def _in_output(self, wanted: Object) -> _Origin:
        files = {path: content for path, content in self.given.files if path.startswith("charts/")}
        return _Origin(content_of(files), {**wanted, "chart": wanted["chart"].removeprefix(OUTPUT)})

    def _load(self, origin: _Origin) -> LoadedChart:
        content, wanted, source, build = origin
        pin = self.sources.pin(source, wanted, self.given.mirrors) if source else None
        folder, build = folder_in(wanted.get("chart")), build or version_build(source, wanted, pin)
        loaded = self.sources.chart(content, folder, build, defaults=not wanted.get("valuesFiles"))
        chart, url = loaded.chart, source["spec"]["url"] if source else ""
        self.contents.charts.append(ChartUse(chart.name, str(chart.metadata.get("version")), url))
        self.contents.chart_names[str(identify(self.release))] = chart.name
        self.contents.tells_upgrades |= chart.tells_upgrades
        self.contents.is_random |= chart.is_random
        if remark := tag_mismatch(source, pin, chart):
            self.note(remark)
        if chart.metadata.get("kubeVersion") and not self.given.kubernetes:
            hint = "give the cluster's version in `kubernetes`"
            self.note(gap("the chart's kubeVersion is checked only against Helm's own", hint, ("chart",)))
        return loaded

    def _values(self, origin: _Origin, loaded: LoadedChart) -> Values:
        values, named = gather_values(self.release, self.neighbours), texts(origin.wanted.get("valuesFiles"))
        found = [path for path in map(folder_in, named) if path in origin.content.files]
        if len(found) < len(named) and not origin.wanted.get("ignoreMissingValuesFiles"):
            raise InputError(
                f"the source lacks one of {', '.join(named)}", hint="check the chart's valuesFiles"
            )
        chart, defaults = loaded.chart, tuple(origin.content.files[path] for path in found)
        package = Package(chart, loaded.content.files["Chart.yaml"], defaults)
        self.contents.packages[str(identify(self.release))] = package
        values.files[:0] = [text.decode(errors="replace") for text in defaults]
        for remark in values.gaps:
            self.note(remark)
        if not named and isinstance(inline := self._spec("values"), dict):
            for path, hint in unknown_keys(chart, inline):
                message = f"the chart doesn't know the value {dotted(path)}"
                self.note(Remark(message, hint, ("values", *path), warning=True))
        return values

    def _render(self, loaded: LoadedChart, values: Values, apis: frozenset[str]) -> list[Document]:
        """Runs Helm with the CRDs that are there by then: those in `crds/`, and on an upgrade all its own."""
        chart = loaded.chart
        if not chart.asks_for_crds:
            return self._template(loaded, values, frozenset())
        own = (self.runner.documents.read(text) for text in chart.asked_crd_files)
        apis |= Contents(self.contents.items).apis.union(*map(_apis, own))
        rendered = self._template(loaded, values, apis)
        if not (later := _apis(rendered).intersection(chart.asked_apis) - apis):
            return rendered
        self.contents.tells_upgrades = True
        return self._template(loaded, values, apis | later) if self._is_upgrade else rendered

    def _template(self, loaded: LoadedChart, values: Values, apis: frozenset[str]) -> list[Document]:
        chart, given = loaded.chart, self.given
        offered = capabilities(given.kubernetes, apis, has_flux=given.has_flux) if chart.asked_apis else []
        upgrade = self._is_upgrade and chart.tells_upgrades
        # On an upgrade, a chart may insist on what it would look up in the cluster, such as its passwords.
        for as_upgrade in (True, False) if upgrade and chart.looks_up else (upgrade,):
            try:
                run = helm.Run(given.kubernetes, offered, as_upgrade, given.again and chart.is_random)
                return helm.template(self.runner, loaded.content, self.release, values, run)
            except ProgramError as error:
                refusal = helm_refusal(str(error), _secrets(self.release, values))
        unknown = self.contents.lacks_variables and "${" in json.dumps(self._spec("values"))
        if (
            unknown or any(each.gap for each in values.gaps)
        ) and "requires kubeVersion" not in refusal.message:
            raise OpaqueError(f"with some values missing, {refusal.message}")
        self.note(refusal)
        raise InputError.of([])  # it has been said, with its place

    def _post_render(self, documents: list[Document]) -> list[Document]:
        steps = [self.with_images(each.get("kustomize") or {}) for each in maps(self._spec("postRenderers"))]
        default = "nohooks" if self.given.flux.may(Quirk.SKIPS_HOOKS) else "combined"
        strategy = self._spec("postRenderStrategy") or default
        hooks = [each for each in documents if strategy != "combined" and is_hook(each.objects[0])]
        documents = [each for each in documents if each not in hooks]
        _require_readable(documents)
        _require_readable(hooks if strategy == "separate" else [])
        for step in (each for each in steps if each.get("patches") or each.get("images")):
            documents, missed = kustomize.post_render(self.runner, documents, step)
            if strategy == "separate" and hooks:
                hooks, also = kustomize.post_render(self.runner, hooks, step)
                missed = [patch for patch in missed if patch in also]
            for remark in unmatched(missed):
                self.note(remark)
            if strategy == "nohooks" and any(map(is_workload_patch, maps(step.get("patches")))):
                self._note_unpatched(objects_in(hooks))
        return documents + hooks

    def _note_unpatched(self, hooks: list[Object]) -> None:
        for data in filter(is_workload, filter(self._is_applied, hooks)):
            message = f"`workloads` doesn't reach the hook {data['kind']} {data['metadata']['name']}"
            hint = "Flux patches hooks from 2.9 on; until then, set this in the chart's values"
            self.note(Remark(message, hint, warning=True))

    def _is_applied(self, data: Object) -> bool:
        """Tells whether Flux ever makes an object: tests and hooks may be switched off."""
        if not is_hook(data):
            return True
        events = str(data["metadata"]["annotations"]["helm.sh/hook"]).split(",")
        if any(event.strip().startswith("test") for event in events):
            return bool(self._spec("test", "enable"))
        return not all(self._spec(action, "disableHooks") for action in ("install", "upgrade"))


def _apis(documents: list[Document]) -> frozenset[str]:
    return frozenset(api for crd in filter(is_crd, objects_in(documents)) for api in served_apis(crd))


def _require_readable(documents: list[Document]) -> None:
    """Raises for what `helm template` lets through, and the post-renderer that Flux always runs doesn't."""
    hint = "Flux's post-renderer refuses that; change the values that cause it, or the chart"
    for document in documents:
        nameless = [f"a {x['kind']} with no name" for x in document.objects if not x["metadata"]["name"]]
        for flaw in (*document.flaws, *nameless):
            raise InputError(f"{document.source} holds {flaw}", hint=hint)
    named = ((x["apiVersion"], identify(x)) for x in objects_in(documents))
    counted = Counter((api, x._replace(namespace=x.namespace or "default")) for api, x in named)
    for _, twice in (key for key, times in counted.items() if times > 1):
        raise InputError(f"the chart makes {twice.kind} {twice.name} twice", hint=hint)


def _secrets(release: Object, values: Values) -> list[str]:
    inline = release["spec"].get("values")
    shown = dict(walk(masked(inline)))
    hidden = [x for path, x in walk(inline) if not isinstance(x, dict | list) and shown.get(path) != x]
    hidden += [read_map(text.encode()) or text for text in values.secrets]
    return [
        str(leaf) for _, leaf in walk(hidden) if isinstance(leaf, str | int) and not isinstance(leaf, bool)
    ]
