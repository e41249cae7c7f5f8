"""One cluster's plan to its files."""

from __future__ import annotations

from functools import partial

from stackgen.errors import InputError, Problems
from stackgen.flux.folder import build_folder, to_file
from stackgen.flux.kustomization import build_kustomization
from stackgen.flux.ownership import Owners, check_manifests, claims
from stackgen.flux.paths import chart_folder
from stackgen.flux.root import build_namespaces, build_sync
from stackgen.manifests.applied import as_applied
from stackgen.model import layout
from stackgen.model.output import RenderedAddon, RenderedCluster
from stackgen.model.plan import AddonPlan, ClusterPlan, Resource, identify


def render_cluster(cluster: ClusterPlan, problems: Problems) -> RenderedCluster:
    sync = build_sync(cluster)
    rendered = RenderedCluster(sync, {}, {layout.SYNC_FILE: to_file(sync)})
    owners = Owners(cluster.flux_namespace, problems)
    for data in sync:
        owners.claim_for_root(data)
    # What an addon's objects take from the cluster, apart from its name.
    names = [identify(data) for data in sync]
    context = repr((cluster.flux_version, cluster.flux_namespace, cluster.decryption_secret, names))
    for name, addon in cluster.addons.items():
        try:
            _add(addon, cluster, context, rendered, problems)
            owners.claim_all(
                addon.once(("claims", context), partial(claims, addon, rendered.addons[name])), name
            )
        except InputError as error:
            problems.add(error.at(addon.mark).problems, name)
    rendered.addons = dict(sorted(rendered.addons.items()))
    kustomizations = [addon.kustomization for addon in rendered.addons.values()]
    namespaces = build_namespaces(cluster, rendered.addons, problems)
    rendered.files[layout.ADDONS_FILE] = to_file(namespaces + kustomizations)
    return rendered


def _add(
    addon: AddonPlan, cluster: ClusterPlan, context: str, rendered: RenderedCluster, problems: Problems
) -> None:
    folder = build_folder(addon, cluster, rendered.sync[0], context)
    dependencies = [
        rendered.addons[name].kustomization for name in addon.waits_for if name in rendered.addons
    ]
    kustomization = build_kustomization(addon, folder, cluster, rendered.sync, dependencies, context)
    if kustomization["spec"].get("suspend"):
        message = "a suspended Kustomization blocks its dependants for good"
        problems.warn(message, addon.mark, "use `paused: true`", addon.name)
    resources = addon.bundle.objects if addon.bundle else []

    def applied() -> list[Resource]:
        made = [Resource(data, addon.mark, made=True) for data in folder.objects]
        return as_applied(made + resources, kustomization["spec"], addon.mark)

    rendered.addons[addon.name] = RenderedAddon(
        kustomization, folder.objects, addon.once(("applied", context), applied), context
    )
    files = {f"addons/{addon.name}/{path}": content for path, content in folder.files.items()}
    if addon.local_chart:
        files |= {
            f"{chart_folder(addon)}/{path}": content for path, content in addon.local_chart.files.items()
        }
    if len(files) > 1:
        addon.once("checked", lambda: check_manifests(resources, files))
    rendered.files |= files
