"""`validate --deep`, with real helm and kustomize."""

import json
import os

import pytest

from tests.bed.samples import config_map
from tests.features.deep.charts import LOCAL, WIDGET, chart, crd, keep, pod, thing

SCHEMA = json.dumps({"properties": {"replicaCount": {"type": "integer"}, "password": {"pattern": "^x"}}})
REQUIRED = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ required "give a host" .Values.host }} }\n'


def problems(project, code=2):
    return project.json("validate", "--deep", code=code)["problems"]


def only(project, code=2):
    [problem] = problems(project, code)
    return problem


def names(project):
    return project.run("images", "-o", "name").stdout.split()


def test_every_kind_of_source_is_built(project, registry, helm_repository, publish):
    helm_repository.publish(chart())
    git = publish("v1", {f"deploy/{path}": content for path, content in chart().items()})
    artifact = registry.push_artifact("team/pods", "v1", {"pod.yaml": pod("one", "artifact:1")})
    keep(project, chart())
    plain = "flux: {source: {spec: {insecure: true}}}"
    project.stack(f"""
        addons:
          a: {{chart: {{url: '{registry.push_chart("team", chart())}', version: 1.0.0}}, values: {{image: {{tag: oci}}}}, {plain}}}
          b: {{chart: {{url: '{helm_repository.url}', name: app, version: 1.0.0}}, values: {{image: {{tag: helm}}}}}}
          c: {{chart: {{url: '{git}', path: deploy, tag: v1}}, values: {{image: {{tag: git}}}}}}
          d: {{{LOCAL}, values: {{image: {{tag: local}}}}}}
          e: {{namespace: e, source: {{url: '{artifact}', tag: v1}}, {plain}}}
    """)  # noqa: E501
    project.run("lock")
    assert problems(project, 0) == []
    assert names(project) == [
        "artifact:1",
        *(f"example.com/app:{x}" for x in ("git", "helm", "local", "oci")),
    ]


def test_a_template_error_names_only_the_clusters_that_have_it(project):
    keep(project, chart({"templates/host.yaml": REQUIRED}))
    project.app(content=LOCAL)
    project.cluster("addons: {app: {values: {host: here}}}", "prod")
    project.run("validate")
    problem = only(project)
    assert "app/templates/host.yaml:3" in problem["message"] and "give a host" in problem["message"]
    assert (problem["clusters"], problem["file"], problem["line"]) == (["dev"], "stacks/base/stack.yaml", 4)


def test_a_schema_violation_points_at_the_value(project):
    keep(project, chart({"values.schema.json": SCHEMA}))
    project.app("values: {replicaCount: 2}", content=LOCAL)
    project.cluster("addons:\n  app:\n    values: {replicaCount: many}")
    problem = only(project)
    assert "want integer" in problem["message"]
    assert (problem["file"], problem["line"]) == ("inventory/dev.yaml", 5)


def test_kube_version_is_each_clusters_own(project):
    keep(project, chart(kubeVersion=">=1.34.0-0"))
    project.app(content=LOCAL)
    project.cluster("kubernetes: '1.33'", "old")
    project.cluster("", "unstated")
    error, warning = problems(project)
    assert "requires kubeVersion" in error["message"] and error["clusters"] == ["old"]
    assert (warning["severity"], warning["clusters"]) == ("warning", ["unstated"])


def test_unknown_values_are_warnings(project):
    sub = {
        f"charts/db/{path}": content for path, content in chart(name="db").items() if "templates" not in path
    }
    needs = [{"name": "db", "version": "1.0.0", "alias": "store", "condition": "store.enabled"}]
    keep(project, chart(sub, dependencies=needs))
    values = """
        values:
          replicas: 2
          image: {tga: x}
          resources: {limits: {cpu: 2}}
          global: {any: 1}
          store: {enabled: true, label: a, lable: b}
    """
    project.app(values, content=LOCAL)
    found = [(p["message"].split()[-1], p["line"], p["hint"]) for p in problems(project, 0)]
    assert found == [
        ("replicas", 6, "did you mean 'replicaCount'?"),
        ("image.tga", 7, "did you mean 'tag'?"),
        ("store.lable", 10, "did you mean 'label'?"),
    ]


PATCHES = """
    patches:
      - target: {kind: Deployment}
        patch: [{op: replace, path: /spec/template/spec/containers/0/image, value: "patched:1"}]
      - target: {kind: Pod, name: spare}
        patch: {$patch: delete, apiVersion: v1, kind: Pod, metadata: {name: any}}
      - target: {kind: ConfigMap}
        patch: [{op: add, path: /data/a, value: b}]
"""


