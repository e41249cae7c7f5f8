"""The shapes that Kustomizations come in."""

import base64
import re

import pytest

from tests.bed import samples
from tests.features.importers.flux.repos import (
    HARBOUR,
    flux,
    from_repository,
    kustomization,
    reasons,
    release,
    settings,
    source,
)

CHARTS = source("HelmRepository", "charts", url="https://charts.example.com")
SOPS = (HARBOUR / "shop/base/database.sops.yaml").read_bytes()


def addon_files(old, name="web"):
    return old.fleet.tree(f"stacks/imported/manifests/{name}")


def test_a_source_that_others_use_stays_as_it_is(old):
    old.add("web", {"all.yaml": [CHARTS, release("web", chart=from_repository("web"))]})
    old.add("blog", {"all.yaml": release("blog", chart=from_repository("blog", version="2.x"))})
    old.adopt()
    assert old.text().count("sourceRef: {kind: HelmRepository, name: charts}") == 2
    assert b"kind: HelmRepository" in addon_files(old)["all.yaml"]


def test_a_source_keeps_its_name_where_another_repository_may_use_it(old):
    chart = source("OCIRepository", "chart", url="oci://example.com/web", ref={"semver": "1.x"})
    old.add("web", {"all.yaml": [chart, release("web", chartRef={"kind": "OCIRepository", "name": "chart"})]})
    old.add("tenant", {}, sourceRef={"kind": "GitRepository", "name": "tenant"})
    old.adopt()
    assert old.fleet.release("web", "prod")["spec"]["chartRef"]["name"] == "chart"
    assert "floating: true" in old.text()


def test_a_version_that_flux_fills_in_needs_its_variables_and_is_never_pinned(old):
    objects = [CHARTS, release("web", chart=from_repository("web", version="${VERSION:=1.0.0}"))]
    old.add("web", {"all.yaml": objects}, postBuild={"substitute": {"VERSION": "1.2.0"}})
    assert old.adopt()["releases"]["charts"] == 1
    assert old.fleet.release("web", "prod")["spec"]["chart"]["spec"]["version"] == "${VERSION:=1.0.0}"
    for command in (["lock"], ["list", "addons"], ["plan"]):
        old.fleet.run(*command)
    stack = old.text()
    old.fleet.write("stacks/imported/stack.yaml", re.sub(r"(?s)    flux:.*", "", stack))
    assert "nothing fills in the version" in old.fleet.refused()
    old.fleet.write(
        "stacks/imported/stack.yaml", re.sub("sourceRef: .*", "url: https://charts.example.test", stack)
    )
    assert "can't be pinned" in old.fleet.refused()


