"""One cluster's plan to its files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from stackgen.base.errors import InputError, Problems
from stackgen.compiler.flux.cache import AddonCache
from stackgen.compiler.flux.context import FluxContext, Name
from stackgen.compiler.flux.cycles import check_waits
from stackgen.compiler.flux.kustomization import name_on_hub
from stackgen.compiler.flux.kustomize_files import listing, to_file
from stackgen.compiler.flux.namespaces import build_namespaces
from stackgen.compiler.flux.ownership import Owners, claims
from stackgen.compiler.flux.quirks import warn_of_quirks
from stackgen.compiler.flux.release_waits import ReleaseWaits, has_release_waits
from stackgen.compiler.flux.root import build_connectivity_probe, build_link, build_spokes, build_sync
from stackgen.compiler.flux.sides import warn_of_wrong_side
from stackgen.compiler.manifests.sizes import SURELY_SMALL, check_size
from stackgen.model import layout
from stackgen.model.flux_names import name_of
from stackgen.model.output import RenderedAddon, RenderedCluster
from stackgen.model.plan import ClusterPlan, Object
from stackgen.yamlio.emit import emit

_SPOKE_LIST = to_file([listing(layout.SYNC_FILE)])


def render_cluster(cluster: ClusterPlan, cache: AddonCache, problems: Problems) -> RenderedCluster:
    """Build a cluster's objects and files. An addon with errors is left out, and `problems` says why."""
    context, sync = _start(cluster)
    rendered = RenderedCluster(sync, {}, {layout.SYNC_FILE: to_file(sync)})
    if cluster.spoke:
        rendered.link = build_link(context, cluster.uses)
    elif cluster.spoke_namespaces is not None:
        rendered.spokes = build_spokes(context, sync[-1])
    _add_addons(cluster, context, cache, rendered, problems)
    together = partial(_check_together, cluster, rendered)
    is_hub = cluster.spoke_namespaces is not None
    namespaces = (
        together(problems) if is_hub else cache.once_for(rendered.addons.values(), together, problems)
    )
    rendered.addons = dict(sorted(rendered.addons.items()))
    check_waits(cluster, rendered, problems)
    rendered.namespaces = tuple(data["metadata"]["name"] for data in namespaces)
    if cluster.spoke:
        warn_of_wrong_side(cluster, context, problems)
        rendered.files[layout.LINK_FILE] = to_file([*namespaces, build_connectivity_probe(context)])
        rendered.files["kustomization.yaml"] = _SPOKE_LIST  # or the hub would apply every file here
    elif rendered.spokes:
        rendered.files[layout.SPOKES_MARKER] = layout.HEADER.encode()
    own = [*(() if cluster.spoke else namespaces), *filter(None, (rendered.link, rendered.spokes))]
    documents = [*(emit(x).encode() for x in own), *map(document_of, rendered.addons.values())]
    rendered.files[layout.ADDONS_FILE] = layout.join_documents(documents)
    if any(len(rendered.files.get(path, b"")) > SURELY_SMALL for path in layout.OWN_FILES):
        _check_sizes(cluster, rendered, namespaces, problems)
    return rendered


def render_planned(
    cluster: ClusterPlan, cache: AddonCache, names: Mapping[str, Name]
) -> dict[str, RenderedAddon]:
    """Build a standalone cluster's addons that are not `outlined`. `names` has all its Kustomizations."""
    render = cache.renderer(_start(cluster)[0])
    planned = ((name, addon) for name, addon in cluster.addons.items() if name not in cluster.outlined)
    return {name: render(addon, [names[other] for other in addon.waits_for]) for name, addon in planned}


def document_of(addon: RenderedAddon) -> bytes:
    """Return an addon's Kustomization as it stands in its cluster's file."""
    return (addon.text or emit(addon.kustomization)).encode()


def _start(cluster: ClusterPlan) -> tuple[FluxContext, list[Object]]:
    context = FluxContext.of(cluster)
    source, root = sync = build_sync(context)
    return replace(context, source=name_of(source), root=name_of(root)), sync


def _add_addons(
    cluster: ClusterPlan,
    context: FluxContext,
    cache: AddonCache,
    rendered: RenderedCluster,
    problems: Problems,
) -> None:
    render = cache.renderer(context)
    names: dict[str, Name] = {}
    waits = ReleaseWaits(cluster, context)
    for name, addon in cluster.addons.items():
        try:
            dependencies = [names[other] for other in addon.waits_for if other in names]
            dependencies += [name_on_hub(other, context) for other in addon.waits_on_hub]
            mine = render(addon, dependencies)
            if context.is_remote(addon) and mine.derive("release waits", has_release_waits):
                mine = render(waits.redirected(addon), dependencies)
            rendered.addons[name] = mine
        except InputError as error:
            problems.add(error.at(addon.mark).problems, name)
            continue
        names[name] = mine.name
        rendered.files |= mine.files


def _check_together(cluster: ClusterPlan, rendered: RenderedCluster, problems: Problems) -> list[Object]:
    """Check the addons against each other and the cluster's Flux, and return their Namespaces."""
    owners = Owners(cluster.flux_namespace, problems)
    for data in rendered.own:
        owners.claim_for_root(data)
    for name, mine in rendered.addons.items():
        addon = cluster.addons[name]
        warn_of_quirks(addon, cluster.flux_version, problems)
        if mine.kustomization["spec"].get("suspend"):
            message = "a suspended Kustomization blocks its dependants for good"
            problems.warn(message, addon.mark, "use `paused: true`", name)
        if cluster.spoke:
            owners.claim_all(claims(addon, mine, spoke=True), name)
        else:
            owners.claim_all(mine.derive("claims", partial(claims, addon, spoke=False)), name)
    return build_namespaces(cluster, dict(sorted(rendered.addons.items())), problems)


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
