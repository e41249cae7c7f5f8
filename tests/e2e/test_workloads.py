"""A cluster's `workloads` reach what Flux applies."""

import pytest

from tests.bed import files, git, samples
from tests.bed.fleet import Fleet
from tests.bed.site import Site
from tests.compiler.manifests.pods import PROXY, SETTINGS, TOLERATION, environment, pod_spec, workload

pytestmark = pytest.mark.e2e

OWN = {"operator": "Exists", "effect": "NoExecute"}


def test_charts_manifests_and_sources_get_them(site: Site, fleet: Fleet, upstream: git.Checkout) -> None:
    def job(name: str) -> dict:
        """A CronJob is healthy on a cluster that runs no pods."""
        return workload("CronJob", name, tolerations=[OWN], initContainers=[{"name": "first", "image": "a"}])

    fleet.write({**samples.chart(), "templates/job.yaml": job("chart")}, under="chart")
    fleet.write({"job.yaml": job("manifests")})
    files.write(upstream.folder, {"job.yaml": job("source")})
    upstream.commit()
    upstream.push()
    contents = {
        "chart": {"path": "chart"},
        "manifests": ["job.yaml"],
        "source": {"url": upstream.url, "commit": upstream.head()},
    }
    fleet.addons |= {key: {"namespace": site.namespace, key: content} for key, content in contents.items()}
    fleet.clusters["prod"]["workloads"] = SETTINGS

    def live() -> list[dict]:
        path = f"/apis/batch/v1/namespaces/{site.namespace}/cronjobs"
        return [pod_spec(each) for each in site.cluster.client.get(path).json()["items"]]

    site.deploy()
    assert len(live()) == len(contents)
    for spec in live():
        assert spec["nodeSelector"] == SETTINGS["nodeSelector"]
        assert spec["tolerations"] == [OWN, TOLERATION]
        assert spec["imagePullSecrets"] == [{"name": "pull"}]
        assert [environment(each) for each in spec["initContainers"] + spec["containers"]] == [PROXY, PROXY]

    del fleet.clusters["prod"]["workloads"]
    site.deploy()
    for spec in live():
        assert spec["tolerations"] == [OWN]
        assert not spec.keys() & {"nodeSelector", "imagePullSecrets"}
        assert environment(spec["containers"][0]) == {}
