"""Build one addon as Flux's controllers would."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import filterfalse

from stackgen.adapters.tools.find import MissingProgramError
from stackgen.base.errors import ExternalError, InputError
from stackgen.base.tree import dig, dotted, walk
from stackgen.compiler.manifests.workloads import is_workload, is_workload_patch
from stackgen.deep.content.chart import read_map
from stackgen.deep.content.contents import ChartUse, Contents, Item, Remark, Unseen, gap, is_hook, maps, texts
from stackgen.deep.content.inputs import OUTPUT, AddonInput
from stackgen.deep.content.kustomization import FIELDS, RemoteBaseError, own_tags, with_merged_images
from stackgen.deep.content.quirks import as_flux_reads
from stackgen.deep.content.refusals import helm_refusal, scrubbed
from stackgen.deep.content.values import Values, gather_values
from stackgen.deep.sources import OpaqueError, Sources, find_source
from stackgen.deep.tools import helm, kustomize
from stackgen.deep.tools.content import Content, content_of
from stackgen.deep.tools.documents import Document
from stackgen.deep.tools.runner import ProgramError, Runner
from stackgen.model.files import inner_path
from stackgen.model.flux_names import is_kustomization, is_release, namespace_for, placement
from stackgen.model.flux_versions import Quirk
from stackgen.model.layout import CLUSTER_LABEL, RELEASE_FILE, ROOT_FOLDER
from stackgen.model.lock import source_key
from stackgen.model.masking import masked
from stackgen.model.plan import Identity, Object, identify

_DEEPEST = 4


class NeedsApisError(Exception):
    """A chart asks which CRDs there are, so the addon's dependencies must be built first."""


