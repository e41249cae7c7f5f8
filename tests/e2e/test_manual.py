"""The tutorial and the pages that go on from it, word for word, on Flux with the recommended settings."""

import os
import threading
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.bed import helm, samples, waiting
from tests.bed.apiserver import ApiServer
from tests.bed.controllers import Controllers
from tests.bed.errors import BedError
from tests.bed.site import condition
from tests.docs.bootstrap import recommended_flags
from tests.docs.pages import CLUSTERS, EMERGENCY, NEED_FLUX, VERIFY, read
from tests.docs.reader import Reader

pytestmark = pytest.mark.e2e

TUTORIAL = "docs/tutorial.md"


class Clusters(dict):
    """API servers by context."""

    def __init__(self, running, folder, crds, flags):
        self._running, self._folder, self._crds, self._flags = running, folder, crds, flags

    def start(self, name, *, flux=True):
        folder = self._folder / name
        server = self._running.enter_context(ApiServer(folder, self._crds if flux else None, name))
        if flux:
            server.apply(samples.namespace("flux-system"))
            binaries = Path(os.environ["FLUX_BIN"])
            self._running.enter_context(Controllers(binaries, server, folder / "flux", flags=self._flags))
            self._running.enter_context(webhook(server))
        self[name] = server
        return server

    def kubeconfig(self, *names):
        return os.pathsep.join(str(self._folder / name / "kubeconfig") for name in names)


def reconcile(server, kind, name):
    request = uuid.uuid4().hex
    annotations = {"reconcile.fluxcd.io/requestedAt": request}
    server.patch(kind, name, "flux-system", {"metadata": {"annotations": annotations}})
    return lambda: server.get(kind, name, "flux-system")["status"].get("lastHandledReconcileAt") == request


@contextmanager
def webhook(server):
    """Spares the test Flux's minute between polls."""
    ended = threading.Event()

    def ring():
        while not ended.wait(3):
            for source in server.items("GitRepository", "flux-system"):
                try:
                    reconcile(server, "GitRepository", source["metadata"]["name"])
                except BedError:  # It was deleted in between.
                    continue

    thread = threading.Thread(target=ring)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


@pytest.fixture
def clusters(flux_crds, kustomize, tmp_path):
    if not os.environ.get("FLUX_BIN"):
        pytest.skip("no real Flux for several API servers: set FLUX_BIN (see CONTRIBUTING.md)")
    with ExitStack() as running:
        yield Clusters(running, tmp_path, flux_crds, recommended_flags(kustomize, tmp_path / "bootstrap"))


def hello(server):
    return (server.find("ConfigMap", "hello", "podinfo") or {}).get("data")


def podinfo(server):
    return server.find("ConfigMap", "podinfo", "podinfo")


def test_the_tutorial_and_the_pages_that_go_on_from_it(clusters, git_server, registry, kubectl, tmp_path):
    """One test, since each page starts where another ends."""
    reader = Reader(
        tmp_path,
        {"https://git.example.com/acme/fleet.git": git_server.create("fleet")},
        [kubectl],
        KUBECONFIG=clusters.kubeconfig("dev", "prod", "prod-us", "edge-1"),
        KUBECACHEDIR=str(tmp_path / "kubectl-cache"),
    )
    follow_tutorial(reader, clusters, registry)
    reader.follow_opening(VERIFY)
    assert "podinfo" in (tmp_path / "verify.xml").read_text()
    follow_emergency_with_git(reader, clusters["prod"])
    follow_emergency_without_git(reader, clusters["prod"], git_server.path("fleet"))
    follow_a_clusters_life(reader, clusters)
    reader.skip(CLUSTERS, "in-a-bootstrap-folder")  # The controllers' flags came from it.
    assert not [block for page in (TUTORIAL, EMERGENCY, CLUSTERS) for block in reader.left(page)]
    assert not [block for page in NEED_FLUX for block in read(page).opening if block in reader.left(page)]


def follow_tutorial(reader, clusters, registry):
    reader.skip(TUTORIAL, "make-two-clusters")  # kind and `flux install`
    dev, prod = clusters.start("dev"), clusters.start("prod")
    reader.follow_opening(TUTORIAL)

    # With no nodes no pod could start, so a chart that makes a ConfigMap stands in for podinfo.
    chart = samples.chart() | {"Chart.yaml": {"apiVersion": "v2", "name": "podinfo", "version": "6.9.2"}}
    stack, original = reader.folder / "stacks/base/stack.yaml", "oci://ghcr.io/stefanprodan/charts/podinfo"
    assert original in stack.read_text()
    stack.write_text(stack.read_text().replace(original, registry.push_chart("charts", chart)))
    with (reader.folder / "stackgen.yaml").open("a") as settings:
        settings.write("defaults: {source: {spec: {insecure: true}}}\n")

    reader.follow(TUTORIAL)
    assert [podinfo(each)["data"]["replicaCount"] for each in (dev, prod)] == ["1", "2"]
    assert "Welcome to prod" in podinfo(prod)["data"]["ui"]
    assert hello(prod) == {"hours": "always", "url": "https://hello.prod.example.com"}
    assert len(helm.releases(prod, "podinfo", "podinfo")) == 2


def follow_emergency_with_git(reader, prod):
    reader.follow_opening(EMERGENCY)
    assert "hours" in hello(prod)
    reader.follow(EMERGENCY, "pause-an-addon")
    waiting.until(reconcile(prod, "Kustomization", "hello"), "a run of the paused addon")
    assert hello(prod)["url"] == "https://hello.spare.example.com"
    reader.follow(EMERGENCY, "resume-it")
    assert hello(prod)["url"] == "https://hello.spare.example.com"


def follow_emergency_without_git(reader, prod, repository):
    def is_cut_off():
        return condition(prod.get("GitRepository", "stackgen", "flux-system"), "FetchFailed")

    def is_undone():
        return hello(prod)["url"] != "https://hello.rescue.example.com"

    away = repository.rename(repository.with_name("away"))
    waiting.until(is_cut_off, "the outage to show")
    reader.follow(EMERGENCY, "suspend")
    for name in ("stackgen", "hello"):
        reconcile(prod, "Kustomization", name)
    waiting.never(is_undone, "Flux undid the hand edit", 8)

    away.rename(repository)
    reader.follow(EMERGENCY, "when-git-is-back")
    assert not is_undone()
    assert not prod.get("HelmRelease", "podinfo", "podinfo")["spec"].get("suspend")


def follow_a_clusters_life(reader, clusters):
    standalone, spoke = clusters.start("prod-us"), clusters.start("edge-1", flux=False)
    reader.follow_opening(CLUSTERS)
    reader.follow(CLUSTERS, "add-a-spoke")
    assert hello(spoke) and podinfo(spoke) and hello(standalone)
    uid = podinfo(standalone)["metadata"]["uid"]

    reader.follow(CLUSTERS, "uninstall-an-addon", "let-go-of-an-addon-and-leave-it-running")
    reader.follow(CLUSTERS, "remove-a-standalone-cluster", "remove-a-spoke")
    assert not hello(standalone) and podinfo(standalone)["metadata"]["uid"] == uid
    assert not hello(spoke) and not podinfo(spoke) and spoke.find("Namespace", "podinfo")
    reader.run("stackgen verify --wait", ["2 clusters: 2 ready."])