def test_a_release_that_the_keys_cannot_say_stays_a_manifest(old):
    objects = [CHARTS, release("web", chart=from_repository("web"), timeout="${WAIT}")]
    old.add(
        "web", {"all.yaml": objects}, postBuild={"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}
    )
    old.adopt()
    assert "chart:" not in old.text()
    assert addon_files(old) == {"all.yaml": (old.folder / "web/all.yaml").read_bytes()}


def test_an_old_api_version_and_a_missing_chart_version_are_explained(old):
    chart = {"spec": {"chart": "web", "sourceRef": {"kind": "HelmRepository", "name": "charts"}}}
    older = {**release("web", chart=chart), "apiVersion": "helm.toolkit.fluxcd.io/v2beta2"}
    old.add("web", {"all.yaml": [CHARTS, older]})
    rules = {each["rule"]: each["objects"] for each in old.adopt()["deliberate"]}
    assert rules["api-version"] == ["HelmRelease web/web"]
    assert 'version: "*"' in old.text()


def test_generated_names_go_on_following_their_content(old):
    reader = flux("example.com/v1", "Reader", "reader", "web", inputs=[{"from": "page"}])
    names = {
        "nameReference": [
            {"kind": "ConfigMap", "fieldSpecs": [{"kind": "Reader", "path": "spec/inputs/from"}]}
        ]
    }
    generator = {
        "name": "page",
        "files": ["index.html", "run.bat", "logo.bin"],
        "literals": ["quoted='\"a\"'"],
    }
    config = {
        "resources": ["reader.yaml"],
        "configMapGenerator": [generator],
        "configurations": ["names.yaml"],
    }
    tree = {"index.html": "<p>\n</p>\n", "run.bat": "echo\r\nexit\r\n", "logo.bin": b"\xff\x00\x01"}
    tree |= {"reader.yaml": reader, "names.yaml": names, "kustomization.yaml": config}
    old.add("web", tree, targetNamespace="web")
    old.adopt()
    assert addon_files(old)["page/index.html"] == b"<p>\n</p>\n"

    old.fleet.edit("stacks/imported/manifests/web/page/index.html", "<p>", "<p>new")
    changed = [each["message"] for each in old.report("--check", code=1)["differences"]]
    assert any(
        message.startswith('spec.inputs[0].from: "page-') and 'becomes "page-' in message
        for message in changed
    )


def test_sops_files_that_kustomize_reshapes_keep_their_kustomization(old):
    env = b"TOKEN=ENC[AES256_GCM,data:YQ==,type:str]\nsops_mac=ENC[AES256_GCM,data:Yg==,type:str]\n"
    config = {"resources": ["secret.yaml"], "secretGenerator": [{"name": "env", "envs": ["token.env"]}]}
    tree = {"secret.yaml": SOPS.replace(b"\n", b"\r\n"), "token.env": env, "kustomization.yaml": config}
    old.add("web", tree, targetNamespace="web", namePrefix="blue-", decryption={"provider": "sops"})
    assert not old.adopt()["warnings"]
    assert {tree["secret.yaml"], env} < set(old.fleet.tree().values())


def test_a_parent_keeps_its_other_objects_and_passes_on_what_it_gave(old):
    old.add("first", settings("first"))
    old.add(
        "apps",
        {"secret.yaml": SOPS, "namespace.yaml": samples.namespace("web")},
        namePrefix="x-",
        targetNamespace="web",
        dependsOn=[{"name": "first"}],
        commonMetadata={"labels": {"team": "shop"}},
        postBuild={"substitute": {"STAGE": "live"}},
    )
    where = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
    old.write({"apps/web.yaml": kustomization("web", path="./${STAGE}", sourceRef=where)})
    old.write({f"live/{path}": data for path, data in settings("page").items()})
    old.adopt()
    child = old.fleet.kustomizations("prod")["x-web"]
    assert (child["metadata"]["namespace"], child["metadata"]["labels"]["team"]) == ("web", "shop")
    assert [each["name"] for each in child["spec"]["dependsOn"]] == ["stackgen", "first"]


def test_kustomizations_of_one_name_get_addons_of_two(old):
    where = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
    for team in ("red", "blue"):
        old.write({f"clusters/prod/{team}.yaml": kustomization("app", team, path=team, sourceRef=where)})
        old.write({f"{team}/{path}": data for path, data in settings(team).items()})
    old.adopt()
    assert "  red-app:\n" in old.text() and "  blue-app:\n" in old.text()


def test_a_remote_kustomization_keeps_its_kubeconfig_and_its_children(old):
    access = {"secretRef": {"name": "edge-kubeconfig"}}
    old.add("edge", {"inner.yaml": kustomization("inner")}, kubeConfig=access)
    old.add("other", {}, path="./edge", kubeConfig={"secretRef": {"name": "other-kubeconfig"}})
    assert [each["name"] for each in old.adopt()["kustomizations"]] == ["edge", "other"]
    assert old.fleet.kustomizations("prod")["edge"]["spec"]["kubeConfig"] == access


def test_a_generated_artifact_is_followed_and_ignored_files_are_not(old):
    copies = [
        {"from": "@repo/teams/web/**", "to": "@artifact/web/"},
        {"from": "@repo/one.yaml", "to": "@artifact/web/"},
    ]
    generator = flux(
        "source.extensions.fluxcd.io/v1beta1",
        "ArtifactGenerator",
        "parts",
        "flux-system",
        sources=[{"alias": "repo", "kind": "GitRepository", "name": "flux-system"}],
        artifacts=[{"name": "part", "copy": copies}],
    )
    old.add("web", {}, sourceRef={"kind": "ExternalArtifact", "name": "part"})
    old.write({"clusters/prod/parts.yaml": generator, ".sourceignore": "notes.yaml\n", **settings("one")})
    old.write({"teams/web/notes.yaml": "just: notes", "teams/web/two.yaml": settings("two")["two.yaml"]})
    assert [each["subject"] for each in old.adopt()["skipped"]] == ["ArtifactGenerator flux-system/parts"]
    assert sorted(addon_files(old)) == ["one.yaml", "two.yaml"]


def test_files_that_differ_much_go_to_their_clusters(old):
    old.clusters = ["a", "b"]
    for name in old.clusters:
        old.write({f"clusters/{name}/web.yaml": kustomization("web", path=name)})
        old.write({f"{name}/{path}": data for path, data in {**settings(name), **settings("both")}.items()})
    old.adopt()
    assert list(addon_files(old)) == ["both.yaml"]
    assert list(old.fleet.tree("inventory/clusters/b")) == ["web/b.yaml"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(old, encoding):
    text = "apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: page, namespace: web}\r\ndata: {a: é}\r\n"
    old.add("web", {"page.yaml": text.encode(encoding)})
    assert old.adopt()["objects"] == 2


def test_a_plaintext_secret_is_carried_over_with_a_warning(old):
    data = {"token": base64.b64encode(b"hunter2").decode()}
    secret = {**samples.config_map("token", "web"), "kind": "Secret", "data": data}
    old.add("web", {"secret.yaml": secret})
    assert "plaintext Secret" in reasons(old.adopt(), "warnings")["Kustomization flux-system/web"]
    assert "allowPlaintextSecrets: true" in old.text()


def test_notifications_that_would_miss_the_new_objects_are_pointed_out(old):
    api = "notification.toolkit.fluxcd.io/v1"
    chart = source("OCIRepository", "chart", url="oci://example.com/web", ref={"tag": "1.0.0"})
    listeners = [
        flux(
            api,
            "Receiver",
            "push",
            "flux-system",
            resources=[{"kind": "GitRepository", "name": "flux-system"}],
        ),
        flux(api, "Alert", "named", "web", eventSources=[{"kind": "OCIRepository", "name": "chart"}]),
        flux(api, "Alert", "all", "web", eventSources=[{"kind": "OCIRepository", "name": "*"}]),
    ]
    used = release("web", chartRef={"kind": "OCIRepository", "name": "chart"})
    old.add("web", {"all.yaml": [chart, used, *listeners]})
    warnings = reasons(old.adopt(), "warnings")
    assert warnings.keys() == {"Receiver flux-system/push", "Alert web/named"}
    assert "GitRepository flux-system/stackgen" in warnings["Receiver flux-system/push"]
    assert "OCIRepository web/web-" in warnings["Alert web/named"]


def test_a_namespace_that_the_fleet_owns_already_stays_its_own(old, project):
    project.cluster("labels: {cluster: prod}", "prod")
    project.app("namespaceMetadata: {labels: {team: shop}}")
    old.add("web", settings("page", None), targetNamespace="app")
    old.adopt()
    assert project.documents("root/addons.yaml", "prod")[0]["metadata"]["labels"] == {"team": "shop"}


def test_overrides_are_written_against_stackgens_own_defaults(old):
    """Fails if the renderer's defaults and the import's idea of them drift apart."""
    policy = {
        "install": {"crds": "CreateReplace", "remediation": {"retries": -1}},
        "upgrade": {"crds": "CreateReplace", "remediation": {"retries": 2, "strategy": "rollback"}},
    }
    objects = [{**CHARTS, "metadata": {"name": "web", "namespace": "web"}}, samples.namespace("web")]
    objects.append(release("web", chart=from_repository("web", "web"), **policy))
    old.add("web", {"all.yaml": objects}, wait=True, retryInterval="1m", timeout="6m")
    old.adopt()
    assert "chart:" in old.text()
    assert old.text().endswith("    flux:\n      kustomization: {spec: {timeout: 6m}}\n")
