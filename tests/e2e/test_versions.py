"""A new version arrives with its values in one Helm revision, and the addon waits for it."""

from collections.abc import Callable

import pytest

from tests.bed import files, git, samples, waiting
from tests.bed.cluster import Object
from tests.bed.fleet import Fleet
from tests.bed.helm import HelmRepository
from tests.bed.registry import Registry
from tests.bed.site import Site

pytestmark = pytest.mark.e2e

# Publishes an edition of something, and returns the addon settings that select it.
Publish = Callable[[int], Object]

PLAIN_HTTP = {"source": {"spec": {"insecure": True}}}


def unversioned_chart(edition: int) -> files.Tree:
    """Edition 3 keeps the version of edition 2, as charts in git often do."""
    return samples.chart(edition, version=f"{min(edition, 2)}.0.0")


def tag(upstream: git.Checkout, folder: str, tree: files.Tree, edition: int) -> Object:
    files.write(upstream.folder / folder, tree)
    upstream.commit()
    upstream.git("tag", f"v{edition}")
    upstream.push()
    return {"url": upstream.url, "path": folder, "tag": f"v{edition}"}


def repository_object(repository: HelmRepository, namespace: str) -> Object:
    return {
        "apiVersion": "source.toolkit.fluxcd.io/v1",
        "kind": "HelmRepository",
        "metadata": {"name": "shared", "namespace": namespace},
        "spec": {"url": repository.url, "interval": "10m"},
    }


@pytest.fixture
def stocked(helm_repository: HelmRepository) -> HelmRepository:
    """All editions at once: unless stackgen makes the source, Flux reads the index only at its interval."""
    for edition in (1, 2, 3):
        helm_repository.publish(samples.chart(edition))
    return helm_repository


@pytest.fixture
def oci_chart(registry: Registry) -> Publish:
    return lambda edition: {
        "chart": {"url": registry.push_chart("charts", samples.chart(edition)), "version": f"{edition}.0.0"},
        "flux": PLAIN_HTTP,
    }


@pytest.fixture
def repository_chart(helm_repository: HelmRepository) -> Publish:
    """Each edition is newer than the index that Flux holds."""

    def publish(edition: int) -> Object:
        helm_repository.publish(samples.chart(edition))
        return {"chart": {"url": helm_repository.url, "name": "app", "version": f"{edition}.0.0"}}

    return publish


@pytest.fixture
def git_chart(upstream: git.Checkout) -> Publish:
    return lambda edition: {"chart": tag(upstream, "charts/app", unversioned_chart(edition), edition)}


@pytest.fixture
def stack_chart(fleet: Fleet) -> Publish:
    def publish(edition: int) -> Object:
        fleet.write(unversioned_chart(edition), under="chart")
        return {"chart": {"path": "chart"}}

    return publish


@pytest.fixture
def source_ref_chart(site: Site, stocked: HelmRepository) -> Publish:
    site.cluster.apply(
        samples.namespace(site.flux_namespace), repository_object(stocked, site.flux_namespace)
    )
    reference = {"kind": "HelmRepository", "name": "shared", "namespace": site.flux_namespace}
    return lambda edition: {"chart": {"sourceRef": reference, "name": "app", "version": f"{edition}.0.0"}}


@pytest.fixture
def release_manifests(site: Site, stocked: HelmRepository) -> Callable[[int], files.Tree]:
    """What a `source` addon fetches: a HelmRelease of one edition."""

    def manifests(edition: int) -> files.Tree:
        reference = {"kind": "HelmRepository", "name": "shared"}
        chart = {"chart": "app", "version": f"{edition}.0.0", "sourceRef": reference}
        release = {
            "apiVersion": "helm.toolkit.fluxcd.io/v2",
            "kind": "HelmRelease",
            "metadata": {"name": "app", "namespace": site.namespace},
            "spec": {"interval": "10m", "chart": {"spec": chart}},
        }
        return {"app.yaml": [repository_object(stocked, site.namespace), release]}

    return manifests


@pytest.fixture
def git_source(upstream: git.Checkout, release_manifests: Callable[[int], files.Tree]) -> Publish:
    return lambda edition: {"source": tag(upstream, "deploy", release_manifests(edition), edition)}


@pytest.fixture
def oci_source(registry: Registry, release_manifests: Callable[[int], files.Tree]) -> Publish:
    def publish(edition: int) -> Object:
        tree = {f"deploy/{name}": content for name, content in release_manifests(edition).items()}
        url = registry.push_artifact("manifests", f"v{edition}", tree)
        return {"source": {"url": url, "tag": f"v{edition}", "path": "deploy"}, "flux": PLAIN_HTTP}

    return publish


def check_upgrades(site: Site, addon: Callable[[int, str], Object], child: tuple[str, str, str]) -> None:
    """Take the addon `app` through three editions; `child` is the object that it waits for."""
    expected = [
        {"edition": "1", "value": "old"},
        {"edition": "2", "value": "new"},
        {"edition": "3", "value": "new"},
    ]
    site.fleet.addons["app"] = addon(1, "old")
    site.deploy()
    assert site.revisions("app") == expected[:1]
    installed = site.metadata("app")["uid"]

    site.fleet.addons["app"] = addon(2, "new")
    site.deploy()
    assert site.revisions("app") == expected[:2]

    # Without new values, only the version can make the addon wait.
    site.fleet.addons["app"] = addon(3, "new")
    site.check_waits_for("app", *child)
    site.settle()
    assert site.revisions("app") == expected
    assert site.data("app") == expected[2]
    assert site.metadata("app")["uid"] == installed


@pytest.mark.parametrize("kind", ["oci", "repository", "git", "stack", "source_ref"])
def test_a_chart_changes_version_in_one_revision(
    kind: str, site: Site, request: pytest.FixtureRequest
) -> None:
    publish: Publish = request.getfixturevalue(f"{kind}_chart")

    def addon(edition: int, value: str) -> Object:
        return {"namespace": site.namespace, "values": {"value": value}, **publish(edition)}

    check_upgrades(site, addon, ("HelmRelease", "app", site.namespace))


@pytest.mark.parametrize("kind", ["git", "oci"])
def test_a_source_changes_version_in_one_revision(
    kind: str, site: Site, request: pytest.FixtureRequest
) -> None:
    publish: Publish = request.getfixturevalue(f"{kind}_source")

    def addon(edition: int, value: str) -> Object:
        operations = f"- {{op: add, path: /spec/values, value: {{value: {value}}}}}"
        patch = {"target": {"kind": "HelmRelease"}, "patch": operations}
        return {"namespace": site.namespace, "patches": [patch], **publish(edition)}

    check_upgrades(site, addon, ("Kustomization", "app-source", site.flux_namespace))


def test_other_commits_do_not_upgrade_a_chart_in_the_stack(site: Site, fleet: Fleet) -> None:
    fleet.write(samples.chart(), under="chart")
    fleet.addons["app"] = {"namespace": site.namespace, "chart": {"path": "chart"}}
    site.deploy()

    fleet.write({"other.yaml": samples.config_map("other", value="one")})
    fleet.addons["other"] = {"namespace": site.namespace, "manifests": ["other.yaml"]}
    site.deploy()

    waiting.never(lambda: site.revisions("app") != [{"edition": "1"}], "an upgrade of an unchanged chart")
