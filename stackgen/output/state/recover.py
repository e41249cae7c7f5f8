"""Work a cluster's memory out from its output, for when `.stackgen.json` is lost."""

from __future__ import annotations

import posixpath
from dataclasses import replace

from stackgen.base.errors import InputError
from stackgen.base.tree import as_text, dig
from stackgen.compiler.manifests import kustomize
from stackgen.compiler.manifests.applied import applied_objects
from stackgen.compiler.manifests.collect import Collector
from stackgen.compiler.manifests.entries import read_inline
from stackgen.model import layout
from stackgen.model.files import Files, files_below
from stackgen.model.flux_names import is_kustomization
from stackgen.model.output import RenderedAddon, RenderedCluster
from stackgen.model.plan import Object, Resource
from stackgen.output.state.cluster_state import ClusterState
from stackgen.output.state.derive import state_of


def recover(files: Files) -> ClusterState:
    """`files` is the cluster's folder. Raises InputError if the output can't be read either."""
    collector = Collector(files)
    sync = [resource.data for resource in collector.objects(layout.SYNC_FILE, None)]
    listed = [resource.data for resource in collector.objects(layout.ADDONS_FILE, None)]
    if not sync:
        raise InputError(f"{layout.SYNC_FILE} is empty")
    rendered = RenderedCluster(sync, {}, collector.tree)
    namespaces = {}
    for data in filter(is_kustomization, listed):
        if not isinstance(path := dig(data, "spec", "path"), str) or "prune" not in data["spec"]:
            raise InputError(f"{layout.ADDONS_FILE} is incomplete")
        if role := dig(data, "metadata", "labels", layout.ROLE_LABEL):
            rendered.link, rendered.spokes = (data, None) if role == "link" else (None, data)
            continue
        name = dig(data, "metadata", "labels", layout.ADDON_LABEL) or posixpath.basename(path)
        rendered.addons[name], namespaces[name] = read_addon(collector, name, data)
    for path in ("kustomization.yaml", layout.LINK_FILE) if rendered.link else ():
        collector.tree[path] = b""
    if rendered.spokes:
        collector.tree[layout.SPOKES_MARKER] = b""
    charts = {
        name: [_local_chart(collector, data, addon.made) for data in addon.releases]
        for name, addon in rendered.addons.items()
    }
    state = state_of(rendered, None)
    for name, addon in state["addons"].items():
        if namespace := namespaces[name]:
            addon.setdefault("namespace", namespace)
        releases = addon.get("releases", {})
        for chart, release in zip(charts[name], releases.values(), strict=False):
            release["chart"] = chart or release["chart"]
    return state


def read_addon(collector: Collector, name: str, kustomization: Object) -> tuple[RenderedAddon, str | None]:
    """Reads an addon from its folder, with the namespace for its manifests that name none."""
    folder = f"addons/{name}"
    release = f"{folder}/{layout.RELEASE_FILE}"
    listed = kustomize.find_kustomization(collector, folder)
    made = collector.objects(release, None) if collector.exists(release) or not listed else []
    applier, manifests = kustomization, f"{folder}/manifests"
    if listed and made and f"/{manifests}-" in str(dig(made[0].data, "spec", "path")):
        applier = made[0].data
        manifests = f"{folder}/{posixpath.basename(applier['spec']['path'])}"
    resources, namespace = list[Resource](), None
    if listed:
        kustomize.build(collector, folder, None, [])
        resources = kustomize.build(collector, manifests, None, [])
        if transformers := kustomize.read_kustomization(collector, manifests, None).get("transformers"):
            namespace = dig(read_inline(transformers[0], None)[0], "metadata", "namespace")
    applied = applied_objects([replace(r, made=True) for r in made], resources, kustomization, applier, None)
    return RenderedAddon(kustomization, [r.data for r in made], applied, applier), namespace


def _local_chart(collector: Collector, release: Object, made: list[Object]) -> str | None:
    sources = (x for x in made if x["metadata"]["name"] == dig(release, "spec", "chartRef", "name"))
    artifact = dig(next(sources, None), "metadata", "annotations", layout.CHART)
    path = str(artifact or dig(release, "spec", "chart", "spec", "chart"))
    path = path if path.startswith("./") else ""
    folder = f"charts/{posixpath.basename(path)}"
    if not path or not collector.exists(f"{folder}/Chart.yaml"):
        return None
    collector.tree |= dict.fromkeys(files_below(collector.files, folder, hidden=True), b"")
    return as_text(dig([*collector.documents(f"{folder}/Chart.yaml", None), None][0], "name"))
