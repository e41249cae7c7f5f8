"""Output that comes from an OCI registry, on real Flux."""

from contextlib import closing

import pytest

from tests.bed import samples, waiting
from tests.bed.signing import Key
from tests.bed.site import Site, condition

pytestmark = pytest.mark.e2e


@pytest.fixture(autouse=True)
def addons(site, fleet):
    fleet.settings["flux"]["root"] = {"source": {"spec": {"interval": "2s"}}}
    fleet.clusters["prod"]["context"] = site.cluster.kubectl("config", "current-context").stdout.strip()
    fleet.write(samples.chart(), under="chart")
    fleet.write({"plain.yaml": samples.config_map("plain", value="one")})
    fleet.addons["app"] = {"namespace": site.namespace, "chart": {"path": "chart"}}
    fleet.addons["plain"] = {"namespace": site.namespace, "manifests": ["plain.yaml"]}


@pytest.fixture
def oci(site, registry):
    return {"url": f"oci://{registry.address}/{site.namespace}", "insecure": True}


def connect(site):
    """Applies sync.yaml, and waits for `verify`."""
    site.cluster.apply(samples.namespace(site.flux_namespace))
    site.cluster.kubectl("apply", "-f", site.fleet.checkout.folder / "rendered" / site.name / "sync.yaml")
    verify(site)


def verify(site):
    options = (f"--kubeconfig={site.cluster.kubeconfig}", f"--cluster={site.name}", "--interval=1s")
    site.fleet.stackgen("verify", *options, "--wait", "--timeout=3m")


def source(site):
    return site.cluster.get("OCIRepository", "stackgen", site.flux_namespace)


def test_switching_from_git_and_back_reinstalls_nothing(site, fleet, oci):
    site.deploy()
    uids = [site.metadata(name)["uid"] for name in ("app", "plain")]
    for repository in (fleet.settings["repository"] | {"oci": oci}, dict(fleet.settings["repository"])):
        fleet.settings["repository"] = repository
        fleet.ship()
        connect(site)
        kind = "OCIRepository" if "oci" in repository else "GitRepository"
        assert site.kustomization("app")["spec"]["sourceRef"]["kind"] == kind
        assert [site.metadata(name)["uid"] for name in ("app", "plain")] == uids
    assert len(site.revisions("app")) == 3  # an upgrade each way, since the chart's version gets a digest


def test_a_change_for_one_cluster_leaves_another_undisturbed(site, fleet, oci):
    with closing(Site(site.cluster, fleet, f"{site.namespace}-2", "other")) as other:
        other.flux_namespace += "-2"
        settings = {"namespace": other.namespace}
        fleet.clusters["other"] = fleet.clusters["prod"] | {
            "flux": {"namespace": other.flux_namespace},
            "addons": {"app": settings, "plain": dict(settings)},
        }
        fleet.settings["repository"]["oci"] = oci
        fleet.ship()
        connect(site), connect(other)

        def seen():
            return source(site)["status"]["artifact"], site.kustomization("app")["metadata"][
                "resourceVersion"
            ]

        before = seen()
        settings["values"] = {"colour": "red"}
        fleet.ship()
        verify(other)
        assert other.data("app")["colour"] == "red"

        del fleet.clusters["other"]
        fleet.ship("--allow-removal", "other/*")
        root = ("Kustomization", "stackgen", other.flux_namespace)
        waiting.until(
            lambda: condition(site.cluster.get(*root), "Ready").get("status") == "False", "its root"
        )
        waiting.never(lambda: not other.data("app") or not other.data("plain"), "it was pruned", 4)
        assert seen() == before


def test_flux_refuses_an_artifact_with_the_wrong_key(site, fleet, oci, tmp_path, monkeypatch):
    def sign_with(key):
        for name, value in key.env.items():
            monkeypatch.setenv(name, value)

    right, wrong = Key(tmp_path / "right"), Key(tmp_path / "wrong")
    for namespace in (site.flux_namespace, site.namespace):  # the chart's source is beside its release
        site.cluster.apply(samples.namespace(namespace))
        site.cluster.kubectl(
            "create", "secret", "generic", "keys", f"--from-file={right.public}", "-n", namespace
        )
    fleet.settings["repository"]["oci"] = oci | {"verify": {"secretRef": "keys"}}
    sign_with(right)
    fleet.ship()
    connect(site)

    sign_with(wrong)
    fleet.write({"plain.yaml": samples.config_map("plain", value="two")})
    fleet.ship()
    waiting.until(lambda: condition(source(site), "SourceVerified").get("status") == "False", "the refusal")
    assert site.data("plain") == {"value": "one"}
    said = fleet.stackgen("verify", f"--kubeconfig={site.cluster.kubeconfig}", check=False)
    assert said.returncode == 1 and "signature" in said.stdout
