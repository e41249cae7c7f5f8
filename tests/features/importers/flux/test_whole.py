"""Everything is taken, and written as its owner would write it."""

import subprocess

import yaml

from tests.bed import samples
from tests.features.importers.flux.repos import (
    flux,
    from_repository,
    kustomization,
    reasons,
    release,
    settings,
    source,
)

CHARTS = source("HelmRepository", "charts", url="https://charts.example.com")
STACK = "stacks/imported/stack.yaml"
MARKED = """\
# The shop front.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, namespace: web}
spec:
  interval: 10m
  chart:
    spec:
      chart: web
      # Held back for the migration.
      version: 1.0.0 # {"$imagepolicy": "flux-system:chart:tag"}
      sourceRef: {kind: HelmRepository, name: charts}
  values:
    image:
      tag: 1.2.3 # {"$imagepolicy": "flux-system:web:tag"}
    # Both probes are the same.
    probes: {live: &probe {port: 80}, ready: *probe}
    replicas: 1 # enough for a test
"""


def deployment(**env):
    container = {"name": "web", "image": "web:1", "env": [{"name": k, "value": v} for k, v in env.items()]}
    return flux("apps/v1", "Deployment", "web", "web", template={"spec": {"containers": [container]}})


def built(old, addon, cluster="prod"):
    old.fleet.run("render")
    folder = old.fleet.root / f"rendered/{cluster}/addons/{addon}"
    command = ["kustomize", "build", "--load-restrictor=LoadRestrictionsNone", folder]
    return list(yaml.safe_load_all(subprocess.run(command, capture_output=True, check=True).stdout))


def test_several_releases_become_charts_and_an_odd_one_stays_a_manifest(old):
    releases = [release(x, chart=from_repository(x), values={"name": x}) for x in ("alpha", "beta", "gamma")]
    releases[2]["spec"]["values"]["id"] = 2**60
    old.add("infra", {"all.yaml": [CHARTS, *releases]})
    assert old.adopt()["releases"] == {"found": 3, "managed": 3, "charts": 2}
    assert old.fleet.run("values", "prod", "infra/beta").stdout == "name: beta\n"


def test_loose_objects_and_other_repositories_get_an_addon(old):
    team = kustomization("team", sourceRef={"kind": "GitRepository", "name": "team"})
    old.write({"clusters/prod/all.yaml": [CHARTS, release("web", chart=from_repository("web")), team]})
    report = old.adopt()
    assert not report["skipped"] and [each["name"] for each in report["otherSources"]] == ["team"]
    assert team in built(old, "cluster-objects")
    assert old.fleet.release("cluster-objects", "prod")["metadata"]["name"] == "web"


def test_a_shared_object_goes_to_the_first_kustomization(old):
    old.add(
        "database",
        {"ns.yaml": samples.namespace("db"), **settings("a", "db")},
        dependsOn=[{"name": "operator"}],
    )
    old.add("operator", {"ns.yaml": samples.namespace("db"), **settings("b", "db")})
    assert "now only flux-system/operator" in reasons(old.adopt(), "warnings")["Namespace db"]
    assert [each["kind"] for each in built(old, "database")] == ["ConfigMap"]


def test_a_remote_base_keeps_what_kustomize_does_to_it(old):
    url = "https://files.example.test/operator.yaml"
    config = {
        "namespace": "web",
        "resources": [url, "all.yaml"],
        "patches": [{"path": "env.yaml"}, {"path": "v.yaml"}],
    }
    tree = {"all.yaml": [CHARTS, release("web", chart=from_repository("web"))], "kustomization.yaml": config}
    old.add("web", {**tree, "env.yaml": deployment(A="b"), "v.yaml": release("web", values={"a": "b"})})
    old.adopt()
    assert old.fleet.run("values", "prod", "web/web").stdout == "a: b\n"
    kept = "stacks/imported/kustomize/web"
    assert old.fleet.tree(kept).keys() == {"kustomization.yaml", "env.yaml"}
    old.fleet.edit(f"{kept}/env.yaml", "value: b", "value: c")
    assert [each["object"] for each in old.report("--check", code=1)["differences"]] == [url]


