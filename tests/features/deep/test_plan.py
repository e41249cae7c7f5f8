"""`plan --deep`, with real helm and kustomize."""

import pytest

from tests.features.deep.charts import DEFAULTS, LOCAL, binding, chart, crd, keep, role, rule

OLD = chart(
    {
        "templates/rbac.yaml": [role(rule("pods", "get list")), binding()],
        "crds/crd.yaml": crd({"properties": {"size": {"type": "integer"}, "mode": {"type": "string"}}}),
    }
)
NEW = chart(
    {
        "values.yaml": {
            **DEFAULTS,
            "label": "other",
            "image": {"repository": "example.com/app", "tag": "1.1"},
        },
        "templates/rbac.yaml": [
            role(rule("pods secrets", "get list"), rule("jobs", "create", "batch")),
            binding(),
        ],
        "crds/crd.yaml": crd({"properties": {"size": {"type": "integer", "maximum": 5}}}),
    },
    version="1.1.0",
)


def ship(project):
    project.run("render")
    project.commit()


def inside(project):
    return [(each["kind"], each["message"]) for each in project.json("plan", "--deep")["inside"]]


@pytest.fixture
def bumped(project, helm_repository):
    helm_repository.publish(OLD)
    helm_repository.publish(NEW)
    project.cluster("", "prod")
    source = f"chart: {{url: '{helm_repository.url}', name: app, version: 1.0.0}}"
    project.app("permissions: ['s3:GetObject']", content=source)
    ship(project)
    project.app("permissions: ['s3:GetObject', 's3:PutObject']", content=source.replace("1.0.0", "1.1.0"))
    return project


def test_an_upgrade_shows_what_changes_inside(bumped):
    text = bumped.run("plan", "--deep").stdout
    assert text.partition("Changes\n")[0].splitlines() == [
        "RBAC permissions gained",
        "  app on all 2 clusters",
        "    ServiceAccount app/app gains get, list on secrets cluster-wide (sensitive)",
        "    ServiceAccount app/app gains create on jobs.batch cluster-wide",
        "",
        "Cloud permissions",
        "  app on all 2 clusters",
        "    newly needs s3:PutObject",
        "    still needs s3:GetObject",
        "",
        "Unsafe CRD changes",
        "  app on all 2 clusters",
        "    widgets.example.com: v1: spec.mode is removed",
        "    widgets.example.com: v1: spec.size changes its maximum from none to 5",
        "",
        "Immutable fields",
        "  app on all 2 clusters",
        "    Deployment app/app: spec.selector changes, which Kubernetes refuses",
        "",
        "Workloads that restart",
        "  app on all 2 clusters",
        "    Deployment app/app: labels, image",
        "",
        "Images",
        "  app on all 2 clusters",
        "    example.com/app:1.0 → example.com/app:1.1",
        "",
    ]
    markdown = bumped.run("plan", "--deep", "-o", "markdown").stdout
    assert (
        "#### Images\n\n- **app on all 2 clusters**\n  - `example.com/app:1.0 → example.com/app:1.1`"
        in markdown
    )
    deep = bumped.json("plan", "--deep")
    assert deep.pop("inside")[0]["clusters"] == ["dev", "prod"]
    assert deep.pop("objects")[0]["selector"] == "all"
    assert deep == bumped.json("plan")


def test_a_base_that_upstream_dropped_is_said(bumped, helm_repository):
    (helm_repository.folder / "app-1.0.0.tgz").unlink()
    found = inside(bumped)
    assert any(kind == "unchecked" and "counts as new" in message for kind, message in found)
    assert ("rbac", "ServiceAccount app/app gains get, list on pods cluster-wide") in found


def test_a_chart_in_the_repo_is_compared_with_the_committed_one(project, programs):
    keep(project, OLD)
    project.app(content=LOCAL)
    ship(project)
    assert inside(project) == [] and programs.runs("helm") == 0
    project.app("values: {replicaCount: 3}", content=LOCAL)
    assert inside(project) == []
    keep(project, NEW)
    assert {kind for kind, _ in inside(project)} == {"rbac", "crd", "immutable", "restart", "image"}
    keep(project, {"templates/bad.yaml": "{{ fail `broken` }}"})
    assert "broken" in project.run("plan", "--deep", code=2).stderr


def test_a_fleet_big_enough_for_workers_is_grouped(project, programs):
    keep(project, OLD)
    project.app(content=LOCAL)
    for number in range(70):
        project.cluster(f"kubernetes: '1.34'\nlabels: {{env: e{number % 2}}}", f"c{number}")
    ship(project)
    project.group("odd", "selector: env=e1\naddons: {app: {values: {image: {tag: '2'}}}}")
    [_, change] = project.json("plan", "--deep")["inside"]
    assert (change["selector"], change["message"]) == ("env=e1", "example.com/app:1.0 → example.com/app:2")
    project.run("validate", "--deep")
    assert programs.runs("helm") == 2


def test_manifests_are_compared_too_and_a_new_addon_gains_everything(project):
    keep(project, {"rbac.yaml": [role(rule("pods", "get")), binding()], "crd.yaml": crd()}, ".")
    project.app(content="manifests: [rbac.yaml, crd.yaml]")
    project.commit()
    assert inside(project) == [("rbac", "ServiceAccount app/app gains get on pods cluster-wide")]
    ship(project)
    project.app(content="manifests: [rbac.yaml]")
    assert inside(project) == [
        ("crd", "widgets.example.com: the CRD leaves the addon; it is deleted, with all its objects")
    ]


def test_a_renamed_addon_is_compared_with_what_it_was(project):
    flux = "kustomization: {metadata: {name: app}}"
    flux += ", helmRelease: {metadata: {name: app}, spec: {releaseName: app}}"
    addon = f"{{namespace: app, {LOCAL}, permissions: ['s3:GetObject'], flux: {{{flux}}}}}"
    keep(project, OLD)
    project.stack(f"addons:\n  app: {addon}")
    ship(project)
    project.stack(f"addons:\n  shop: {addon}")
    assert inside(project) == [("permissions", "still needs s3:GetObject")]
    (project.root / "stacks/base/chart/crds/crd.yaml").unlink()
    assert ("crd", "widgets.example.com: the CRD leaves the addon; it stays in the cluster") in inside(
        project
    )
