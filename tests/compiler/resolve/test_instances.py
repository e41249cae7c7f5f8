"""`each`."""

import pytest

from tests.project import CHART

STACK = f"""
vars:
  ingresses: {{internal: {{class: a}}, public: {{class: b}}}}
addons:
  ingress:
    each: ${{{{ vars.ingresses }}}}
    {CHART}
    provides: [gateway]
    values: {{key: '${{{{ each.key }}}}', class: '${{{{ each.value.class }}}}', size: 1}}
  app: {{{CHART}, dependsOn: [ingress], values: {{has: "${{{{ has('ingress') }}}}"}}}}
"""


@pytest.fixture
def project(project):
    project.stack(STACK)
    return project


def needs(project, name):
    project.run("render")
    return [each["name"] for each in project.kustomizations()[name]["spec"]["dependsOn"][1:]]


def test_one_addon_for_each_key(project):
    assert project.values("ingress-public") == {"key": "public", "class": "b", "size": 1}
    assert list(project.kustomizations()) == ["app", "ingress-internal", "ingress-public"]
    assert project.values("app") == {"has": True}
    assert "ingress-internal, ingress-public" in project.run("explain", "dev", "ingress").stdout
    assert "class: a" in project.run("values", "dev", "ingress-internal").stdout


@pytest.mark.parametrize(
    ("need", "wanted"),
    [
        ("ingress", ["internal", "public"]),
        ("gateway", ["internal", "public"]),
        ("ingress-public", ["public"]),
    ],
)
def test_a_dependency_names_one_or_all(project, need, wanted):
    project.cluster(f"addons: {{app: {{dependsOn: [{need}]}}}}")
    assert needs(project, "app") == [f"ingress-{key}" for key in wanted]


def test_within_a_layer_one_instance_wins_and_a_higher_layer_wins_over_both(project):
    project.config("addons:\n  ingress-public: {values: {size: 3, class: c}}\n  ingress: {values: {size: 2}}")
    project.cluster("addons: {ingress: {values: {class: d}}}")
    assert project.values("ingress-public") == {"key": "public", "class": "d", "size": 3}
    assert project.values("ingress-internal")["size"] == 2
    said = project.run("explain", "dev", "ingress-public", "values.size").stdout
    assert "stackgen.yaml:5" in said and "stackgen.yaml:6" in said


def test_the_stack_may_set_one_instance(project):
    project.stack(STACK + "  ingress-public: {values: {size: 5}}\n  ingress-spare: {values: {size: 6}}")
    assert project.values("ingress-public")["size"] == 5
    assert "ingress-spare" not in project.kustomizations()


@pytest.mark.parametrize(
    "text", ["ingress-public: {enabled: false}", "ingress: {enabled: false}, app: {dependsOn: []}"]
)
def test_switching_off_is_consent_and_losing_a_key_is_not(project, text):
    project.run("render")
    project.cluster("vars: {ingresses: {public: !unset }}")
    assert "dev/ingress-public" in project.refused(code=3)
    project.cluster(f"addons: {{{text}}}")
    project.run("render")
    assert "ingress-public" not in project.kustomizations()


def test_a_condition_may_read_each_and_an_addon_that_is_off_needs_no_map(project):
    project.cluster("addons: {ingress: {when: each.key == 'public'}}")
    assert needs(project, "app") == ["ingress-public"]
    project.cluster(
        "vars: {ingresses: !unset }\naddons: {ingress: {when: vars.ingresses is defined}, app: !unset }",
        "two",
    )
    project.run("render")


def test_shared_settings_may_name_an_instance_that_only_some_clusters_have(project):
    project.config("addons: {ingress-extra: {values: {size: 9}}}")
    assert "'ingress' has no instance 'ingress-extra'" in project.refused()
    project.cluster("vars: {ingresses: {extra: {class: e}}}", "two")
    assert project.values("ingress-extra", "two")["size"] == 9
    project.run("render", "--cluster", "dev")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("addons: {ingress-pubic: {paused: true}}", "did you mean 'ingress-public'?"),
        ("vars: {ingresses: [a]}", "each must give a map, not a list"),
        ("vars: {ingresses: {Big_One: {class: x}}}", "'ingress-Big_One' is not valid"),
        ("addons: {app: {provides: [gateway]}}", "provide 'gateway'"),
        ("addons: {app: {values: {a: '${{ each.key }}'}}}", "only an addon with `each`"),
    ],
)
def test_mistakes(project, text, message):
    project.cluster(text)
    assert message in project.refused()


def test_an_instance_cannot_take_another_addons_name(project):
    project.stack(STACK + f"  ingress-public: {{{CHART}}}")
    assert "has the name of another addon" in project.refused()
