"""What one addon's Kustomization applies."""

from __future__ import annotations

from dataclasses import dataclass

from stackgen.base.tree import ABSENT, frozen
from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.helm_release import build_release, own_values
from stackgen.compiler.flux.kustomize_files import manifest_files, to_file
from stackgen.compiler.flux.nested import build_for_manifests, build_for_source, has_remote_manifests
from stackgen.compiler.manifests.sizes import SURELY_SMALL, check_size
from stackgen.model.files import FileTree
from stackgen.model.layout import RELEASE_FILE
from stackgen.model.plan import AddonPlan, Object
from stackgen.yamlio.emit import emit

_NO_VALUES = "q2v7values0x"


@dataclass
class Folder:
    files: FileTree
    objects: list[Object]  # those that stackgen made, the HelmRelease or nested Kustomization last


def build_folder(addon: AddonPlan, site: FluxContext) -> Folder:
    # This one names the cluster's folder, so no two clusters share it.
    nested = [build_for_manifests(addon, site)] if has_remote_manifests(addon, site) else []
    objects = [*nested, *site.shared(addon, "objects", lambda at: _objects(addon, at))]
    form = None
    if addon.memo is not None and addon.values is not ABSENT and addon.values:
        objects[-1] = _with_values(objects[-1], addon.values)
        form = None if nested else site.form(addon, "release", lambda at, _: _around_values(addon, at))
    files = (
        _files(addon, site, objects)
        if site.spoke
        else addon.once(("files", site.context), lambda: _files(addon, site, objects))
    )
    if not objects:
        return Folder(files, objects)
    if form:
        head, tail = (
            (text.replace(site.blank, site.cluster.cluster.name) for text in form) if site.spoke else form
        )
        values = emit({"spec": {"values": addon.values}}).removeprefix("spec:\n")
        content = f"{head}{values}{tail}".encode()
    else:
        content = to_file(objects)
    for data in objects if len(content) > SURELY_SMALL else ():
        check_size(data, addon.mark, "move large values into valuesFrom, or patch less")
    return Folder({RELEASE_FILE: content, **files}, objects)


def _with_values(release: Object, values: object) -> Object:
    return {**release, "spec": {**release["spec"], "values": values}}


def _around_values(addon: AddonPlan, site: FluxContext) -> list[str]:
    """The release's file before and after its values."""
    *sources, release = _objects(addon, site)
    text = to_file([*sources, _with_values(release, _NO_VALUES)]).decode()
    return text.rsplit(f"  values: {_NO_VALUES}\n", 1)


def _objects(addon: AddonPlan, site: FluxContext) -> list[Object]:
    """Where clusters share them, they are without the values."""
    objects: list[Object] = []
    if addon.spec.chart:
        values = None if addon.memo is not None or addon.values is ABSENT else addon.values or None
        objects = build_release(addon.spec.chart, values, addon, site)
    elif addon.spec.source:
        objects = build_for_source(addon.spec.source, addon, site)
    return objects if addon.memo is None else frozen(objects)


def _files(addon: AddonPlan, site: FluxContext, objects: list[Object]) -> FileTree:
    if not addon.has_manifests:
        return {}
    return manifest_files(addon, site, own_values(objects[-1], addon, site) if addon.spec.chart else [])