def test_patches_apply_and_one_that_matches_nothing_is_an_error(project):
    keep(project, {"own.yaml": config_map("own", x="y")}, ".")
    keep(project, chart({"templates/spare.yaml": pod("spare", "spare:1")}))
    project.app(PATCHES, content=f"{LOCAL}\nmanifests: [own.yaml]")
    assert problems(project, 0) == []
    assert names(project) == ["patched:1"]
    project.edit("stacks/base/stack.yaml", "name: spare", "name: gone")
    problem = only(project)
    assert "matches nothing" in problem["message"] and problem["line"] == 9


def test_a_patch_with_no_target_fails_as_in_flux(project):
    keep(project, chart())
    project.app(f"patches: [{{patch: {json.dumps(config_map('absent'))}}}]", content=LOCAL)
    problem = only(project)
    assert "absent" in problem["message"] and problem["line"] == 5


def test_a_sources_patches_see_names_as_kustomize_does(project, publish):
    base = {
        "resources": ["../shared/pod.yaml"],
        "namePrefix": "up-",
        "images": [{"name": "a", "newTag": "2"}],
    }
    url = publish("v1", {"shared/pod.yaml": pod("one", "a:1"), "deploy/kustomization.yaml": base})
    patch = "patches: [{target: {name: one}, patch: [{op: add, path: /spec/hostname, value: x}]}]"
    project.app(patch, content=f"source: {{url: '{url}', path: deploy, tag: v1}}")
    assert problems(project, 0) == []
    assert names(project) == ["a:2"]
    project.edit("stacks/base/stack.yaml", "name: one", "name: two")
    assert "matches nothing" in only(project)["message"]


@pytest.mark.parametrize(
    ("resource", "code", "words"),
    [("../../elsewhere.yaml", 2, "outside its source"), ("URL/pod.yaml", 0, "which has no pin")],
)
def test_kustomize_stays_within_the_source(project, publish, git_server, programs, resource, code, words):
    url = publish("v1", {"kustomization.yaml": {"resources": [resource.replace("URL", git_server.url)]}})
    project.app(content=f"source: {{url: '{url}', tag: v1}}")
    assert words in only(project, code)["message"]
    assert programs.runs("kustomize") == 0


def test_two_addons_making_one_object(project):
    keep(project, chart({"templates/class.yaml": thing("networking.k8s.io/v1", "IngressClass", "web")}))
    project.stack(f"addons:\n  one: {{{LOCAL}}}\n  two: {{{LOCAL}}}")
    assert (
        only(project)["message"]
        == "IngressClass web is made by both the chart of 'two' and the chart of 'one'"
    )


def test_a_crd_must_come_from_a_dependency(project):
    keep(project, chart({"crds/widget.yaml": crd()}))
    keep(project, {"widget.yaml": WIDGET}, ".")
    project.app("manifests: [widget.yaml]", content=LOCAL)
    assert "its own addon's chart" in only(project)["message"]
    project.stack(f"addons:\n  app: {{{LOCAL}}}\n  user: {{namespace: a, manifests: [widget.yaml]}}")
    assert only(project)["hint"] == "add app to dependsOn"
    project.edit("stacks/base/stack.yaml", "namespace: a,", "namespace: a, dependsOn: [app],")
    assert problems(project, 0) == []


@pytest.mark.parametrize(("folder", "errors"), [("crds", 0), ("templates", 1)])
def test_a_chart_may_use_only_the_crds_in_its_crd_folder(project, folder, errors):
    keep(project, chart({f"{folder}/crd.yaml": crd(), "templates/widget.yaml": WIDGET}))
    project.app(content=LOCAL)
    assert ["same chart's templates" in p["message"] for p in problems(project, 2 * errors)] == [
        True
    ] * errors


def test_a_chart_sees_the_apis_of_its_dependencies(project):
    asks = '{{ if not (.Capabilities.APIVersions.Has "example.com/v1/Widget") }}{{ fail "no CRD" }}{{ end }}'
    keep(project, chart({"templates/asks.yaml": asks}))
    keep(project, {"crd.yaml": crd()}, ".")
    project.app("dependsOn: [crds]", "  ", LOCAL)
    project.config("addons: {crds: {manifests: [stacks/base/crd.yaml]}}")
    assert problems(project, 0) == []
    project.app(content=LOCAL)
    assert "no CRD" in only(project)["message"]


def test_values_from_merge_in_fluxs_order(project):
    data = {"values.yaml": "image: {repository: first, tag: lost}\nlabel: x", "tag": "by-path"}
    keep(project, {"values.yaml": config_map("given", **data)}, ".")
    keep(project, chart())
    settings = """
        manifests: [values.yaml]
        values: {image: {tag: inline}}
        valuesFrom:
          - {kind: ConfigMap, name: given}
          - {kind: ConfigMap, name: given, valuesKey: tag, targetPath: image.tag}
    """
    project.app(settings, content=LOCAL)
    assert problems(project, 0) == []
    assert names(project) == ["first:by-path"]


