"""One cluster's plan to its files."""

from __future__ import annotations

from stackgen.errors import InputError, Problems
from stackgen.flux.folder import Folder, build_folder, to_file
from stackgen.flux.kustomization import build_kustomization
from stackgen.flux.ownership import Owners, check_manifests
from stackgen.flux.paths import chart_folder
from stackgen.flux.root import build_namespaces, build_sync
from stackgen.model import layout
from stackgen.model.output import RenderedAddon, RenderedCluster
from stackgen.model.plan import AddonPlan, ClusterPlan


def render_cluster(cluster: ClusterPlan, problems: Problems) -> RenderedCluster:
    sync = build_sync(cluster)
    rendered = RenderedCluster(sync, {}, {layout.SYNC_FILE: to_file(sync)})
    owners = Owners(cluster.flux_namespace, problems)
    for data in sync:
        owners.claim_for_root(data)
    folders: dict[str, Folder] = {}
    for name, addon in cluster.addons.items():
        try:
            folders[name] = build_folder(addon, cluster, sync[0])
            _add(addon, folders[name], cluster, rendered, problems)
            _claim(addon, rendered.addons[name], owners)
        except InputError as error:
            problems.add(error.at(addon.mark).problems, name)
    rendered.addons = dict(sorted(rendered.addons.items()))
    kustomizations = [addon.kustomization for addon in rendered.addons.values()]
    rendered.files[layout.ADDONS_FILE] = to_file(
        build_namespaces(cluster, folders, problems) + kustomizations
    )
    return rendered


def _add(
    addon: AddonPlan, folder: Folder, cluster: ClusterPlan, rendered: RenderedCluster, problems: Problems
) -> None:
    dependencies = [
        rendered.addons[name].kustomization for name in addon.waits_for if name in rendered.addons
    ]
    kustomization = build_kustomization(addon, folder, cluster, rendered.sync, dependencies, problems)
    resources = addon.bundle.objects if addon.bundle else []
    rendered.addons[addon.name] = RenderedAddon(kustomization, folder.objects, [r.data for r in resources])
    files = {f"addons/{addon.name}/{path}": content for path, content in folder.files.items()}
    if addon.local_chart:
        files |= {
            f"{chart_folder(addon)}/{path}": content for path, content in addon.local_chart.files.items()
        }
    if len(files) > 1:
        check_manifests(resources, files, addon.name, addon.mark, problems)
    rendered.files |= files


def _claim(addon: AddonPlan, rendered: RenderedAddon, owners: Owners) -> None:
    for data in (rendered.kustomization, *rendered.made):
        owners.claim(data, addon.name, addon.mark)
    for resource in addon.bundle.objects if addon.bundle else ():
        if not resource.generated:
            owners.claim(resource.data, addon.name, resource.mark or addon.mark)
