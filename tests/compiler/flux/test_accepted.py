"""The output, through real kustomize and a real API server."""

import json
import subprocess

import pytest
import yaml

from stackgen.model.plan import identify
from tests.project import FLEETS

FLUX = ".toolkit.fluxcd.io/"


def build(kustomize, folder, patches, scratch):
    """As Flux builds a Kustomization's path."""
    listed = [folder] if (folder / "kustomization.yaml").exists() else sorted(folder.glob("*.yaml"))
    resources = ["../" + str(path.relative_to(scratch.parent)) for path in listed]
    scratch.mkdir(exist_ok=True)
    (scratch / "kustomization.yaml").write_text(json.dumps({"resources": resources, "patches": patches}))
    done = subprocess.run(
        [kustomize, "build", "--load-restrictor=LoadRestrictionsNone", scratch],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return list(yaml.safe_load_all(done.stdout))


def clusters_of(project):
    """Their folders in the output, spokes' too."""
    top = project.root / "rendered"
    return [str(path.parent.relative_to(top)) for path in top.rglob(".stackgen.json")]


def addons_of(project, cluster, kustomize):
    built = {}
    for kustomization in project.kustomizations(cluster).values():
        if not (name := kustomization["metadata"].get("labels", {}).get("stackgen/addon")):
            continue  # it ties a spoke to its hub
        folder = project.root / "rendered" / cluster / "addons" / name
        built[name] = build(
            kustomize, folder, kustomization["spec"].get("patches", []), project.root / "scratch"
        )
    return built


@pytest.mark.parametrize("fleet", FLEETS)
def test_the_api_server_accepts_every_flux_object(copy_of, fleet, kustomize, apiserver):
    project = copy_of(fleet)
    for cluster in clusters_of(project):
        root = project.documents("root/addons.yaml", cluster) + project.documents("sync.yaml", cluster)
        objects = root + [o for built in addons_of(project, cluster, kustomize).values() for o in built]
        ours = [o for o in objects if FLUX in o["apiVersion"] or o["kind"] == "Namespace"]
        for name in {o["metadata"].get("namespace", "default") for o in ours}:
            apiserver.client.post("/api/v1/namespaces", json={"metadata": {"name": name}})
        apply = (
            "apply",
            "--server-side",
            "--dry-run=server",
            "--validate=strict",
            "--force-conflicts",
            "-f",
            "-",
        )
        accepted = apiserver.kubectl(
            *apply, input=json.dumps({"apiVersion": "v1", "kind": "List", "items": ours})
        )
        assert accepted.stdout.count("serverside-applied") == len(ours) > 5


@pytest.mark.parametrize("fleet", FLEETS)
def test_the_guard_knows_the_objects_that_kustomize_builds(copy_of, fleet, kustomize):
    project = copy_of(fleet)
    for cluster in clusters_of(project):
        memory = json.loads((project.root / "rendered" / cluster / ".stackgen.json").read_text())["addons"]
        for name, objects in addons_of(project, cluster, kustomize).items():
            built = {"/".join(identify(o)) for o in objects if FLUX not in o["apiVersion"]}
            unhashed = {text[:-11] if "/settings-" in text else text for text in built}
            assert unhashed == {text for text in memory[name].get("objects", ()) if FLUX not in text}


def test_namespaces_patches_and_pausing(copy_of, kustomize):
    built = addons_of(copy_of("everything"), "edge", kustomize)
    files = {o["metadata"]["name"]: o for o in built["files"]}
    assert files["one"]["data"] == files["my-base"]["data"] == {"cluster": "edge"}
    assert files["elsewhere"]["metadata"]["namespace"] == "default"
    assert files["viewer"]["subjects"][0]["namespace"] == "files"
    oci = {o["kind"]: o for o in built["oci"]}
    assert (
        oci["HelmRelease"]["spec"]["valuesFrom"][0]["name"]
        == oci["ConfigMap"]["metadata"]["name"]
        != "settings"
    )
    assert oci["HelmRelease"]["spec"]["values"] == {"resources": None}
    skipped = {
        o["kind"]: "kustomize.toolkit.fluxcd.io/reconcile" in o["metadata"].get("annotations", {})
        for o in built["git"]
    }
    assert skipped == {"ConfigMap": True, "GitRepository": True, "HelmRelease": False}