def test_secrets_are_masked_in_what_helm_says(project):
    keep(project, chart({"values.schema.json": SCHEMA}))
    secret = thing("v1", "Secret", "given", stringData={"values.yaml": "password: hunter2"})
    keep(project, {"secret.yaml": secret}, ".")
    named = "allowPlaintextSecrets: true\nmanifests: [secret.yaml]\nvaluesFrom: [{kind: Secret, name: given}]"
    for settings in (named, "values: {password: hunter2}"):
        project.app(settings, content=LOCAL)
        said = project.run("validate", "--deep", code=2).stderr
        assert "'(masked)' does not match" in said and "hunter2" not in said


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            "chart: {sourceRef: {kind: OCIRepository, name: theirs}}",
            "OCIRepository theirs is not in the addon",
        ),
        ("source: {bucket: b, endpoint: s3.example.com}", "doesn't fetch this Bucket"),
        (f"{LOCAL}\nvaluesFrom: [{{kind: Secret, name: theirs}}]", "without the values of Secret theirs"),
    ],
)
def test_what_cannot_be_looked_into_is_said(project, content, words):
    keep(project, chart({"templates/host.yaml": REQUIRED}))
    project.app(content=content)
    assert any(words in p["message"] for p in problems(project, 0))
    assert project.json("images")["complete"] is False


def test_a_release_among_the_manifests_is_built_too(project, helm_repository):
    helm_repository.publish(chart())
    source = thing("source.toolkit.fluxcd.io/v1", "HelmRepository", "r", spec={"url": helm_repository.url})
    wanted = {"chart": "app", "version": "1.0.0", "sourceRef": {"kind": "HelmRepository", "name": "r"}}
    spec = {"chart": {"spec": wanted}, "values": {"lable": "x"}}
    keep(
        project, {"r.yaml": [source, thing("helm.toolkit.fluxcd.io/v2", "HelmRelease", "h", spec=spec)]}, "."
    )
    project.app(content="manifests: [r.yaml]")
    problem = only(project, 0)
    line = (project.root / problem["file"]).read_text().splitlines()[problem["line"] - 1]
    assert line.strip() == "lable: x"
    assert names(project) == ["example.com/app:1.0"]


def test_a_chart_in_git_gets_its_dependencies(project, publish, helm_repository):
    helm_repository.publish(chart({"templates/workload.yaml": pod("far", "far:1")}, name="far"))
    needs = [
        {"name": "far", "version": "1.x", "repository": helm_repository.url},
        {"name": "near", "version": "1.0.0", "repository": "file://../near"},
    ]
    charts = {
        "app": chart(dependencies=needs),
        "near": chart({"templates/workload.yaml": pod("near", "near:1")}, name="near"),
    }
    url = publish("v1", {f"{name}/{path}": x for name, tree in charts.items() for path, x in tree.items()})
    project.app(content=f"chart: {{url: '{url}', path: app, tag: v1}}")
    assert names(project) == ["example.com/app:1.0", "far:1", "near:1"]


def test_programs_run_once_for_each_distinct_input(project, programs, tmp_path):
    keep(project, chart())
    keep(project, {"own.yaml": config_map("own")}, ".")
    project.app("manifests: [own.yaml]\nvalues: {label: '${{ cluster.labels.env }}'}", content=LOCAL)
    for number, name in enumerate(("dev", "a", "b", "c", "d", "e")):
        project.cluster(f"labels: {{env: e{number % 2}}}", name)
    for _ in range(2):
        project.run("validate", "--deep")
        assert (programs.runs("helm"), programs.runs("kustomize")) == (2, 2)
    next((tmp_path / "cache/programs").glob("helm-*")).write_bytes(b"damaged")
    project.run("validate", "--deep")
    assert programs.runs("helm") == 3
    keep(project, chart({"templates/host.yaml": REQUIRED}))
    assert "give a host" in only(project)["message"]


def test_the_cache_forgets_only_what_is_no_longer_used(project, tmp_path):
    keep(project, chart())
    for replicas in (1, 2):
        project.app(f"values: {{replicaCount: {replicas}}}", content=LOCAL)
        project.run("validate", "--deep")
    entries = [*(tmp_path / "cache/programs").iterdir()]
    for entry in entries:
        os.utime(entry, (0, 0))
    project.run("validate", "--deep")
    assert sorted(entry.exists() for entry in entries) == [False, True]


def test_a_missing_program_is_a_clear_error(project, programs, monkeypatch):
    keep(project, chart())
    project.app(content=LOCAL)
    (programs.folder / "helm").unlink()
    monkeypatch.setenv("PATH", str(programs.folder))
    assert "stackgen tools install" in project.run("validate", "--deep", code=4).stderr


def test_a_failed_fetch_exits_4(project, helm_repository):
    helm_repository.publish(chart())
    project.app(content=f"chart: {{url: '{helm_repository.url}', name: app, version: 9.0.0}}")
    assert "9.0.0" in project.run("validate", "--deep", code=4).stderr
