"""Start the servers of one rehearsal, each as early as it can be."""

from __future__ import annotations

from contextlib import ExitStack
from datetime import timedelta

from stackgen.adapters.control_plane.api import Api
from stackgen.adapters.control_plane.applying import apply_all
from stackgen.adapters.control_plane.flux import Controllers
from stackgen.adapters.control_plane.kubelet import Kubelet
from stackgen.adapters.control_plane.process import scratch_folder
from stackgen.adapters.control_plane.servers import ApiServer
from stackgen.adapters.tools.flux import Flux
from stackgen.adapters.tools.kubernetes import Kubernetes
from stackgen.base.errors import InputError
from stackgen.base.tree import locate
from stackgen.features.rehearse.delivery import MARK, NAMESPACE
from stackgen.features.rehearse.needs import Need, bare
from stackgen.features.rehearse.operators import Operators
from stackgen.features.rehearse.plane import Plane, require_accepted
from stackgen.features.rehearse.surroundings import Surroundings
from stackgen.model.kubernetes_apis import served_kinds
from stackgen.model.plan import Object, identify

# Flux goes through the retry delay for each new object, once it has added its finalizer.
_SOONER = "--min-retry-delay=100ms"
_CANCELLING = "--feature-gates=CancelHealthCheckOnNewRevision=true"  # from Flux 2.8, on a request too
_RECHECK_MILLISECONDS = 50  # for each addon that Flux runs, so that those that wait cost the same in all


def launch_server(running: ExitStack, kubernetes: Kubernetes, services: str) -> ApiServer:
    """Returns an API server that is coming up. It ends with `running`."""
    server = ApiServer(running.enter_context(scratch_folder()), kubernetes.program, services=services)
    running.callback(server.close)
    server.launch()
    return server


def boot(
    running: ExitStack,
    server: ApiServer,
    flux: Flux,
    crds: list[Object],
    surroundings: Surroundings,
    *,
    label: str,
    addons: int,
) -> Plane:
    """Adds all else to a server. Flux is to run that many `addons`, and sees only objects with the label."""
    server.wait_until_serving()
    api = Api(server.client)
    if refused := apply_all(api, crds):
        require_accepted(refused[1])
    for kind in (kind for crd in crds for kind in served_kinds(crd)):
        api.items(*kind)  # or else its first watcher is told to come back in a second
    shared = [f"--watch-label-selector={MARK}={label}", "--concurrent=20", _SOONER]
    shared += [f"--requeue-dependency={max(addons, 4) * _RECHECK_MILLISECONDS}ms"]
    flags = {
        "source-controller": shared,
        "kustomize-controller": [*shared, "--no-remote-bases", _CANCELLING],
        "helm-controller": [*shared, "--feature-gates=DisableChartDigestTracking=true"],
    }
    controllers = running.enter_context(Controllers(flux.folder, server.kubeconfig, server.folder, flags))
    server.wait_until_ready()
    for manager in (managers := server.managers()):
        running.callback(manager.stop)
        manager.start()
    _furnish(api, surroundings)
    running.enter_context(Kubelet(server.client, head_start=timedelta(days=1)))
    managers[0].wait_until(lambda: api.get(bare("v1", Need("ServiceAccount", "default", "default"))))
    operators = Operators(api, surroundings.nodes[0]["metadata"]["name"], surroundings.finalizers)
    return Plane(server, managers, controllers, operators, label)


def _furnish(api: Api, surroundings: Surroundings) -> None:
    """Makes the nodes, and the objects from elsewhere with the Namespaces that they are in."""
    for node in surroundings.nodes:
        if refusal := api.post("/api/v1/nodes", node):
            raise InputError(f"the server refuses a node: {refusal}", hint="correct `rehearsal.nodes`")
    for name in {NAMESPACE, *(identify(data).namespace for data in surroundings.objects)} - {""}:
        api.create(bare("v1", Need("Namespace", "", name)))
    if refused := apply_all(api, surroundings.objects):
        data, refusal = refused
        hint = "correct it, or declare one that will do under `rehearsal.objects`"
        raise InputError(f"the server refuses {identify(data)}: {refusal}", locate(data), hint)
