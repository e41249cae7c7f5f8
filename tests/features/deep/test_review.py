"""The objects, restarts and privileges in `plan --deep`, and `--sample`."""

import pytest

from stackgen.features.deep.checks.pods import gained_privileges
from tests.features.deep.charts import LOCAL, WORKLOAD, chart, crd, keep, pod, thing

LABELS = 'labels: {helm.sh/chart: "app-{{ .Chart.Version | replace "+" "_" }}"}'
ON_A_PORT = {"containers": [{"name": "main", "ports": [{"hostPort": 80}]}]}
SECRET = f"""\
apiVersion: v1
kind: Secret
metadata: {{name: login, {LABELS} }}
stringData: {{password: {{{{ randAlphaNum 16 | quote }}}}, user: USER}}
"""


def test_an_upgrade_shows_its_objects_without_the_noise(project):
    old = {"templates/secret.yaml": SECRET, "templates/other.yaml": thing("v1", "ConfigMap", "old")}
    keep(project, chart(old))
    project.cluster("kubernetes: '1.34'", "prod")
    project.app(content=LOCAL)
    project.run("render")
    project.commit()
    workload = WORKLOAD + "          securityContext: {privileged: true}\n"
    new = {"templates/secret.yaml": SECRET.replace("USER", "hunter2"), "templates/workload.yaml": workload}
    keep(project, chart({**new, "templates/other.yaml": thing("v1", "ConfigMap", "new")}, version="1.1.0"))
    text = project.run("plan", "--deep").stdout
    assert text.partition("Changes\n")[0].splitlines() == [
        "Pods that gain privilege",
        "  app on all 2 clusters",
        "    Deployment app/app: container main is privileged",
        "",
        "Workloads that restart",
        "  app on all 2 clusters",
        "    Deployment app/app: securityContext",
        "",
    ]
    assert text.partition("Objects\n")[2].splitlines()[:-2] == [
        "  all 2 clusters: app",
        "    + ConfigMap app/new",
        "    - ConfigMap app/old",
        "      Deployment app/app",
        "    +   spec.template.spec.containers.main.securityContext.privileged: true",
        "      Secret app/login",
        '    ~   stringData.user: "(masked)" → "(masked)"',
        "      not shown: 1 random value, 1 version label",
    ]
    assert "#### Objects\n\n**all 2 clusters: app**\n\n```diff\n+ ConfigMap" in (
        project.run("plan", "--deep", "-o", "markdown").stdout
    )


def test_many_rules_are_only_named_and_an_operators_pods_restart(project):
    def written(image, *rules):
        spec = {"groups": [{"name": "all", "rules": list(rules)}]}
        objects = [thing("monitoring.coreos.com/v1", "PrometheusRule", name, spec=spec) for name in "abc"]
        server = thing("monitoring.coreos.com/v1", "Prometheus", "main", spec={"image": image})
        keep(project, {"all.yaml": [*objects, server]}, ".")

    def alert(name, expr="up", summary="Down"):
        return {"alert": name, "expr": expr, "annotations": {"summary": summary}}

    written("prometheus:1", alert("Gone"), alert("Changed"), alert("Reworded"))
    project.app(content="manifests: [all.yaml]")
    project.run("render")
    project.commit()
    written("prometheus:2", alert("New"), alert("Changed", "up > 1"), alert("Reworded", summary="It is down"))
    text = project.run("plan", "--deep").stdout
    assert "Prometheus app/main, through its operator: image" in text
    assert text.partition("Objects\n")[2].splitlines()[3:-2] == [
        "      3 objects (PrometheusRule app/a, PrometheusRule app/b and 1 more)",
        '    +   rule: "New"',
        '    -   rule: "Gone"',
        "    ~ 3 objects (PrometheusRule app/a, PrometheusRule app/b and 1 more): the expr of Changed",
        "      not shown: 3 reworded alerts",
    ]


@pytest.mark.parametrize(
    ("policy", "first"), [("CreateReplace", "spec.z is removed"), ("Skip", "Flux keeps the old one")]
)
def test_the_gravest_change_to_a_crd_comes_first(project, policy, first):
    keep(project, chart({"crds/crd.yaml": crd({"properties": {"a": {}, "z": {}}})}))
    project.app(f"flux: {{helmRelease: {{spec: {{upgrade: {{crds: {policy}}}}}}}}}", content=LOCAL)
    project.run("render")
    project.commit()
    keep(project, chart({"crds/crd.yaml": crd({"properties": {"a": {"minLength": 1}}})}))
    assert first in project.json("plan", "--deep")["inside"][0]["message"]


