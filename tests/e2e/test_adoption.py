"""`import flux` and `adopt`: nothing is made again, and no release changes."""

import json
import os
import subprocess
import uuid
from pathlib import Path

import pytest
import yaml

from tests.bed import files, gates, helm, samples, waiting
from tests.bed.cluster import Object
from tests.bed.fleet import Fleet
from tests.bed.helm import HelmRepository
from tests.bed.registry import Registry
from tests.bed.site import Site, condition
from tests.features.importers.flux.repos import flux, from_repository, kustomization, release, source

pytestmark = pytest.mark.e2e

PRUNE = "kustomize.toolkit.fluxcd.io/prune"
OWNER = "kustomize.toolkit.fluxcd.io/name"
RELEASES = ("cache", "logs", "metrics", "site")
KEPT = ("ConfigMap", "HelmRelease", "HelmRepository")
LASTING = ("uid", "labels", "deletionTimestamp")
BERTHS = "/apis/harbour.example.com/v1/berths"


def is_ready(live: Object | None, commit: str) -> bool:
    ready = condition(live, "Ready").get("status") == "True"
    return ready and live["status"].get("lastAppliedRevision", "").endswith(commit)


class ImportedFleet(Fleet):
    """Its inputs are the files that the import wrote."""

    def ship(self, *options: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        self.checkout.commit()
        return self.stackgen("render", "--commit", "--push", *options, check=check)


class Handover:
    """A repository as `flux bootstrap` leaves it, which gets its fleet in the same checkout.

    The bootstrap applies `layers` and `apps`. `layers` holds only `infra`, which has the Namespace and two
    releases. `apps` holds a ConfigMap, `cache`, and `web`, which lives in the workloads' namespace.
    """

    def __init__(self, site: Site, charts: str, chart: str):
        self.site, self.cluster = site, site.cluster
        self.checkout = site.fleet.checkout
        self.home, self.namespace = site.flux_namespace, site.namespace
        site.name = site.namespace
        site.fleet = ImportedFleet(self.checkout, self.home)
        own = {"sourceRef": {"kind": "GitRepository", "name": self.home, "namespace": self.home}}
        self.listed = {
            "clusters/prod/layers.yaml": kustomization("layers", self.home, wait=True, **own),
            "clusters/prod/apps.yaml": kustomization(
                "apps", self.home, dependsOn=[{"name": "layers"}], postBuild={"substitute": {"A": "b"}}, **own
            ),
            "layers/infra.yaml": kustomization("infra", self.home, wait=True, **own),
            "apps/cache.yaml": kustomization("cache", self.home, wait=True, **own),
            "apps/web.yaml": kustomization(
                "web",
                self.namespace,
                wait=True,
                targetNamespace=self.namespace,
                dependsOn=[{"name": "cache", "namespace": self.home}],
                postBuild={"substitute": {"GREETING": "hello"}},
                **own,
            ),
        }
        self.sync = [
            source("GitRepository", self.home, self.home, url=self.checkout.url, ref={"branch": "main"}),
            kustomization(self.home, self.home, path="./clusters/prod", **own),
        ]
        tree = {"clusters/prod/flux-system/gotk-sync.yaml": self.sync, **self._workloads(charts, chart)}
        files.write(self.checkout.folder, {**self.listed, **tree})

    def _workloads(self, charts: str, chart: str) -> files.Tree:
        namespace = samples.namespace(self.namespace)
        namespace["metadata"]["labels"] = {"team": "harbour"}
        paths = [{"kind": "HelmRelease", "path": "spec/valuesFrom/name"}]
        return {
            "infra/all.yaml": [
                namespace,
                source("HelmRepository", "charts", self.namespace, url=charts),
                *(
                    release(name, self.namespace, chart=from_repository("app"))
                    for name in ("logs", "metrics")
                ),
            ],
            "apps/shared.yaml": samples.config_map("shared", self.namespace, a="b"),
            "cache/all.yaml": [
                release("cache", self.namespace, chart=from_repository("app"), values={"size": "small"}),
                flux("harbour.example.com/v1", "Berth", self.namespace, None, depth=4),
            ],
            "web/all.yaml": [
                source("OCIRepository", "chart", None, url=chart, ref={"tag": "1.0.0"}, insecure=True),
                release(
                    "web",
                    None,
                    releaseName="site",
                    chartRef={"kind": "OCIRepository", "name": "chart"},
                    valuesFrom=[{"kind": "ConfigMap", "name": "values"}],
                    values={"greeting": "${GREETING}"},
                ),
            ],
            "web/values.yaml": {"colour": "blue"},
            "web/names.yaml": {"nameReference": [{"kind": "ConfigMap", "fieldSpecs": paths}]},
            "web/kustomization.yaml": {
                "resources": ["all.yaml"],
                "configurations": ["names.yaml"],
                "configMapGenerator": [{"name": "values", "files": ["values.yaml"]}],
            },
        }

    def bootstrap(self) -> None:
        self.checkout.commit()
        self.checkout.push()
        self.cluster.apply(samples.namespace(self.home), *self.sync)
        self.wait_for_all()

    def live(self, name: str) -> Object | None:
        return self.cluster.find("Kustomization", name, self.namespace if name == "web" else self.home)

    def wait_for_all(self) -> None:
        """Until every Kustomization, old or new, is ready on the last commit."""
        head = self.checkout.head()

        def is_done() -> bool:
            found = [x for ns in (self.home, self.namespace) for x in self.cluster.items("Kustomization", ns)]
            ready = {each["metadata"]["name"] for each in found if is_ready(each, head)}
            return "web" in ready and len(ready) == len(found)

        waiting.until(is_done, "every Kustomization to be ready")

    def push(self) -> None:
        self.checkout.commit()
        self.checkout.push()
        self.fetch()

    def fetch(self) -> None:
        for name in (self.home, "stackgen"):
            if self.cluster.find("GitRepository", name, self.home):
                self.reconcile("GitRepository", name)

    def reconcile(self, kind: str, name: str) -> None:
        request = {"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": uuid.uuid4().hex}}}
        self.cluster.patch(kind, name, self.home, request)

    def import_flux(self, *options: str) -> None:
        arguments = ["import", "flux", ".", f"--cluster-path={self.site.name}=clusters/prod", *options]
        self.site.fleet.stackgen(*arguments)
        self.site.fleet.stackgen(*arguments, "--check")

    def adopt(self) -> None:
        """Runs `adopt`, and does what it says, until it is done. No file is edited by hand."""
        kubeconfig = yaml.safe_load(self.cluster.kubectl("config", "view", "--minify", "--flatten").stdout)
        kubeconfig["contexts"][0]["name"] = kubeconfig["current-context"] = self.site.name
        files.write(self.checkout.folder.parent, {"kubeconfig": kubeconfig})
        fleet, access = self.site.fleet, "--kubeconfig=../kubeconfig"

        def next_step() -> str | None:
            said = fleet.stackgen(
                "adopt", ".", f"--cluster-path={self.site.name}=clusters/prod", access, "-ojson"
            )
            step = json.loads(said.stdout)["clusters"][0]["next"]
            return None if step == "wait" else step

        for _ in range(12):
            step = waiting.until(next_step, "the last step to reach the cluster")
            if step == "done":
                fleet.stackgen("verify", access, "--wait", "--timeout=2m", "--interval=1s")
                return
            if step == "push":
                self.push()
            else:
                self.site.push()
                self.fetch()
        pytest.fail("adopt does not come to an end")

    def old_files(self) -> set[str]:
        listed = self.checkout.git("ls-files").splitlines()
        return {x for x in listed if not x.startswith(("stack", "inventory/", "rendered/", "schemas/", "."))}

    def facts(self) -> Object:
        """The uid and owner of everything, and the revisions of each release."""
        found = {kind: self.cluster.items(kind, self.namespace) for kind in KEPT}
        found["Namespace"] = [self.cluster.get("Namespace", self.namespace)]
        found["Berth"] = [self.cluster.client.get(f"{BERTHS}/{self.namespace}").raise_for_status().json()]
        facts: dict[object, object] = {
            (kind, each["metadata"]["name"]): [each["metadata"].get(key) for key in LASTING]
            for kind, objects in found.items()
            for each in objects
        }
        facts |= {name: self.live(name)["metadata"]["uid"] for name in ("apps", "cache", "infra", "web")}
        for name in RELEASES:
            stored = helm.releases(self.cluster, name, self.namespace)
            facts["release", name] = [(each["version"], each["info"]["status"]) for each in stored]
        return facts

    def owner(self, name: str) -> str:
        return self.live(name)["metadata"]["labels"][OWNER]


