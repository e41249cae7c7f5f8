"""One addon's plan to its objects and files, with no help from the cache."""

from __future__ import annotations

import json

from stackgen.base.errors import InputError
from stackgen.compiler.flux.context import FluxContext, Name
from stackgen.compiler.flux.finish import check_lockdown
from stackgen.compiler.flux.folder import Folder, build_folder
from stackgen.compiler.flux.kustomization import addon_version, build_kustomization, with_digest
from stackgen.compiler.flux.nested import has_remote_manifests
from stackgen.compiler.flux.ownership import check_file_names
from stackgen.compiler.flux.paths import chart_folder
from stackgen.compiler.manifests.applied import applied_objects
from stackgen.compiler.manifests.sizes import SURELY_SMALL, check_size
from stackgen.compiler.manifests.substitution import is_substituted
from stackgen.model.digest import digest_of
from stackgen.model.files import FileTree
from stackgen.model.inputs.addon import has_flux_variable
from stackgen.model.layout import RELEASE_FILE
from stackgen.model.output import RenderedAddon
from stackgen.model.plan import AddonPlan, Object, Resource
from stackgen.yamlio.emit import emit


def render_addon(addon: AddonPlan, context: FluxContext, dependencies: list[Name]) -> RenderedAddon:
    """Build and check one addon. `dependencies` are the Kustomizations that its own waits for."""
    folder = build_folder(addon, context)
    check_release_size(addon, folder)
    kustomization = build_kustomization(addon, folder, context, dependencies)
    _check_versions(addon, kustomization)
    kustomization = with_digest(kustomization, addon_digest(addon, emit(kustomization["spec"]), folder.files))
    rendered = assemble(addon, context, kustomization, folder)
    for data in (*folder.objects[::-1], kustomization) if context.lockdown else ():
        check_lockdown(data, addon.mark, of_addon=True)
    check_file_names(rendered.files)
    for resource in rendered.applied:
        if not resource.made:
            check_size(resource.data, resource.mark)
    return rendered


def _check_versions(addon: AddonPlan, kustomization: Object) -> None:
    """Raise if a chart's version has a variable that the Kustomization won't fill in."""
    for release in addon.releases:
        version = release.spec.chart.version if release.spec.chart else None
        if has_flux_variable(version) and not is_substituted({}, kustomization["spec"].get("postBuild")):
            hint = "write `${{ vars.NAME }}`, or give the variable under flux.kustomization.spec.postBuild"
            raise InputError(
                f"nothing fills in the version '{version}'", release.at("chart", "version"), hint
            )


def addon_digest(addon: AddonPlan, spec: str, files: FileTree) -> str:
    """Return the digest of an addon's Kustomization, its files, and what it sets on its Namespace.

    The Namespace is applied before the Kustomization runs, so a cluster with this digest has that too.
    """
    for part in (addon, *addon.charts.values()):
        metadata = part.spec.namespace_metadata
        if metadata and (metadata.labels or metadata.annotations):
            spec += json.dumps([part.spec.namespace, metadata.labels, metadata.annotations], sort_keys=True)
    return digest_of(spec, files)


def check_release_size(addon: AddonPlan, folder: Folder) -> None:
    for data in folder.objects if len(folder.files.get(RELEASE_FILE, b"")) > SURELY_SMALL else ():
        check_size(data, addon.mark, "move large values into valuesFrom, or patch less")


def applied_by(
    addon: AddonPlan, made: list[Object], kustomization: Object, applier: Object
) -> list[Resource]:
    """Work out what Flux will apply of the objects that stackgen `made`, and of the addon's manifests."""
    own = [Resource(data, addon.mark, made=True) for data in made]
    return applied_objects(
        own, addon.bundle.objects if addon.bundle else [], kustomization, applier, addon.mark
    )


def assemble(addon: AddonPlan, context: FluxContext, kustomization: Object, folder: Folder) -> RenderedAddon:
    """Put an addon's parts together."""
    applier = folder.objects[0] if has_remote_manifests(addon, context) else kustomization
    applied = applied_by(addon, folder.objects, kustomization, applier)
    files = {f"addons/{addon.name}/{path}": content for path, content in folder.files.items()}
    for release in addon.releases:
        if chart := release.local_chart:
            files |= {f"{chart_folder(release)}/{path}": content for path, content in chart.files.items()}
    versions = {name: addon_version(chart) for name, chart in addon.charts.items()}
    return RenderedAddon(kustomization, folder.objects, applied, applier, files, versions)
