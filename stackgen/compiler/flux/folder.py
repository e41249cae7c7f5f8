"""What one addon's Kustomization applies."""

from __future__ import annotations

from dataclasses import dataclass

from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.helm_release import build_release, own_values
from stackgen.compiler.flux.kustomize_files import manifest_files, to_file
from stackgen.compiler.flux.nested import build_for_manifests, build_for_source, has_remote_manifests
from stackgen.model.files import FileTree
from stackgen.model.layout import RELEASE_FILE
from stackgen.model.plan import AddonPlan, Object, Resource


@dataclass
class Folder:
    files: FileTree
    objects: list[Object]  # those that stackgen made, the HelmRelease or nested Kustomization last


def build_folder(addon: AddonPlan, context: FluxContext) -> Folder:
    objects = [build_for_manifests(addon, context)] if has_remote_manifests(addon, context) else []
    values: list[Resource] = []
    for release in addon.releases:
        assert release.spec.chart
        objects += build_release(release.spec.chart, release, context)
        values += [each for each in own_values(objects[-1], release, context) if each not in values]
    if addon.spec.source:
        objects += build_for_source(addon.spec.source, addon, context)
    files = {RELEASE_FILE: to_file(objects)} if objects else {}
    if addon.has_manifests:
        files |= manifest_files(addon, context, values)
    return Folder(files, objects)