@pytest.fixture
def old(
    site: Site,
    helm_repository: HelmRepository,
    registry: Registry,
    kustomize: Path,
    monkeypatch: pytest.MonkeyPatch,
) -> Handover:
    monkeypatch.setenv("PATH", f"{kustomize.parent}{os.pathsep}{os.environ['PATH']}")
    site.cluster.apply(gates.definition("Berth", "harbour.example.com", "Cluster"))
    waiting.until(lambda: site.cluster.client.get(BERTHS).is_success, "the Berth CRD")
    helm_repository.publish(samples.chart())
    return Handover(site, helm_repository.url, registry.push_chart("charts", samples.chart()))


def running(old: Handover) -> Object:
    old.bootstrap()
    facts = old.facts()
    assert [facts["release", name] for name in RELEASES] == [[(1, "deployed")]] * len(RELEASES)
    assert old.site.data("site") == {"edition": "1", "colour": "blue", "greeting": "hello"}
    return facts


def test_one_addon_is_handed_over_and_then_another(old: Handover, site: Site) -> None:
    before = running(old)

    for name in ("web", "cache"):
        old.import_flux(f"--only={name}")
        old.adopt()
        assert not any(path.startswith(f"{name}/") for path in old.old_files())
        assert old.owner(name) == "stackgen"
        assert PRUNE not in old.live(name)["metadata"].get("annotations", {})
        assert old.facts() == before

    stack = old.checkout.folder / "stacks/imported/stack.yaml"
    stack.write_text(stack.read_text().replace("${GREETING}", "${GREETING} again"))
    site.push()
    old.fetch()
    old.wait_for_all()
    assert [each["greeting"] for each in site.revisions("site")] == ["hello", "hello again"]


