"""Charts are built as helm-controller builds them."""

import json
import random

import pytest
import yaml

from tests.bed.samples import config_map
from tests.features.deep.charts import LOCAL, chart, crd, keep
from tests.features.deep.test_validate import only, problems

PLAIN = "flux: {source: {spec: {insecure: true}}}"
HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: seen\n"
LABELLED = HEAD + '  labels: {version: "{{ .Chart.Version }}"}\n'


def telling(**questions):
    return HEAD + "data:\n" + "".join(f"  {key}: {{{{ {x} | quote }}}}\n" for key, x in questions.items())


def seen(project, *options):
    objects = yaml.safe_load_all(project.run("build", "dev", "app", *options).stdout)
    return next(each for each in objects if each["metadata"]["name"] == "seen")


def test_a_chart_sees_exactly_the_clusters_apis(project):
    apis = {
        "removed": "policy/v1beta1",
        "kind": "v1/Service",
        "alpha": "storagemigration.k8s.io/v1alpha1",
        "flux": "helm.toolkit.fluxcd.io/v2",
        "own": "example.com/v1",
    }
    asks = {key: f'.Capabilities.APIVersions.Has "{api}"' for key, api in apis.items()}
    inner = chart(
        {"templates/workload.yaml": telling(**asks, listed='has "batch/v1beta1" $.Capabilities.APIVersions')},
        name="db",
    )
    keep(project, chart({"crds/crd.yaml": crd(), **{f"charts/db/{path}": x for path, x in inner.items()}}))
    project.app(content=LOCAL)
    assert {key for key, answer in seen(project)["data"].items() if answer == "true"} == {
        "kind",
        "flux",
        "own",
    }


def test_a_pending_change_is_built_as_an_upgrade(project):
    keep(project, chart({"templates/seen.yaml": telling(upgrade=".Release.IsUpgrade")}))
    project.app(content=LOCAL)
    first = seen(project)
    assert first["data"] == {"upgrade": "false"} and first["metadata"]["namespace"] == "app"
    assert first["metadata"]["labels"]["helm.toolkit.fluxcd.io/name"] == "app"
    project.run("render")
    project.app("values: {replicaCount: 2}", content=LOCAL)
    assert seen(project)["data"] == {"upgrade": "true"}
    assert seen(project, "--install")["data"] == {"upgrade": "false"}


@pytest.mark.parametrize(("condition", "code"), [("true", 2), ('not (lookup "v1" "Secret" "a" "b")', 0)])
def test_a_failing_upgrade_is_found_unless_it_asks_the_cluster(project, condition, code):
    fails = (
        f'{{{{ if and .Release.IsUpgrade ({condition}) }}}}{{{{ fail "give the password" }}}}{{{{ end }}}}'
    )
    keep(project, chart({"templates/fails.yaml": fails}))
    project.app(content=LOCAL)
    assert len(problems(project, code)) == bool(code)


def test_the_digest_in_a_version_is_no_label(project, registry):
    keep(project, chart({"templates/seen.yaml": LABELLED}))
    url = registry.push_chart("team", chart({"templates/seen.yaml": LABELLED}))
    project.stack(f"addons:\n  a: {{{LOCAL}}}\n  b: {{chart: {{url: '{url}', version: 1.0.0}}, {PLAIN}}}")
    found = problems(project)
    assert len(found) == 2
    assert all("labels.version can't hold '1.0.0+" in x["message"] and "+digest" in x["hint"] for x in found)


@pytest.mark.parametrize(
    ("template", "words"),
    [
        (HEAD + "  labels:\n    team: a\n    team: b\n", "holds a duplicate key 'team'"),
        (f"{HEAD}---\n{HEAD}", "makes ConfigMap seen twice"),
        (HEAD.replace("name:", "generateName:"), "a ConfigMap with no name"),
    ],
)
def test_what_the_post_renderer_refuses(project, template, words):
    keep(project, chart({"templates/seen.yaml": template}))
    project.app(content=LOCAL)
    assert words in only(project)["message"]


def test_a_release_that_is_too_big_to_store(project):
    keep(project, chart({"files/noise.txt": random.Random(1).randbytes(800_000).hex()}))
    project.app(content=LOCAL)
    assert "its Secret may hold 1 MiB" in only(project)["message"]
    keep(project, {".helmignore": "files/\n"})
    assert problems(project, 0) == []


def test_variables_come_from_the_kustomization_and_from_other_addons(project):
    keep(
        project, chart({"templates/seen.yaml": telling(zones='join "," .Values.zones', host=".Values.host")})
    )
    keep(project, {"vars.yaml": config_map("vars", HOST="one")}, ".")
    variables = {
        "substitute": {"ZONES": "[north, south]"},
        "substituteFrom": [{"kind": "ConfigMap", "name": "vars"}],
    }
    settings = "values: {zones: '${ZONES}', host: '${HOST}.${DOMAIN:=test}'}\n"
    settings += f"flux: {{kustomization: {{spec: {{postBuild: {json.dumps(variables)}}}}}}}"
    project.app(settings, "#\n  vars: {namespace: flux-system, manifests: [vars.yaml]}", LOCAL)
    project.run("render")
    assert seen(project)["data"] == {"zones": "north,south", "host": "one.test"}
    project.commit()
    keep(project, {"vars.yaml": config_map("vars", HOST="two")}, ".")
    assert "two.test" in project.run("plan", "--deep").stdout
    keep(project, {"vars.yaml": config_map("vars", OTHER="two")}, ".")
    assert only(project)["message"] == "postBuild doesn't set HOST"
    keep(project, {"vars.yaml": config_map("elsewhere")}, ".")
    assert "can't be known here" in only(project, 0)["message"]


def test_a_chart_that_makes_the_roots_namespace(project):
    keep(project, chart({"templates/own.yaml": "apiVersion: v1\nkind: Namespace\nmetadata: {name: app}"}))
    project.app(content=LOCAL)
    assert "made by both the root and the chart" in only(project, 0)["message"]


def test_build_takes_one_of_several_charts(project):
    keep(project, chart())
    project.stack(f"addons:\n  app:\n    namespace: app\n    charts: {{one: {{{LOCAL}}}, two: {{{LOCAL}}}}}")
    items = project.json("build", "dev", "app/two")["items"]
    assert [each["kind"] for each in items] == ["HelmRelease", "Deployment"]
    assert items[1]["metadata"]["name"].endswith("two")
    assert items[0]["spec"]["chart"]["spec"]["chart"].startswith("./rendered/dev/charts/")
    assert "did you mean 'app'?" in project.run("build", "dev", "apq", code=2).stderr