class AddonBuild:
    """The build of one addon's manifests, chart and source.

    With `mirrored` off, images keep their upstream names. `lenient` turns a failed fetch into a remark.
    """

    def __init__(
        self, given: AddonInput, runner: Runner, sources: Sources, *, mirrored: bool, lenient: bool
    ) -> None:
        self._given = given
        self._runner = runner
        self._sources = sources
        self._mirrored = mirrored
        self._lenient = lenient
        self._files = dict(given.files)
        self._contents = Contents()
        self._about: Identity | None = None

    def run(self, apis: frozenset[str] | None) -> Contents:
        """Builds the addon, with the HelmReleases and Kustomizations in it, and returns what it holds.

        `apis` are those that the addon's dependencies define. Without them, it may raise NeedsApisError.
        """
        with self._failures_as_remarks(None):
            self._contents.items += [Item(data, remote=self._given.on_hub) for data in self._own_objects()]
        pending = list(self._contents.items)
        for depth in range(_DEEPEST + 1):
            known = len(self._contents.items)
            for item in pending:
                if is_release(item.data) or is_kustomization(item.data):
                    with self._failures_as_remarks(item.identity()):
                        if depth == _DEEPEST:
                            raise OpaqueError("it is nested too deeply")
                        self._open(item, apis)
            pending = self._contents.items[known:]
        return self._contents

    def _add_remark(self, remark: Remark) -> None:
        self._contents.remarks.append(remark._replace(about=self._about))

    @contextmanager
    def _failures_as_remarks(self, about: Identity | None) -> Iterator[None]:
        """Catches a failure of the block as a remark on `about`, and marks the contents as partial."""
        self._about, why = about, Unseen.OPAQUE
        subject, at = about or "the addon's folder", ("source",) if about else ("manifests",)
        try:
            yield
            return
        except OpaqueError as reason:
            self._add_remark(gap(f"{subject} is not looked into: {reason}"))
        except RemoteBaseError as url:
            self._add_remark(
                gap(f"{subject} is not looked into: kustomize would fetch {url}, which has no pin")
            )
        except ProgramError as error:
            why, message = Unseen.BROKEN, f"kustomize can't build {subject}: {scrubbed(str(error))}"
            self._add_remark(
                Remark(message, "Flux would fail likewise", ("patches",) if "patch" in message else at)
            )
        except (InputError, ExternalError) as error:
            if isinstance(error, MissingProgramError) or not (self._lenient or isinstance(error, InputError)):
                raise
            for problem in error.problems:
                self._add_remark(Remark(problem.message, problem.hint))
            why = Unseen.BROKEN if isinstance(error, InputError) else Unseen.UNFETCHED
        self._contents.unseen[str(about or "")] = why, self._contents.remarks[-1].message

    def _own_objects(self) -> list[Object]:
        spec, folder = json.loads(self._given.spec), f"addons/{self._given.name}"
        if "path" in spec:
            raise OpaqueError(f"its Kustomization reads {spec['path']}")
        self._note_variables(spec)
        self._contents.forces = bool(spec.get("force"))
        files = {path: content for path, content in self._files.items() if path.startswith("addons/")}
        if list(files) == [f"{folder}/{RELEASE_FILE}"] and not spec.keys() & set(FIELDS):
            return _objects(self._runner.documents.read(*files.values()))
        return _objects(kustomize.build(self._runner, content_of(files), folder, spec))

    def _note_variables(self, spec: Object) -> None:
        if spec.get("postBuild"):
            self._add_remark(gap("the variables of postBuild are not substituted"))

    def _open(self, item: Item, apis: frozenset[str] | None) -> None:
        user = self._contents.owners[str(self._about)] = _placed(item)
        neighbours = [_placed(each) for each in self._contents.items]
        if not isinstance(user.get("spec"), dict):
            raise InputError(f"{self._about} has no spec", hint="give it one")
        found = self._release(user, neighbours, apis) if is_release(user) else self._nested(user, neighbours)
        has_kubeconfig = bool(user["spec"].get("kubeConfig"))
        remote = (
            not has_kubeconfig if self._given.on_hub and not item.owner else item.remote or has_kubeconfig
        )
        self._contents.items += [each._replace(owner=str(self._about), remote=remote) for each in found]

    def _nested(self, nested: Object, neighbours: list[Object]) -> list[Item]:
        if str(nested["spec"].get("path")).startswith(OUTPUT):  # a spoke's manifests
            spec, content = nested["spec"], content_of(self._files)
            self._note_variables(spec)
            return [
                Item(x)
                for x in _objects(
                    kustomize.build(self._runner, content, spec["path"].removeprefix(OUTPUT), spec)
                )
            ]
        spec = self._with_images(nested["spec"])
        source = find_source(spec.get("sourceRef"), nested, neighbours)
        if _reads_own_output(source, spec):
            return []
        content = self._sources.fetch(source, None, self._given.mirrors)
        if source["spec"].get("ignore") or source["spec"].get("include") or ".sourceignore" in content.files:
            self._add_remark(gap("the source's ignore and include rules are not applied", at=("source",)))
        self._note_variables(spec)
        ours = int(bool(placement({"spec": {"patches": maps(spec.get("patches"))[:1]}})))
        folder = _folder(spec.get("path"))
        if key := source_key(source, nested):
            self._contents.source_images[key] = own_tags(content.files, folder)
        if not self._given.flux.may(Quirk.REPLACES_IMAGES):
            spec = with_merged_images(content.files, folder, spec)
        built = kustomize.build_checked(self._runner, content, folder, spec, ours)
        self._note_unmatched(built.unmatched)
        return [Item(data, "source") for data in _objects(built.documents)]

    def _release(self, release: Object, neighbours: list[Object], apis: frozenset[str] | None) -> list[Item]:
        content, wanted, url = self._chart_source(release, neighbours)
        named = texts(wanted.get("valuesFiles"))
        chart, files = self._sources.chart(content, _folder(wanted.get("chart")), named)
        self._contents.charts.append(ChartUse(chart.name, str(chart.metadata.get("version")), url))
        self._contents.chart_names[str(self._about)] = chart.name
        self._contents.tells_upgrades |= chart.tells_upgrades
        if chart.asks_for_crds and apis is None:
            raise NeedsApisError
        values = gather_values(release, neighbours)
        values.files[:0] = _defaults(content, named, optional=bool(wanted.get("ignoreMissingValuesFiles")))
        for remark in values.gaps:
            self._add_remark(remark)
        if chart.metadata.get("kubeVersion") and not self._given.kubernetes:
            hint = "give the cluster's version in `kubernetes`"
            self._add_remark(
                gap("the chart's kubeVersion is checked only against Helm's own", hint, ("chart",))
            )
        if not named and isinstance(inline := release["spec"].get("values"), dict):
            for path, hint in chart.unknown_keys(inline):
                message = f"the chart doesn't know the value {dotted(path)}"
                self._add_remark(Remark(message, hint, ("values", *path), warning=True))
        apis = Contents(self._contents.items).apis.union(apis or ()) if chart.asks_for_crds else frozenset()
        fresh = "/".join(identify(release)[2:]) in self._given.fresh
        upgrade = self._given.upgrade and chart.tells_upgrades and not fresh and not chart.looks_up
        try:
            documents = helm.template(
                self._runner, files, release, values, self._given.kubernetes, apis, upgrade=upgrade
            )
        except ProgramError as error:
            refusal = helm_refusal(str(error), _secrets(release, values))
            if any(each.gap for each in values.gaps) and "requires kubeVersion" not in refusal.message:
                raise OpaqueError(f"with some values missing, {refusal.message}") from None
            self._add_remark(refusal)
            raise InputError.of([]) from None  # it has been said, with its place
        crds = [each for each in documents if helm.from_crd_folder(each)]
        rest = self._post_render(release, [each for each in documents if not helm.from_crd_folder(each)])
        namespace = namespace_for(release, "targetNamespace")
        items = [
            Item(data, via, namespace=namespace)
            for via, listed in (("crds", crds), ("chart", rest))
            for data in _objects(listed)
        ]
        items, remarks = as_flux_reads(items, self._given.flux)
        for remark in remarks:
            self._add_remark(remark)
        return items

    def _chart_source(self, release: Object, neighbours: list[Object]) -> tuple[Content, Object, str]:
        """Returns a chart's source files, its spec with its folder in them as `chart`, and its URL."""
        wanted, user = dig(release, "spec", "chart", "spec"), release
        if str(dig(wanted, "chart")).startswith(OUTPUT):
            charts = {path: content for path, content in self._files.items() if path.startswith("charts/")}
            return content_of(charts), {**wanted, "chart": wanted["chart"].removeprefix(OUTPUT)}, ""
        source = find_source(dig(wanted, "sourceRef") or release["spec"].get("chartRef"), user, neighbours)
        if source["kind"] == "HelmChart":
            wanted = source.get("spec")
            source = find_source(dig(wanted, "sourceRef"), source, neighbours)
        content = self._sources.fetch(source, wanted, self._given.mirrors)
        folder = dig(wanted, "chart") if source["kind"] == "GitRepository" else "."
        return content, {**(wanted or {}), "chart": folder}, source["spec"]["url"]

    def _post_render(self, release: Object, documents: list[Document]) -> list[Document]:
        steps = [
            self._with_images(each.get("kustomize") or {})
            for each in maps(release["spec"].get("postRenderers"))
        ]
        default = "nohooks" if self._given.flux.may(Quirk.SKIPS_HOOKS) else "combined"
        strategy = release["spec"].get("postRenderStrategy") or default
        hooks = [each for each in documents if strategy != "combined" and is_hook(each.objects[0])]
        documents = [each for each in documents if each not in hooks]
        for step in (each for each in steps if each.get("patches") or each.get("images")):
            documents, unmatched = kustomize.post_render(self._runner, documents, step)
            if strategy == "separate" and hooks:
                hooks, missed = kustomize.post_render(self._runner, hooks, step)
                unmatched = [patch for patch in unmatched if patch in missed]
            self._note_unmatched(unmatched)
            if strategy == "nohooks" and any(map(is_workload_patch, maps(step.get("patches")))):
                self._note_unpatched_hooks(_objects(hooks))
        return documents + hooks

    def _note_unpatched_hooks(self, hooks: list[Object]) -> None:
        for data in filter(is_workload, hooks):
            message = f"`workloads` doesn't reach the hook {data['kind']} {data['metadata']['name']}"
            hint = "Flux patches hooks from 2.9 on; until then, set this in the chart's values"
            self._add_remark(Remark(message, hint, warning=True))

    def _with_images(self, spec: Object) -> Object:
        if self._mirrored:
            return spec
        listed = maps(spec.get("images"))
        return {**spec, "images": [*filterfalse(self._given.mirrors.is_rename, listed)]}

    def _note_unmatched(self, patches: list[Object]) -> None:
        for patch in filterfalse(is_workload_patch, patches):
            message = f"the patch for {json.dumps(patch['target'], sort_keys=True)} matches nothing"
            self._add_remark(
                Remark(message, "check its kind, name and namespace at this version", patch=patch)
            )


