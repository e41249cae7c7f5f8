"""One cluster's plan to its files."""

from __future__ import annotations

from functools import partial

from stackgen.base.errors import InputError, Problems
from stackgen.compiler.flux.context import FluxContext
from stackgen.compiler.flux.finish import check_lockdown
from stackgen.compiler.flux.folder import Folder, build_folder
from stackgen.compiler.flux.kustomization import build_kustomization
from stackgen.compiler.flux.kustomize_files import listing, to_file
from stackgen.compiler.flux.namespaces import build_namespaces
from stackgen.compiler.flux.nested import has_remote_manifests
from stackgen.compiler.flux.ownership import Owners, check_file_names, claims
from stackgen.compiler.flux.paths import chart_folder
from stackgen.compiler.flux.root import build_connectivity_probe, build_link, build_spokes, build_sync
from stackgen.compiler.flux.sides import warn_of_wrong_side
from stackgen.compiler.manifests.applied import applied_objects
from stackgen.compiler.manifests.sizes import SURELY_SMALL, check_size
from stackgen.model import layout
from stackgen.model.files import FileTree
from stackgen.model.output import RenderedAddon, RenderedCluster
from stackgen.model.plan import AddonPlan, ClusterPlan, Object, Resource

_SPOKE_LIST = to_file([listing(layout.SYNC_FILE)])


def render_cluster(cluster: ClusterPlan, problems: Problems) -> RenderedCluster:
    site = FluxContext(cluster)
    site.sync = build_sync(site)
    rendered = RenderedCluster(site.sync, {}, {layout.SYNC_FILE: to_file(site.sync)})
    if cluster.spoke:
        rendered.link = build_link(site)
    elif cluster.spoke_namespaces is not None:
        rendered.spokes = build_spokes(site)
    owners = Owners(cluster.flux_namespace, problems)
    for data in rendered.own:
        owners.claim_for_root(data)
    for name, addon in cluster.addons.items():
        try:
            _add(addon, site, rendered, problems)
            mine = rendered.addons[name]
            owners.claim_all(
                mine.once(addon, "claims", partial(claims, addon, mine, bool(cluster.spoke))), name
            )
        except InputError as error:
            problems.add(error.at(addon.mark).problems, name)
    rendered.addons = dict(sorted(rendered.addons.items()))
    listed = [
        *filter(None, (rendered.link, rendered.spokes)),
        *(x.kustomization for x in rendered.addons.values()),
    ]
    namespaces = build_namespaces(cluster, rendered.addons, problems)
    if cluster.spoke:
        warn_of_wrong_side(site, problems)
        rendered.files[layout.LINK_FILE] = to_file([*namespaces, build_connectivity_probe(site)])
        rendered.files["kustomization.yaml"] = _SPOKE_LIST  # or the hub would apply every file here
    elif rendered.spokes:
        rendered.files[layout.SPOKES_MARKER] = layout.HEADER.encode()
    rendered.files[layout.ADDONS_FILE] = to_file(listed if cluster.spoke else namespaces + listed)
    own = (layout.SYNC_FILE, layout.LINK_FILE, layout.ADDONS_FILE)
    if any(len(rendered.files.get(path, b"")) > SURELY_SMALL for path in own):
        _check_sizes(cluster, rendered, namespaces, problems)
    return rendered


def _build(addon: AddonPlan, site: FluxContext, dependencies: list[Object]) -> tuple[RenderedAddon, Folder]:
    folder = build_folder(addon, site)
    kustomization = build_kustomization(addon, folder, site, dependencies)
    applier = folder.objects[0] if has_remote_manifests(addon, site) else kustomization

    def applied() -> list[Resource]:
        made = [Resource(data, addon.mark, made=True) for data in folder.objects]
        manifests = addon.bundle.objects if addon.bundle else []
        return applied_objects(made, manifests, kustomization, applier, addon.mark)

    built = RenderedAddon(kustomization, folder.objects, [], None if site.spoke else site.context, applier)
    built.applied = built.once(addon, "applied", applied)
    return built, folder


def _add(addon: AddonPlan, site: FluxContext, rendered: RenderedCluster, problems: Problems) -> None:
    dependencies = [
        rendered.addons[name].kustomization for name in addon.waits_for if name in rendered.addons
    ]
    mine, folder = _build(addon, site, dependencies)
    if mine.kustomization["spec"].get("suspend"):
        message = "a suspended Kustomization blocks its dependants for good"
        problems.warn(message, addon.mark, "use `paused: true`", addon.name)
    for data in (*folder.objects[::-1], mine.kustomization) if site.cluster.lockdown else ():
        check_lockdown(data, addon.mark, of_addon=True)
    if site.spoke:
        mine.shared = lambda key, derive: site.shared(
            addon, key, lambda at: derive(mine if at is site else _build(addon, at, [])[0])
        )
    rendered.addons[addon.name] = mine
    files = {f"addons/{addon.name}/{path}": content for path, content in folder.files.items()}
    if addon.local_chart:
        files |= {
            f"{chart_folder(addon)}/{path}": content for path, content in addon.local_chart.files.items()
        }
    if len(files) > 1:
        addon.once("checked", lambda: _check_manifests(mine.applied, files))
    rendered.files |= files


def _check_manifests(applied: list[Resource], files: FileTree) -> None:
    check_file_names(files)
    for resource in applied:
        if not resource.made:
            check_size(resource.data, resource.mark)


def _check_sizes(
    cluster: ClusterPlan, rendered: RenderedCluster, namespaces: list[Object], problems: Problems
) -> None:
    for name, addon in rendered.addons.items():
        with problems.catching(name):
            hint = "move large patches into a kustomization among the manifests"
            check_size(addon.kustomization, cluster.addons[name].mark, hint)
    for data in (*rendered.own, *namespaces):
        with problems.catching():
            check_size(data, cluster.cluster.layer.mark, "set less in `flux.root` or `namespaceMetadata`")
