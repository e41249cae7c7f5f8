"""Build one addon as Flux's controllers would."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import filterfalse

from stackgen.adapters.tools.find import MissingProgramError
from stackgen.base.errors import ExternalError, InputError, join_names
from stackgen.base.tree import dig
from stackgen.deep.content.contents import Contents, Item, Remark, Unseen, gap, maps
from stackgen.deep.content.inputs import OUTPUT, AddonInput
from stackgen.deep.content.kustomization import FIELDS, RemoteBaseError, own_tags, with_merged_images
from stackgen.deep.content.metadata import with_metadata
from stackgen.deep.content.refusals import scrubbed, unmatched
from stackgen.deep.content.variables import Variables
from stackgen.deep.release import ReleaseBuild
from stackgen.deep.sources import OpaqueError, Sources, find_source, folder_in
from stackgen.deep.tools import kustomize
from stackgen.deep.tools.content import content_of
from stackgen.deep.tools.documents import Document, objects_in
from stackgen.deep.tools.runner import ProgramError, Runner
from stackgen.model.flux_names import is_kustomization, is_release, placement
from stackgen.model.flux_versions import Quirk
from stackgen.model.layout import CLUSTER_LABEL, RELEASE_FILE, ROOT_FOLDER
from stackgen.model.lock import source_key
from stackgen.model.plan import Identity, Object, identify

_DEEPEST = 4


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
        self._held: list[Object] = []  # other addons' manifests, with its values or variables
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
        spec = json.loads(self._given.spec)
        if "path" in spec:
            raise OpaqueError(f"its Kustomization reads {spec['path']}")
        self._contents.forces = bool(spec.get("force"))
        for other in self._given.reads:
            with suppress(ProgramError, InputError, RemoteBaseError):  # which that addon reports
                self._held += self._folder_of(other)
        return self._finished(self._folder_of(self._given), spec, str(spec.get("namespace")), [])

    def _folder_of(self, given: AddonInput) -> list[Object]:
        spec, folder = json.loads(given.spec), f"addons/{given.name}"
        files = {path: content for path, content in given.files if path.startswith("addons/")}
        if not files:
            raise InputError("its folder is missing from the output", hint="restore it from git")
        if list(files) == [f"{folder}/{RELEASE_FILE}"] and not spec.keys() & set(FIELDS):
            return objects_in(self._runner.documents.read(*files.values()))
        return objects_in(kustomize.build(self._runner, content_of(files), folder, spec))

    def _finished(
        self, built: list[Object], spec: Object, namespace: str, others: list[Object]
    ) -> list[Object]:
        """Returns what kustomize built with a Kustomization's variables and common metadata."""
        if isinstance(spec.get("postBuild"), dict):
            variables = Variables(spec["postBuild"], namespace, [*self._held, *others, *built])
            built = [*map(variables.applied, built)]
            if variables.unknown:
                self._contents.lacks_variables = True
                listed = join_names(sorted(variables.unknown))
                self._add_remark(gap(f"postBuild's {listed} can't be known here, and is not substituted"))
            if variables.unset:
                message = f"postBuild doesn't set {join_names(sorted(variables.unset))}"
                hint = f"{Quirk.FAILS_ON_UNSET}; set it, give it a default, or write $${{…}}"
                self._add_remark(
                    Remark(message, hint, warning=not self._given.flux.may(Quirk.FAILS_ON_UNSET))
                )
        return [with_metadata(data, spec.get("commonMetadata")) for data in built]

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

    def _release(self, release: Object, neighbours: list[Object], apis: frozenset[str] | None) -> list[Item]:
        return ReleaseBuild(
            release=release,
            neighbours=[*neighbours, *self._held],
            given=self._given,
            contents=self._contents,
            runner=self._runner,
            sources=self._sources,
            with_images=self._with_images,
            note=self._add_remark,
        ).run(apis)

    def _nested(self, nested: Object, neighbours: list[Object]) -> list[Item]:
        spec = nested["spec"]
        if str(spec.get("path")).startswith(OUTPUT):  # a spoke's manifests
            content, folder = content_of(dict(self._given.files)), spec["path"].removeprefix(OUTPUT)
            via, documents = "manifests", kustomize.build(self._runner, content, folder, spec)
        else:
            via, documents = "source", self._source(nested, neighbours)
        built = self._finished(objects_in(documents), spec, identify(nested).namespace, neighbours)
        return [Item(data, via) for data in built]

    def _source(self, nested: Object, neighbours: list[Object]) -> list[Document]:
        spec = self._with_images(nested["spec"])
        source = find_source(spec.get("sourceRef"), nested, neighbours)
        if _reads_own_output(source, spec):
            return []
        content = self._sources.fetch(source, None, self._given.mirrors)
        if source["spec"].get("ignore") or source["spec"].get("include") or ".sourceignore" in content.files:
            self._add_remark(gap("the source's ignore and include rules are not applied", at=("source",)))
        ours = int(bool(placement({"spec": {"patches": maps(spec.get("patches"))[:1]}})))
        folder = folder_in(spec.get("path"))
        if key := source_key(source, nested):
            self._contents.source_images[key] = own_tags(content.files, folder)
        if not self._given.flux.may(Quirk.REPLACES_IMAGES):
            spec = with_merged_images(content.files, folder, spec)
        built = kustomize.build_checked(self._runner, content, folder, spec, ours)
        for remark in unmatched(built.unmatched):
            self._add_remark(remark)
        return built.documents

    def _with_images(self, spec: Object) -> Object:
        if self._mirrored:
            return spec
        listed = maps(spec.get("images"))
        return {**spec, "images": [*filterfalse(self._given.mirrors.is_rename, listed)]}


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
