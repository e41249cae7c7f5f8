"""Output that shares a cluster with objects made by other means."""

from tests.project import manifest

ONLY_IF_MISSING = {
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
    "kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent",
}


def namespaces(project):
    project.run("render")
    listed = [
        each["metadata"] for each in project.documents("root/addons.yaml") if each["kind"] == "Namespace"
    ]
    return {metadata["name"]: metadata["annotations"] for metadata in listed}


def test_an_existing_namespace_is_only_created_where_it_is_missing(project):
    project.app("existingNamespace: true")
    assert namespaces(project) == {"app": ONLY_IF_MISSING}


def test_an_existing_namespace_takes_no_metadata(project):
    project.app("existingNamespace: true\nnamespaceMetadata: {labels: {a: b}}")
    assert "namespaceMetadata is not applied" in project.run("render").stderr


def test_the_root_makes_a_held_namespace_only_if_a_kustomization_lives_in_it(project):
    project.write("stacks/base/namespace.yaml", manifest("Namespace", "app"))
    project.app("existingNamespace: true\nmanifests: [namespace.yaml]")
    assert namespaces(project) == {}
    project.cluster("addons: {app: {flux: {kustomization: {metadata: {namespace: app}}}}}")
    project.run("render", "--allow-removal=dev/app")
    assert namespaces(project) == {"app": ONLY_IF_MISSING}


def test_objects_are_owned_and_guarded_under_their_substituted_names(project):
    def addon(name, value):
        flux = f"{{kustomization: {{spec: {{postBuild: {{substitute: {{APP: {value}}}}}}}}}}}"
        return f"  {name}: {{namespace: apps, manifests: [claim.yaml], flux: {flux}}}\n"

    project.write("stacks/base/claim.yaml", manifest("PersistentVolumeClaim", "'${APP}'"))
    project.stack(f"addons:\n{addon('one', 'one')}{addon('two', 'one')}")
    assert "PersistentVolumeClaim apps/one belongs to both" in project.refused()
    project.stack(f"addons:\n{addon('one', 'one')}{addon('two', 'two')}")
    project.run("render")
    project.stack(f"addons:\n{addon('one', 'one')}{addon('two', 'three')}")
    assert "PersistentVolumeClaim apps/two leaves the addon" in project.refused(code=3)
