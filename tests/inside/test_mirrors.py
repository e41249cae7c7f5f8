"""Looking inside what an air-gapped cluster gets from mirrors."""

import pytest

from tests.inside.charts import chart, keep, pod

HOOK = pod("migrate", "example.com/migrate:1", annotations={"helm.sh/hook": "pre-install"})


@pytest.fixture
def mirrored(project, helm_repository):
    helm_repository.publish(chart({"templates/hook.yaml": HOOK}))
    keep(project, {"pod.yaml": pod("extra", "example.com/extra:2")}, ".")
    project.app(
        "manifests: [pod.yaml]", content=f"chart: {{url: '{helm_repository.url}', name: app, version: 1.0.0}}"
    )
    project.config(
        f"mirrors: {{example.com: inner.example, '{helm_repository.url}': 'https://charts.example'}}"
    )
    project.run("lock")
    return project


def test_lock_learns_upstream_names_however_often_it_runs(mirrored):
    lock = (mirrored.root / "stackgen.lock").read_text()
    assert "example.com/app" in lock
    mirrored.run("lock")
    assert (mirrored.root / "stackgen.lock").read_text() == lock
