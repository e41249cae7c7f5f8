"""What a replaced parent, the bootstrap or a controller's flag did is carried over, and compared."""

import pytest
import yaml

from tests.bed import samples
from tests.features.importers.flux.repos import flux, kustomization, reasons, settings, source

URL = "https://git.example.com/harbour/platform"
STACK = "stacks/imported/stack.yaml"


def bootstrap(old, flags=(), root=None, **of_source):
    pod = {"spec": {"containers": [{"name": "manager", "args": list(flags)}]}}
    sync = [
        source("GitRepository", "flux-system", "flux-system", url=URL, ref={"branch": "main"}, **of_source),
        kustomization("flux-system", path="./clusters/prod", **(root or {})),
    ]
    controller = flux("apps/v1", "Deployment", "kustomize-controller", "flux-system", template=pod)
    home = "clusters/prod/flux-system"
    old.write({f"{home}/gotk-sync.yaml": sync, f"{home}/gotk-components.yaml": controller})
    old.fleet.root = old.folder


def differences(old):
    return [each["message"] for each in old.report("--check", code=1)["differences"]]


def test_the_children_of_a_suspended_parent_are_off(old):
    old.add("web", settings("web"))
    old.add("optional", {}, suspend=True)
    old.add("costly", settings("costly"), under="optional")
    old.adopt()
    assert old.fleet.kustomizations("prod").keys() == {"web"}
    old.fleet.edit(STACK, "enabled: false", "enabled: true")
    assert differences(old) == ["it is on, though its parent flux-system/optional is suspended"]


def test_the_sources_provider_signature_check_and_proxy(old):
    given = {
        "provider": "github",
        "secretRef": {"name": "app"},
        "verify": {"mode": "HEAD", "secretRef": {"name": "signers"}},
        "proxySecretRef": {"name": "proxy"},
    }
    bootstrap(old, **given)
    old.add("web", settings("web"))
    assert "must sign it" in reasons(old.adopt(), "warnings")["GitRepository flux-system/flux-system"]
    assert given.items() < old.fleet.documents("sync.yaml", "prod")[0]["spec"].items()
    old.fleet.edit("stackgen.yaml", "signers", "others")
    assert differences(old) == ["source.spec.verify is not carried over; set it under flux.root"]


def test_lockdown_and_the_accounts(old):
    flags = ["--no-cross-namespace-refs=true", "--default-service-account=nobody"]
    bootstrap(old, flags, {"serviceAccountName": "admin"})
    old.add("web", settings("web"))
    for team, url in (("red", URL), ("blue", "https://git.example.com/mirror")):
        own = {"sourceRef": {"kind": "GitRepository", "name": team}}
        objects = [source("GitRepository", team, team, url=url, ref={"branch": "main"})]
        old.write({f"clusters/prod/{team}.yaml": [*objects, kustomization(team, team, **own)]})
        old.write({f"{team}/page.yaml": samples.config_map("page", team)})
    assert "its own namespace" in reasons(old.adopt("--source=blue"))["Kustomization blue/blue"]
    found = {name: each["spec"] for name, each in old.fleet.kustomizations("prod").items()}
    accounts = {name: spec["serviceAccountName"] for name, spec in found.items()}
    assert accounts == {"cluster-objects": "admin", "web": "nobody", "red": "nobody"}
    assert found["red"]["sourceRef"] == {"kind": "GitRepository", "name": "red"}
    assert old.fleet.documents("sync.yaml", "prod")[1]["spec"]["serviceAccountName"] == "admin"
    old.fleet.edit("stackgen.yaml", "lockdown: true", "lockdown: false")
    assert "set flux.lockdown" in old.run("--check", "--source=blue", code=1).stdout


@pytest.mark.parametrize(
    ("kind", "url"), [("GitRepository", URL), ("OCIRepository", "oci://example.com/all")]
)
def test_a_flux_instance_is_the_bootstrap(old, kind, url):
    sync = {
        "kind": kind,
        "url": url,
        "ref": "refs/heads/trunk",
        "path": "clusters/prod",
        "pullSecret": "pull",
    }
    spec = {"distribution": {"version": "2.6.x"}, "cluster": {"multitenant": True}, "sync": sync}
    instance = flux("fluxcd.controlplane.io/v1", "FluxInstance", "flux", "flux-system", **spec)
    old.write({"clusters/prod/instance.yaml": instance})
    old.add("web", settings("web"), sourceRef={"kind": kind, "name": "flux-system"})
    old.fleet.root = old.folder
    warnings = reasons(old.adopt(), "warnings")
    assert "upgrade to 2.7" in warnings["Flux"]
    assert old.fleet.kustomizations("prod").keys() == {"web"}
    config = yaml.safe_load(old.text("stackgen.yaml").replace("!unset", ""))
    assert config["flux"]["lockdown"]
    if kind == "GitRepository":
        assert config["repository"] == {"url": URL, "branch": "trunk", "secretRef": "pull"}
    else:
        assert "pulled from git" in warnings["OCIRepository flux-system/flux-system"]


def test_what_others_waited_for(old):
    check = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "proxy", "namespace": "edge"}
    old.add("checked", {}, healthChecks=[check])
    old.add("proxy", settings("proxy"), under="checked")
    old.add("web", settings("web"), dependsOn=[{"name": "checked"}])
    old.add("layer", {}, wait=True, prune=False)
    old.add("store", settings("store"), under="layer")
    old.add("team", {}, sourceRef={"kind": "GitRepository", "name": "team"}, dependsOn=[{"name": "layer"}])
    report = old.adopt()
    found = old.fleet.kustomizations("prod")
    assert not report["replaced"] and not report["skipped"]
    assert found["checked"]["spec"]["healthChecks"] == [check]
    assert [each["name"] for each in found["web"]["spec"]["dependsOn"]] == ["stackgen", "checked"]
    assert [each["name"] for each in found["layer"]["spec"]["healthChecks"]] == ["store"]
    assert found["store"]["metadata"]["annotations"] == {"kustomize.toolkit.fluxcd.io/prune": "disabled"}
    old.fleet.edit(STACK, "name: proxy", "name: other")
    assert differences(old) == ['spec.healthChecks[0].name: "proxy" becomes "other"']


def test_variables_come_from_the_repositorys_config_maps(old):
    old.add("settings", settings("vars", "flux-system", REGION="eu", QUICK="true"))
    given = {"REGION": "${REGION}", "ZONE": "${ZONE:-${REGION}-1}", "GONE": "${UNSET}", "N": '"${N:-00}"'}
    child = kustomization("web", force="${QUICK}", postBuild={"substitute": given})
    old.add(
        "apps", {"web.yaml": child}, postBuild={"substituteFrom": [{"kind": "ConfigMap", "name": "vars"}]}
    )
    old.write({"web/page.yaml": samples.config_map("page", "default")})
    old.adopt()
    spec = old.fleet.kustomizations("prod")["web"]["spec"]
    assert spec["force"] is True
    assert spec["postBuild"]["substitute"] == {"REGION": "eu", "ZONE": "eu-1", "N": '"00"'}
