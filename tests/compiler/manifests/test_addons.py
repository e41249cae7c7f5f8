"""`workloads` from the inventory to the objects, through the real helm and kustomize."""

import json
import os

import pytest

from stackgen.adapters.disk.files import DiskFiles
from stackgen.compiler.pipeline import Compiler
from stackgen.deep.inspector import read_contents
from stackgen.model.selection import Selection
from tests.compiler.manifests.pods import PROXY, SETTINGS, TOLERATION, environment, pod_spec, workload
from tests.features.deep.charts import LOCAL, chart, keep, pod, thing


class Quiet:
    def note(self, text):
        pass

    def progress(self, doing, done, total):
        pass


@pytest.fixture
def project(project, monkeypatch, tmp_path, helm, kustomize):
    monkeypatch.setenv("PATH", os.pathsep.join((str(helm.parent), str(kustomize.parent), os.environ["PATH"])))
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))
    keep(project, chart())
    keep(project, {"job.yaml": workload("CronJob")}, ".")
    project.app("manifests: [job.yaml]", content=LOCAL)
    project.cluster(f"workloads: {json.dumps(SETTINGS)}")
    return project


def pods(project):
    """The pod specs that Flux would apply to `dev`, by their workload's kind."""
    found, _ = read_contents(Compiler.load(DiskFiles(project.root), Selection()), ["dev"], Quiet())
    objects = (item.data for item in found["dev"]["app"].items)
    return {data["kind"]: pod_spec(data) for data in objects if data["kind"] in ("Deployment", "CronJob")}


def test_the_chart_and_the_manifests_get_them(project):
    found = pods(project)
    assert sorted(found) == ["CronJob", "Deployment"]
    for spec in found.values():
        assert spec["nodeSelector"] == SETTINGS["nodeSelector"]
        assert spec["tolerations"] == [TOLERATION]
        assert spec["imagePullSecrets"] == [{"name": "pull"}]
        assert environment(spec["containers"][0]) == PROXY
    assert "warning" not in project.run("validate", "--deep").stderr


def test_layers_merge_and_expressions_run(project):
    project.config("workloads: {nodeSelector: {a: 1.10, b: b}, imagePullSecrets: [one]}")
    project.group("all-of-them", "workloads: {proxy: {http: 'http://p', noProxy: 'a, b'}}")
    project.cluster("""
        vars: {ranges: [c, d]}
        workloads:
          nodeSelector: {b: !unset , c: "${{ cluster.name }}"}
          imagePullSecrets: !append [{name: two}]
          proxy: {noProxy: ["a,b", "${{ vars.ranges }}"]}
    """)
    spec = pods(project)["Deployment"]
    assert spec["nodeSelector"] == {"a": "1.10", "c": "dev"}
    assert spec["imagePullSecrets"] == [{"name": "one"}, {"name": "two"}]
    assert environment(spec["containers"][0])["NO_PROXY"].endswith("),a,b,c,d")
    assert "warning" not in project.run("validate").stderr


def test_an_addon_opts_out_of_some_or_all(project):
    project.config("addons: {app: {workloads: {proxy: no, nodeSelector: false}}}")
    for spec in pods(project).values():
        assert spec["tolerations"] == [TOLERATION]
        assert "nodeSelector" not in spec
        assert "env" not in spec["containers"][0]
    project.config("addons: {app: {workloads: false}}")
    project.run("render")
    opted_out = project.tree()
    project.cluster()
    project.run("render")
    assert project.tree() == opted_out


def test_clusters_do_not_share_each_others_settings(project):
    project.cluster("workloads: {nodeSelector: {zone: b}}", name="other")
    project.cluster(name="plain")
    project.run("render")
    assert "zone: b" in str(project.release(cluster="other"))
    assert "zone: b" not in str(project.release())
    assert "postRenderers" not in project.release(cluster="plain")["spec"]


def test_overrides_do_not_displace_them_and_a_patched_in_container_is_reached(project):
    sidecar = workload("Deployment", containers=[{"name": "side", "image": "side"}])
    patches = [{"patch": json.dumps(sidecar), "target": {"kind": "Deployment"}}]
    flux = {
        "helmRelease": {"spec": {"postRenderers": [{"kustomize": {"patches": patches}}]}},
        "kustomization": {"spec": {"patches": []}},
    }
    project.config(f"addons: {{app: {{flux: {json.dumps(flux)} }} }}")
    found = pods(project)
    assert [environment(each) for each in found["Deployment"]["containers"]] == [PROXY, PROXY]
    assert found["CronJob"]["tolerations"] == [TOLERATION]


def test_manifests_without_workloads_get_no_patches(project):
    keep(project, {"map.yaml": thing("v1", "ConfigMap", "one")}, ".")
    project.app(content="manifests: [map.yaml]")
    project.run("render")
    assert "patches" not in project.kustomizations()["app"]["spec"]


def test_a_release_among_manifests_is_warned_of(project):
    keep(project, {"inner.yaml": thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", "inner", spec={})}, ".")
    project.app(content="manifests: [inner.yaml]")
    assert "doesn't reach what HelmRelease app/inner installs" in project.run("render").stderr


def test_a_hook_that_an_older_flux_passes_over_is_warned_of(project):
    keep(project, {"templates/hook.yaml": pod("migrate", "a", annotations={"helm.sh/hook": "pre-install"})})
    assert "warning" not in project.run("validate", "--deep").stderr
    project.edit("stackgen.yaml", "'2.9'", "'2.8'")
    assert "doesn't reach the hook Pod migrate" in project.run("validate", "--deep").stderr


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("nodeSelectr: {a: b}", "did you mean 'nodeSelector'"),
        ("nodeSelector: {a: 'b c'}", "not valid as a label's value"),
        ("tolerations: [{value: a}]", "needs a key"),
        ("tolerations: [{key: a, operator: Exists, value: b}]", "takes no value"),
        ("tolerations: [{key: a, tolerationSeconds: 5}]", "needs `effect: NoExecute`"),
        ("proxy: {http: 'proxy:3128'}", "not a proxy's URL"),
        ("proxy: {https: 'http://me:hunter2@proxy'}", "holds credentials"),
    ],
)
def test_bad_settings_are_refused(project, written, said):
    project.cluster(f"workloads: {{ {written} }}")
    error = project.refused()
    assert said in error
    assert "inventory/dev.yaml:3" in error
    assert "hunter2" not in error


def test_expressions_may_stand_in_a_toleration(project):
    project.cluster("workloads: {tolerations: [{key: '${{ cluster.name }}', operator: Exists}]}")
    assert pods(project)["Deployment"]["tolerations"] == [{"key": "dev", "operator": "Exists"}]


def test_each_addon_of_a_spoke_gets_those_of_the_cluster_that_it_runs_on(project):
    backup = "addons: {backup: {target: hub, manifests: [../stacks/base/job.yaml]}}"
    project.cluster(f"hub: dev\nworkloads: {{nodeSelector: {{on-spoke: a}} }}\n{backup}", name="edge")
    project.run("render")
    manifests, *_, release = project.documents("addons/app/release.yaml", "dev/spokes/edge")
    assert "on-spoke" in str(manifests["spec"]["patches"])
    assert "on-spoke" in str(release["spec"]["postRenderers"])
    on_hub = str(project.kustomizations("dev/spokes/edge")["edge-backup"]["spec"]["patches"])
    assert "infra" in on_hub
    assert "on-spoke" not in on_hub
