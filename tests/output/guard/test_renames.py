"""An addon may change its name, as long as Flux's objects keep theirs."""

import pytest

from tests.project import CHART

KUSTOMIZATION = "kustomization: {metadata: {name: app}}"
RELEASE = "helmRelease: {metadata: {name: app}, spec: {releaseName: app}}"


def stack(name, *flux):
    addon = f"{{namespace: app, provides: [cni], {CHART}, flux: {{{', '.join(flux)}}}}}"
    return f"addons:\n  {name}: {addon}\n  user: {{dependsOn: [{name}], {CHART}}}\n"


@pytest.fixture
def project(project):
    project.stack(stack("app"))
    project.run("render")
    return project


def test_a_rename_that_keeps_every_flux_name_needs_no_consent(project):
    project.stack(stack("shop", KUSTOMIZATION, RELEASE))
    assert "warning" not in project.run("render").stderr
    assert project.release("shop")["metadata"]["name"] == "app"


@pytest.mark.parametrize(
    ("flux", "expected"),
    [
        ([KUSTOMIZATION], "dev/shop: HelmRelease app/app becomes app/shop"),
        ([KUSTOMIZATION, "helmRelease: {metadata: {name: app}}"], "the release name of HelmRelease app/app"),
        ([RELEASE], "dev/app: the addon is no longer on the cluster"),
    ],
)
def test_a_name_that_is_not_kept_is_refused(project, flux, expected):
    project.stack(stack("shop", *flux))
    assert expected in project.refused(code=3)


def test_plan_shows_a_rename_as_a_change_with_what_came_along(project):
    project.commit()
    project.stack(stack("shop", KUSTOMIZATION, RELEASE).replace("provides:", "values: {a: 1}, provides:"))
    (change,) = project.json("plan")["changes"]
    assert (change["addon"], change["action"]) == ("shop", "change")
    shown = project.run("plan").stdout
    assert 'name: "app" → "shop"' in shown
    assert "spec.values" in shown
    assert "- HelmRelease" not in shown
