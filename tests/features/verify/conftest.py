"""The cluster `dev` of a small fleet, healthy on the real API server."""

import json
from contextlib import closing
from datetime import timedelta

import pytest

from stackgen.features.verify import survey
from stackgen.model.report import now
from tests.bed.stage import Stage, access, write_kubeconfig
from tests.project import manifest

STACK = """
addons:
  app:
    chart: {url: 'oci://example.com/charts/app', version: 1.0.0}
  web:
    chart: {url: 'https://charts.example.com', name: web, version: 2.0.0}
  config:
    namespace: app
    manifests: [config.yaml]
    dependsOn: [app]
  extra:
    namespace: app
    source: {url: 'https://git.example.com/extra.git', tag: v3}
    dependsOn: [config]
"""


@pytest.fixture
def kubeconfig(apiserver, tmp_path, monkeypatch):
    path = write_kubeconfig(tmp_path / "kubeconfig", {"dev": access(apiserver)})
    monkeypatch.setenv("KUBECONFIG", str(path))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    return path


@pytest.fixture
def stage(project, apiserver, kubeconfig):
    project.stack(STACK)
    project.write("stacks/base/config.yaml", manifest())
    project.run("render")
    with closing(Stage(apiserver, project.root / "rendered/dev")) as stage:
        stage.deploy()
        yield stage


@pytest.fixture
def verdict(project):
    """Runs `verify`, and gives an addon's verdict, or the cluster's. The exit code must agree with it."""

    def run(addon=None, *options):
        result = project.run("verify", "-o", "json", *options, code=None)
        [cluster] = json.loads(result.stdout)["clusters"]
        assert result.exit_code == (cluster["state"] not in ("ready", "paused"))
        found = next(each for each in cluster["addons"] if each["name"] == addon) if addon else cluster
        return Verdict(found)

    return run


@pytest.fixture
def later(monkeypatch):
    """Makes the verdict's clock run some minutes ahead of the cluster's."""
    return lambda minutes: monkeypatch.setattr(survey, "now", lambda: now() + timedelta(minutes=minutes))


class Verdict(dict):
    @property
    def brief(self):
        return f"{self['state']} {self['reason']}".strip()
