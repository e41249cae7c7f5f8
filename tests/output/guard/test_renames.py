"""An addon may change its name, as long as Flux's objects keep theirs."""

import pytest
import yaml

from tests.project import CHART, Project, manifest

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


SOURCE = "source: {url: 'oci://example.com/app', tag: v1}"
FORMS = {
    "chart": f"{CHART}, values: {{home: '${{{{ addon.namespace }}}}'}}",
    "source": SOURCE,
    "manifests": "namespace: one, manifests: [one.yaml]",
    "chart and manifests": f"{CHART}, manifests: [one.yaml], valuesFrom: [{{kind: ConfigMap, name: one}}]",
    "charts": f"charts: {{one: {{{CHART}}}}}",
    "instances": f"{CHART}, each: {{a: 1, b: 2}}",
}


def flux_objects(project):
    """Every Flux object and Namespace of the output, with the fields that name what it installs."""
    found = set()
    for path, content in project.tree().items():
        for data in yaml.safe_load_all(content) if path.endswith(".yaml") else ():
            if data and "metadata" in data:
                names = (data.get("spec", {}).get(key) for key in ("releaseName", "targetNamespace"))
                found.add((data["kind"], data["metadata"].get("namespace"), data["metadata"]["name"], *names))
    return found


@pytest.mark.parametrize("spoke", [False, True], ids=["alone", "spoke"])
@pytest.mark.parametrize("form", FORMS)
def test_the_guard_suggests_a_former_name_and_that_keeps_every_name(tmp_path, form, spoke):
    project = Project.start(tmp_path)
    project.write("stacks/base/one.yaml", manifest())
    if spoke:
        project.cluster("hub: mgmt")
        project.cluster("stacks: !unset", name="mgmt")
    project.stack(f"addons: {{app: {{{FORMS[form]}}}}}")
    project.run("render")
    before = flux_objects(project)
    for name in ("shop", "store"):  # the second time, it is still the first name that counts
        project.stack(f"addons: {{{name}: {{{FORMS[form]}}}}}")
        assert f"if {name} is its new name, give that `formerName: app`" in project.refused(code=3)
        project.stack(f"addons: {{{name}: {{formerName: app, {FORMS[form]}}}}}")
        assert "warning" not in project.run("render").stderr
        assert flux_objects(project) == before


def test_another_chart_is_no_twin(project):
    project.stack(stack("shop").replace("charts/app", "charts/other", 1))
    assert "formerName" not in project.refused(code=3)


def test_an_entry_of_charts_keeps_its_former_name(project):
    project.stack(f"addons: {{app: {{charts: {{one: {{{CHART}}}}}}}}}")
    project.run("render", "--allow-removal", "*/*")
    project.stack(f"addons: {{app: {{charts: {{two: {{formerName: one, {CHART}}}}}}}}}")
    project.run("render")
    assert project.release()["metadata"] == {"name": "one", "namespace": "one"}


def test_a_former_name_that_is_still_in_use_is_refused(project):
    project.stack(f"addons: {{app: {{{CHART}}}, shop: {{formerName: app, {CHART}}}}}")
    assert "Kustomization flux-system/app" in project.refused()


@pytest.mark.parametrize(("each", "key"), [("", ""), ("each: {a: 1}, ", ""), ("each: {a: 1}, ", "-a")])
def test_settings_that_stay_under_the_former_name_get_a_warning(tmp_path, each, key):
    project = Project.start(tmp_path)
    project.stack(f"addons: {{app: {{{each}{CHART}}}}}")
    project.run("release", "base", "1.0.0")
    project.run("promote", "base", "1.0.0", "--channel", "stable")
    given = f"stacks: {{base: {{channel: stable}}}}\naddons:\n  app{key}: {{values: {{a: 1}}}}"
    project.group("sized", f"priority: 5\n{given}")
    assert "warning" not in project.run("render").stderr
    project.commit()
    project.stack(f"addons: {{shop: {{formerName: app, {each}{CHART}}}}}")
    project.run("release", "base", "1.1.0")
    warning = f"'app{key}' is now called 'shop{key}'"
    project.run("promote", "base", "1.1.0", "--channel", "stable")
    assert f"once the rollouts have finished, {warning}" in project.run("plan").stderr
    project.group("sized", f"priority: 5\n{given}\n  shop{key}: {{values: {{a: 1}}}}")
    assert "is now called" not in project.run("plan").output