def test_overlays_go_on_patching_by_name_over_the_old_base(old):
    old.clusters = ["dev", "prod"]
    old.write(
        {"base/web.yaml": deployment(HOST="unset"), "base/kustomization.yaml": {"resources": ["web.yaml"]}}
    )
    for name in old.clusters:
        overlay = {"resources": ["../base"], "patches": [{"patch": yaml.safe_dump(deployment(HOST=name))}]}
        old.write(
            {
                f"clusters/{name}/web.yaml": kustomization("web", path=name),
                f"{name}/kustomization.yaml": overlay,
            }
        )
    old.adopt()
    base = "stacks/imported/kustomize/base/web.yaml"
    assert "unset" in old.text(base)
    old.fleet.write(base, yaml.safe_dump(deployment(LEVEL="info", HOST="unset")))
    env = built(old, "web")[0]["spec"]["template"]["spec"]["containers"][0]["env"]
    assert {each["name"]: each["value"] for each in env} == {"LEVEL": "info", "HOST": "prod"}


def test_comments_and_markers_survive_and_an_edit_at_a_marker_reaches_the_output(old):
    patch = (
        "{kind: HelmRelease, apiVersion: helm.toolkit.fluxcd.io/v2, metadata: {name: web, namespace: web},"
    )
    config = {"resources": ["web.yaml"], "patches": [{"patch": patch + " spec: {values: {replicas: 2}}}"}]}
    old.add("web", {"web.yaml": MARKED, "kustomization.yaml": config})
    images = 'resources: [pod.yaml]\nimages:\n  - name: web\n    newTag: v2 # {"$imagepolicy": "a:b:tag"}\n'
    old.add("pod", {"pod.yaml": deployment(), "kustomization.yaml": images})
    old.write({".sops.yaml": {"creation_rules": []}, "renovate.json": "{}"})
    advice = reasons(old.fleet.json(*old.arguments()), "beside")
    assert "spec.update.path to ./stacks" in advice["Image automation"] and "Renovate" in advice
    for line in MARKED.splitlines():
        assert line.partition("#")[2] in old.text()
    assert "{live: &probe {port: 80}, ready: *probe}" in old.text()

    old.fleet.edit(STACK, '1.2.3 # {"$imagepolicy"', '1.3.0 # {"$imagepolicy"')
    old.fleet.edit("stacks/imported/kustomize/pod/kustomization.yaml", 'v2 # {"$image', 'v3 # {"$image')
    assert built(old, "pod")[0]["spec"]["template"]["spec"]["containers"][0]["image"] == "web:v3"
    assert old.fleet.release("web", "prod")["spec"]["values"]["image"] == {"tag": "1.3.0"}


def test_a_new_cluster_is_a_name_and_its_labels(old):
    old.clusters = ["dev-eu", "prod-eu", "prod-us"]
    names = ("alpha", "beta", "gamma")
    old.write({"apps/all.yaml": [release(name, chart=from_repository(name)) for name in names]})
    for cluster in old.clusters:
        env = cluster.partition("-")[0]
        values = {"global": {"owner": "shop", "tier": "web"}, "domain": f"{env}.example.com", "site": cluster}
        patch = {"target": {"kind": "HelmRelease"}, "patch": yaml.safe_dump(release("any", values=values))}
        old.write({f"clusters/{cluster}/apps.yaml": kustomization("apps", patches=[patch])})
    old.adopt()
    assert "".join(map(bytes.decode, old.fleet.tree("stacks").values())).count("owner: shop") == 1
    assert old.text("inventory/groups/prod.yaml").endswith("vars:\n  domain: prod.example.com\n")
    old.fleet.cluster("labels: {fleet: imported, env: prod}", "prod-ap")
    found = yaml.safe_load(old.fleet.run("values", "prod-ap", "apps/beta").stdout)
    assert found == {**values, "site": "prod-ap"}
