"""`charts`: several releases in one addon."""

import json

import pytest

from stackgen import api
from tests.bed import files, samples

INFRA = """\
addons:
  infra:
    namespace: infra
    charts:
      alpha:
        chart: {url: https://charts.example.com, name: alpha, version: 1.0.0}
        values: {replicas: 1, name: a}
      beta:
        namespace: other
        chart: {url: oci://example.com/beta, version: 2.0.0}
"""


@pytest.fixture
def project(project):
    project.stack(INFRA)
    return project


def releases(project, cluster="dev"):
    project.run("render")
    made = project.documents("addons/infra/release.yaml", cluster)
    return {each["metadata"]["name"]: each for each in made if each["kind"] == "HelmRelease"}


def test_one_kustomization_applies_every_release(project):
    found = releases(project)
    assert {name: x["metadata"]["namespace"] for name, x in found.items()} == {
        "alpha": "infra",
        "beta": "other",
    }
    assert [x["metadata"]["name"] for x in project.documents("root/addons.yaml")] == [
        "infra",
        "other",
        "infra",
    ]


def test_layers_merge_by_name_and_clusters_share_nothing_else(project, monkeypatch):
    project.group("big", "selector: size=big\naddons: {infra: {charts: {alpha: {values: {replicas: 3}}}}}")
    project.group(
        "named", "selector: size=s\naddons: {infra: {charts: {beta: {values: {n: '${{ cluster.name }}'}}}}}"
    )
    for number in range(9):
        project.cluster(f"labels: {{size: {('big', 's', 'plain')[number % 3]}}}", f"c{number}")
    project.cluster("addons: {infra: {charts: {beta: {chart: {version: 2.1.0}}}}}")
    assert releases(project, "c6")["alpha"]["spec"]["values"] == {"replicas": 3, "name": "a"}
    assert releases(project, "c7")["beta"]["spec"]["values"] == {"n": "c7"}
    assert releases(project, "c8")["alpha"]["spec"]["values"]["replicas"] == 1
    shared = project.tree()
    monkeypatch.setenv("STACKGEN_NO_CACHE", "1")
    project.run("render")
    assert project.tree() == shared
    versions = {row["name"]: row["skew"] for row in project.json("list", "versions")["addons"]}
    assert versions == {"infra": False, "infra/alpha": False, "infra/beta": True}


def test_commands_name_a_chart(project):
    project.write("inventory/more.yaml", "replicas: 2\n")
    project.cluster("addons: {infra: {charts: {alpha: {valuesFiles: [more.yaml]}}}}")
    assert project.run("values", "dev", "infra/alpha").stdout == "name: a\nreplicas: 2\n"
    assert "infra/alpha" in project.run("values", "dev", "infra", code=2).stderr
    assert "did you mean 'alpha'?" in project.run("values", "dev", "infra/alhpa", code=2).stderr
    said = project.run("explain", "dev", "infra/alpha", "values.replicas").stdout
    assert "wins        2  from cluster dev, values file" in said and "overridden  1  from stack base" in said
    assert said == project.run("explain", "dev", "infra", "charts.alpha.values.replicas").stdout
    assert "infra/beta" in project.run("explain", "dev", "infra").stdout
    assert "from stack base, the addon" in project.run("explain", "dev", "infra/alpha").stdout
    assert api.load(project.root).clusters["dev"].addons["infra"].charts["alpha"].values["replicas"] == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("charts: {alhpa: {values: {a: b}}}", "did you mean 'alpha'?"),
        ("charts: {alpha: {manifests: [x]}}", "unknown key 'manifests'"),
        ("charts: !unset ", "charts can't be"),
        ("chart: {path: x}", "no chart, source or format"),
        ("values: {a: b}", "move them into an entry"),
        ("charts: {alpha: {enabled: false}, beta: {enabled: false}}", "every chart of the addon"),
        ("charts: {beta: {chart: {version: 2.x}}}", "stackgen lock"),
    ],
)
def test_mistakes(project, text, expected):
    project.cluster(f"addons:\n  infra:\n    {text}")
    assert expected in project.refused()


