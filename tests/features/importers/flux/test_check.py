"""`--check` says no to everything but the differences that it names."""

import shutil

import pytest

from tests.features.importers.flux.repos import Old, settings

STACK = "stacks/imported/stack.yaml"
MANIFESTS = "stacks/imported/manifests"


@pytest.fixture(scope="module")
def imported(tmp_path_factory, real_kustomize):
    folder = tmp_path_factory.mktemp("imported")
    Old.harbour(folder, "staging").run()
    return folder


@pytest.fixture
def old(imported, tmp_path):
    shutil.copytree(imported, tmp_path, dirs_exist_ok=True)
    return Old(tmp_path, "staging")


def differences(old, *more):
    return [
        f"{each['object']}: {each['message']}" for each in old.report("--check", *more, code=1)["differences"]
    ]


@pytest.mark.parametrize(
    ("path", "before", "after", "expected"),
    [
        (
            "stacks/imported/values/gateway.yaml",
            "replicas: 2",
            "replicas: 3",
            "spec.values.replicas: 2 becomes 3",
        ),
        ("stacks/imported/values/gateway.yaml", '"on"', "on", 'values.tracing: "on" becomes true'),
        ("stacks/imported/values/gateway.yaml", "resources: null\n", "", "resources: null becomes nothing"),
        ("stacks/imported/values/gateway.yaml", "selector: {}\n", "", "selector: {} becomes nothing"),
        (STACK, "version: 2.4.0", "version: 2.5.0", 'spec.ref.tag: "2.4.0" becomes "2.5.0"'),
        (
            STACK,
            "releaseName: edge-system-proxy",
            "releaseName: proxy",
            'releaseName: nothing becomes "proxy"',
        ),
        (STACK, "storageNamespace: edge-state", "storageNamespace: edge", '"edge-state" becomes "edge"'),
        (STACK, "{name: proxy}", "{name: other}", "HelmRelease edge/proxy: it is not in the output"),
        (STACK, "  sandbox:", "  playground:", "flux-system/sandbox: no addon has this Kustomization"),
        (STACK, "{APP: gateway}", "{APP: other}", 'substitute.APP: "gateway" becomes "other"'),
        (STACK, "    dependsOn: [observability]\n", "", "flux-system/gateway: spec.dependsOn"),
        (STACK, "[observability]\n", "[observability, sandbox]\n", "flux-system/gateway: spec.dependsOn"),
        (STACK, "    existingNamespace: true\n", "", "Namespace edge: the root takes it"),
        (
            STACK,
            "  sandbox:\n",
            "  sandbox:\n    protect: true\n",
            'deletionPolicy: nothing becomes "Orphan"',
        ),
        (f"{MANIFESTS}/gateway/proxy-values/values.yaml", "90s", "91s", "it is not in the old repository"),
        (f"{MANIFESTS}/sandbox/quota.yaml", "default", "other", "default/sandbox: it is not in the output"),
        (f"{MANIFESTS}/shop/database.sops.yaml", "sops:", "# note\nsops:", "not there byte for byte"),
    ],
)
def test_an_edit_is_a_difference(old, path, before, after, expected):
    old.fleet.edit(path, before, after)
    assert any(expected in line for line in differences(old))


def test_an_object_with_another_owner_is_a_difference(old):
    folder = old.fleet.root / MANIFESTS
    (folder / "shop/worker.yaml").rename(folder / "sandbox/worker.yaml")
    old.fleet.edit(
        f"{MANIFESTS}/sandbox/worker.yaml", "\n  name: worker", "\n  name: worker\n  namespace: shop"
    )
    assert differences(old) == [
        "Deployment shop/worker: it is taken from flux-system/shop",
        "Deployment shop/worker: its owner becomes flux-system/sandbox",
    ]


def test_missing_and_extra_objects_are_differences(old):
    old.write({f"sandbox/{path}": data for path, data in settings("late").items()})
    old.fleet.write(
        f"{MANIFESTS}/sandbox/more.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: more}}"
    )
    assert differences(old) == [
        "ConfigMap default/late: it is not in the output",
        "Namespace more: it is not in the old repository",
    ]
    old.run("--check", "--only=gateway")


def test_an_extra_addon_counts_only_in_an_imported_stack(old):
    addon = "  more:\n    chart: {url: 'oci://example.com/more', version: 1.0.0}\n"
    old.fleet.stack(f"addons:\n{addon}", "own")
    old.fleet.group("own", "stacks: [own]")
    assert old.report("--check")["otherAddons"] == ["more"]

    old.fleet.stack("addons: {}", "own")
    old.fleet.edit(STACK, "addons:\n", f"addons:\n{addon}")
    assert differences(old) == ["Kustomization flux-system/more: it is not in the old repository"]


def test_a_source_that_gains_a_user_may_not_be_renamed(old):
    old.repo.edit(
        "infra/observability/releases.yaml",
        "{kind: HelmRepository, name: lantern}\n---",
        "{kind: GitRepository, name: shop, namespace: shop}\n---",
    )
    assert "GitRepository shop/shop: it is not in the output" in differences(old, "--only=shop")


def test_the_annotation_for_the_hand_over_is_allowed(old):
    assert "stackgen adopt" in old.run("--check", "--only=sandbox").stderr
    annotated = "namespace: flux-system, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}"
    old.repo.edit("clusters/staging/sandbox.yaml", "namespace: flux-system}", annotated)
    result = old.run("--check", "--only=sandbox")
    assert "hand-over:" in result.stdout
    assert "No unexplained difference." in result.stderr


def test_a_secret_is_not_shown_and_nothing_is_written(old):
    old.repo.edit("shop/base/database.sops.yaml", "c2hvcA==", "bmV3")
    before = old.fleet.tree(".")
    output = old.run("--check", code=1).output
    assert "stringData.password" in output
    assert "bmV3" not in output and "c2hvcA" not in output
    assert old.fleet.tree(".") == before