def test_a_whole_cluster_is_handed_over(old: Handover) -> None:
    loose = [
        samples.namespace(f"{old.namespace}-loose"),
        samples.config_map("loose", f"{old.namespace}-loose"),
    ]
    files.write(old.checkout.folder, {"clusters/prod/loose.yaml": loose})
    before = running(old)
    uid = old.cluster.get("ConfigMap", "loose", f"{old.namespace}-loose")["metadata"]["uid"]

    old.import_flux()
    old.adopt()

    assert not old.live("layers")
    assert old.old_files() == {"clusters/prod/flux-system/gotk-sync.yaml"}
    metadata = old.cluster.get("ConfigMap", "loose", f"{old.namespace}-loose")["metadata"]
    assert (metadata["uid"], metadata["labels"][OWNER]) == (uid, "cluster-objects")
    assert {old.owner(name) for name in ("apps", "cache", "infra", "web")} == {"stackgen"}
    assert old.facts() == before


def test_an_imported_fleet_also_builds_a_new_cluster(old: Handover, site: Site) -> None:
    """`web` lives in a Namespace that another addon holds, which the root can't wait for."""
    old.import_flux()
    site.push()
    old.wait_for_all()

    assert site.data("site") == {"edition": "1", "colour": "blue", "greeting": "hello"}
    labels = site.cluster.get("Namespace", site.namespace)["metadata"]["labels"]
    assert (labels["team"], labels[OWNER]) == ("harbour", "infra")