def _objects(documents: list[Document]) -> list[Object]:
    return [data for document in documents for data in document.objects]


def _reads_own_output(source: Object, spec: Object) -> bool:
    """Tells whether a Kustomization is another cluster's root. That cluster is checked from its inputs."""
    cluster = dig(source, "metadata", "labels", CLUSTER_LABEL)
    return bool(cluster) and str(spec.get("path")).endswith(f"/{cluster}/{ROOT_FOLDER}")


def _placed(item: Item) -> Object:
    if not item.namespace:
        return item.data
    return {
        **item.data,
        "metadata": {**item.data["metadata"], "namespace": identify(item.data).namespace or item.namespace},
    }


def _folder(path: object) -> str:
    return inner_path(str(path or "")) or "."


def _defaults(content: Content, paths: list[str], *, optional: bool) -> list[str]:
    found = [path for path in map(_folder, paths) if path in content.files]
    if len(found) < len(paths) and not optional:
        raise InputError(f"the source lacks one of {', '.join(paths)}", hint="check the chart's valuesFiles")
    return [content.files[path].decode(errors="replace") for path in found]


def _secrets(release: Object, values: Values) -> list[str]:
    inline = release["spec"].get("values")
    shown = dict(walk(masked(inline)))
    hidden = [x for path, x in walk(inline) if not isinstance(x, dict | list) and shown.get(path) != x]
    hidden += [read_map(text.encode()) or text for text in values.secrets]
    return [
        str(leaf) for _, leaf in walk(hidden) if isinstance(leaf, str | int) and not isinstance(leaf, bool)
    ]