def test_only_a_new_switch_is_consent_to_uninstall(project):
    project.group("old", "selector: old\naddons: {infra: {charts: {beta: {enabled: false}}}}")
    releases(project)
    for text in ("addons: {infra: {charts: {beta: !unset }}}", "labels: {old: 'yes'}"):
        project.cluster(text)
        assert "HelmRelease other/beta" in project.refused(code=3)
    project.cluster("addons: {infra: {protect: true, charts: {beta: {enabled: false}}}}")
    project.refused(code=3)
    project.cluster("addons: {infra: {charts: {beta: {enabled: false}}}}")
    assert list(releases(project)) == ["alpha"]


def test_plan_and_the_guard_see_each_version(project):
    releases(project)
    project.commit()
    project.stack(INFRA.replace("2.0.0", "3.4.0"))
    said = project.run("plan", code=None).stdout
    assert "chart beta: major version jump, 2.0.0 → 3.4.0" in said and "chartRef" not in said
    project.cluster("addons: {infra: {maxMinorStep: 1}}")
    assert "from beta 2.0.0 to 3.4.0" in project.refused(code=3)


def test_a_chart_moves_into_charts_unchanged(project):
    chart = "chart: {url: oci://example.com/infra, version: 1.0.0}"
    project.stack(f"addons: {{infra: {{{chart}}}}}")
    before = releases(project)
    project.stack(f"addons: {{infra: {{charts: {{infra: {{{chart}}}}}}}}}")
    assert releases(project) == before


def test_a_spoke_gets_each_release_through_its_hub(project):
    project.write("stacks/base/values.yaml", json.dumps(samples.config_map("settings", "other", a="b")))
    more = "        valuesFrom: [{kind: ConfigMap, name: settings}]\n"
    more += "    manifests: [values.yaml]\n    paused: true\n"
    project.stack(INFRA + more)
    project.cluster("hub: dev", "edge")
    found = releases(project, "dev/spokes/edge")
    assert [x["spec"]["targetNamespace"] for x in found.values()] == ["infra", "other"]
    assert all(x["spec"]["kubeConfig"] and x["spec"]["suspend"] for x in found.values())
    assert found["edge-beta"]["spec"]["valuesFrom"][0]["name"] == "edge-infra-settings"


def test_deep_checks_open_each_chart(project, helm, kustomize, monkeypatch):
    monkeypatch.setenv("PATH", f"{helm.parent}:{kustomize.parent}", prepend=":")
    files.write(project.root / "stacks/base/chart", samples.chart())
    patch = "patches: [{target: {kind: Absent}, patch: [{op: remove, path: /data}]}]"
    project.stack(
        "addons:\n  infra:\n    charts:\n      alpha: {chart: {path: chart}}\n"
        f"      beta:\n        chart: {{path: chart}}\n        {patch}\n"
    )
    assert "stack.yaml:7:" in project.run("validate", "--deep", code=2).stderr


def test_a_policy_must_open_charts_and_then_judges_their_keys(project):
    tenant = "kind: Cluster\nname: blue\naddons: {infra: {charts: {alpha: {values: {%s: 2}}}}}\n"
    project.write("inventory/blue/blue.yaml", tenant % "replicas")
    project.config("policies: {inventory/blue: {clusters: blue, addons: {infra: [values.replicas]}}}")
    assert "charts.alpha" in project.refused()
    project.config("policies: {inventory/blue: {clusters: blue, addons: {infra: [values.replicas, charts]}}}")
    assert releases(project, "blue")["alpha"]["spec"]["values"]["replicas"] == 2
    project.write("inventory/blue/blue.yaml", tenant % "name")
    assert "values.name of addon 'infra/alpha'" in project.refused()