def test_a_plan_gives_the_safe_way_round_a_loss(project):
    keep(project, chart({"templates/crd.yaml": crd()}))
    project.app(content=LOCAL)
    project.run("render")
    project.commit()
    keep(project, chart({"templates/crd.yaml": ""}))
    for form in ("text", "markdown", "json"):
        assert "helm.sh/resource-policy: keep" in project.run("plan", "--deep", "-o", form).stdout


def test_manifests_are_shown_after_their_patches(project):
    def written(*names):
        data = pod("one", "a:1")
        data["spec"]["containers"][0]["env"] = [{"name": name, "value": "dev"} for name in names]
        keep(project, {"pod.yaml": data}, ".")

    written("DB")
    patch = "[{op: replace, path: /spec/containers/0/env/0/value, value: prod}]"
    project.app(f"patches: [{{target: {{kind: Pod}}, patch: {patch}}}]", content="manifests: [pod.yaml]")
    project.run("render")
    project.commit()
    written("LOG", "DB")
    assert 'spec.containers.main.env.DB.value: "prod" → "dev"' in project.run("plan", "--deep").stdout


def test_long_entries_of_a_list_are_shown_from_where_they_differ(project):
    def written(*args):
        data = pod("one", "a:1")
        data["spec"]["containers"][0]["args"] = list(args)
        keep(project, {"pod.yaml": data}, ".")

    written("x" * 120 + "old")
    project.app(content="manifests: [pod.yaml]")
    project.run("render")
    project.commit()
    written("x" * 120 + "new", "more")
    text = project.run("plan", "--deep").stdout.partition("Objects\n")[2]
    assert 'xold"' in text and 'xnew"' in text and '"more"' in text


@pytest.mark.parametrize(
    ("before", "after", "gained"),
    [
        ({}, {"hostPID": True}, ["shares the node's processes"]),
        ({"hostPID": True}, {}, []),
        ({}, ON_A_PORT, ["takes the node's port 80"]),
        ({"hostNetwork": True}, {"hostNetwork": True, **ON_A_PORT}, []),
        ({"securityContext": {"runAsNonRoot": True}}, {}, ["container main may now run as root"]),
        ({"securityContext": {"runAsNonRoot": True}}, {"securityContext": {"runAsUser": 5}}, []),
        ({}, {"volumes": [{"name": "a", "hostPath": {"path": "/"}}]}, ["mounts the node's /"]),
    ],
)
def test_privilege(before, after, gained):
    old, new = (thing("v1", "Pod", "a", spec={**pod("a", "a:1")["spec"], **x}) for x in (before, after))
    assert [*gained_privileges(old, new)] == gained


def test_a_sample_takes_the_odd_cluster_and_names_the_rest(project, programs):
    keep(project, chart())
    for number in range(12):
        project.cluster("kubernetes: '1.34'", f"c{number:02}")
    project.cluster("kubernetes: '1.34'\naddons: {app: {values: {resources: {limit: {cpu: 1}}}}}", "odd")
    project.app("values: {label: '${{ cluster.name }}'}", content=LOCAL)
    said = project.run("validate", "--sample", 2, code=2).stderr
    assert "resources.limit is no such field" in said and "leaves out 12 clusters" in said
    assert programs.runs("helm") == 2
    project.run("render")
    project.commit()
    project.app("values: {label: '${{ cluster.name }}', replicaCount: 2}", content=LOCAL)
    plan = project.json("plan", "--sample", 1)
    assert [each["clusters"] for each in plan["objects"]] == [["odd"]]
    assert [
        len(each["clusters"]) for each in plan["inside"] if "the guard has not seen" in each["message"]
    ] == [13]
    assert programs.runs("helm") == 3
    project.run("plan", "--sample", 1, "--require-consent", code=2)


def test_a_plan_shows_that_a_crd_gets_or_loses_the_annotation_that_keeps_it(project):
    kept = {**crd(), "metadata": {**crd()["metadata"], "annotations": {"helm.sh/resource-policy": "keep"}}}
    project.app(content=LOCAL)
    for old, new, sign in ((crd(), kept, "+"), (kept, crd(), "-")):
        keep(project, chart({"templates/crd.yaml": old}))
        project.run("render")
        project.commit()
        keep(project, chart({"templates/crd.yaml": new}))
        line = f'{sign}   metadata.annotations["helm.sh/resource-policy"]: "keep"'
        assert line in project.run("plan", "--deep").stdout


def test_the_losses_of_one_addon_share_a_headline(project):
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}
    keep(project, chart({"templates/crd.yaml": crd(), "templates/claim.yaml": claim}))
    project.app(content=LOCAL)
    project.run("render")
    project.commit()
    keep(project, chart({"templates/crd.yaml": "", "templates/claim.yaml": ""}))
    said = project.run("plan", "--deep").stdout
    assert (said.count("deletes objects of app on dev"), said.count("leaves the chart")) == (1, 2)
