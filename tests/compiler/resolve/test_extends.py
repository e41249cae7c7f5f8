"""A stack above another, and the versions that addons ask of each other."""

import shutil

import pytest

from tests.project import CHART, manifest

BASE = f"""
kubernetes: ">=1.30"
vars: {{size: 1}}
varsSchema: {{properties: {{size: {{type: integer}}}}}}
addons:
  app:
    {CHART}
    manifests: [one.yaml, ../../shared/two.yaml]
    valuesFiles: [values.yaml]
    values: {{size: "${{{{ vars.size }}}}", list: [base]}}
"""


@pytest.fixture
def project(project):
    project.stack(BASE)
    project.write("stacks/base/one.yaml", manifest())
    project.write("shared/two.yaml", manifest(name="two"))
    project.write("stacks/base/values.yaml", "file: 1")
    project.write("inventory/all.yaml", "kind: Group\nname: all")
    above(project, "top", "vars: {size: 2}", "{list: !append [top]}")
    project.cluster("stacks: [top]")
    return project


def above(project, name, top="", values="{}", extends="[base]"):
    own = f"{name}: {{dependsOn: [app], {CHART}, values: {{size: '${{{{ vars.size }}}}'}}}}"
    project.stack(f"extends: {extends}\n{top}\naddons:\n  app: {{values: {values}}}\n  {own}", name)


def test_a_stack_sets_its_bases_addons_and_adds_its_own(project):
    assert project.values() == {"file": 1, "size": 2, "list": ["base", "top"]}
    assert project.values("top") == {"size": 2}
    assert project.kustomizations()["app"]["metadata"]["labels"]["stackgen/stack"] == "top"
    assert "warning" not in project.run("validate").stderr
    project.cluster("stacks: [base]", name="plain")
    assert project.values(cluster="plain") == {"file": 1, "size": 1, "list": ["base"]}


def test_explain_shows_both(project):
    said = project.run("explain", "dev", "app", "values.size").stdout
    assert "2  from stack top (stacks/top/stack.yaml:2" in said
    assert "1  from stack base (stacks/base/stack.yaml:2" in said
    assert "extended by stack top" in project.run("explain", "dev").stdout


@pytest.mark.parametrize(
    ("cluster", "error"),
    [("kubernetes: '1.29'", "stack 'base' needs Kubernetes"), ("vars: {size: big}", "stack 'base' asks for")],
)
def test_a_bases_demands_hold(project, cluster, error):
    project.cluster(f"stacks: [top]\n{cluster}")
    assert error in project.refused()


def test_a_release_freezes_both(project):
    project.run("release", "top", "1.0.0")
    project.run("render")
    before = project.tree("rendered/dev/addons")
    project.cluster("stacks: {top: {version: 1.0.0}}")
    for folder in ("stacks", "shared"):
        shutil.rmtree(project.root / folder)
    project.run("render")
    assert project.tree("rendered/dev/addons") == before
    assert "frozen in top/1.0.0" in project.run("explain", "dev").stdout


def test_a_release_as_a_base_holds_still_and_is_kept(project):
    project.run("release", "base", "1.0.0")
    above(project, "top", extends="{base: {version: 1.0.0}}")
    project.run("release", "top", "1.0.0")
    project.cluster("stacks: {top: {version: 1.0.0}}")
    project.write("stacks/base/values.yaml", "file: 2")
    project.run("release", "base", "2.0.0")
    shutil.rmtree(project.root / "stacks/top")
    assert project.json("gc")["deleted"] == []
    assert project.values()["file"] == 1


@pytest.mark.parametrize("stacks", ["[top, side]", "[base, side, top]", "[both]"])
def test_a_base_that_arrives_twice_applies_once(project, stacks):
    above(project, "side", values="{list: !append [side], side: 1}")
    project.stack("extends: [top, side]", "both")
    project.cluster(f"stacks: {stacks}")
    values = project.values()
    assert (sorted(values["list"]), values["side"], values["size"]) == (["base", "side", "top"], 1, 2)


@pytest.mark.parametrize("path", ["stacks/base/values.yaml", "shared/two.yaml"])
def test_two_copies_of_a_base_must_be_the_same(project, path):
    above(project, "side")
    project.run("release", "top", "1.0.0")
    project.run("release", "base", "1.0.0")
    project.cluster("stacks: {top: {version: 1.0.0}, side: {}, base: {version: 1.0.0}}")
    project.write("stacks/base/README.md", "Not rendered.")
    project.run("render")
    project.write(path, (project.root / path).read_text() + "other: 1")
    expected = f"the working copy of side and top/1.0.0 disagree about stack 'base': they differ in {path}"
    assert expected in project.refused()


@pytest.mark.parametrize(
    ("top", "values", "path"),
    [("vars: {size: 3}", "{}", "vars.size"), ("", "{list: [side]}", "addons.app.values.list")],
)
def test_stacks_side_by_side_must_agree_however_far_above_the_base(project, top, values, path):
    project.stack("extends: [base]", "middle")
    above(project, "side", top, values, extends="[middle]")
    project.cluster("stacks: [top, side]")
    assert f"disagree about {path}" in project.refused()
    above(project, "both", "vars: {size: 4}", "{list: [both]}", extends="[top, side]")
    project.cluster("stacks: [both]")
    assert project.values() == {"file": 1, "size": 4, "list": ["both"]}


def test_a_var_that_is_not_the_bases_stays_each_stacks_own(project):
    for name in ("top", "side"):
        own = f"{name}: {{{CHART}, values: {{own: '${{{{ vars.own }}}}'}}}}"
        project.stack(f"extends: [base]\nvars: {{own: {name}}}\naddons: {{{own}}}", name)
    project.cluster("stacks: [top, side]")
    assert (project.values("top"), project.values("side")) == ({"own": "top"}, {"own": "side"})


def test_instances_charts_and_unset(project):
    project.stack(
        f"addons:\n  app: {{{CHART}, each: {{a: 1}}}}\n"
        f"  two: {{charts: {{one: {{{CHART}}}}}}}\n  old: {{{CHART}}}"
    )
    project.stack(
        "extends: [base]\naddons: {app-a: {values: {a: 1}}, "
        "two: {charts: {one: {values: {b: 2}}}}, old: !unset }",
        "top",
    )
    assert (project.values("app-a"), project.values("two")) == ({"a": 1}, {"b": 2})
    assert set(project.kustomizations()) == {"app-a", "two"}
    assert "stack top drops it" in project.run("explain", "dev", "old", code=None).output


def test_a_hub_holds_a_bases_management_addons_for_the_stack_above(project):
    project.app("target: management\nvalues: {id: '${{ stack.id }}'}")
    project.stack("extends: [base]\naddons: {app: {values: {a: 1}}}", "top")
    project.run("release", "top", "1.0.0")
    project.cluster("hub: mgmt\nstacks: {top: {version: 1.0.0}}")
    project.cluster(name="mgmt")
    assert project.values("top-1-0-0-app", "mgmt") == {"id": "top-1-0-0", "a": 1}
    project.cluster("hub: mgmt\nstacks: {top: {version: 1.0.0}, base: {}}")
    assert "has management addons" in project.refused()


def test_going_back_to_a_base_that_switched_an_addon_off_is_no_consent(project):
    project.stack(f"addons: {{app: {{{CHART}}}, new: {{enabled: false, {CHART}}}}}")
    project.stack("extends: [base]", "top")
    project.run("release", "top", "1.0.0")
    project.edit("stacks/base/stack.yaml", "enabled: false, ", "")
    project.run("render")
    project.cluster("stacks: {top: {version: 1.0.0}}")
    assert "older `enabled: false` (stack base)" in project.refused(code=3)


def test_a_frozen_bases_addons_are_the_providers(project):
    project.run("release", "top", "1.0.0")
    shutil.rmtree(project.root / "stacks")
    project.cluster()
    project.config(
        "policies: {inventory/blue: {clusters: [dev], stacks: {top: {versions: '1'}}, "
        "ownAddons: {'*': [values]}}}"
    )
    chosen = "kind: Group\nname: blue\nstacks: {top: {version: 1.0.0}}\n"
    project.write("inventory/blue/all.yaml", chosen)
    project.run("render")
    project.write("inventory/blue/all.yaml", chosen + "addons: {app: {values: {a: 1}}}")
    assert "may not change the provider's addon 'app'" in project.refused()


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("extends: [bsae]", "stacks/top/stack.yaml:1:11: error: there is no stack 'bsae'"),
        ("extends: [top]", "stacks extend each other: top -> top"),
        ("extends: [loop]", "stacks extend each other: loop -> top -> loop"),
        ("extends: [../base]", "is not valid as a name"),
        ("extends: {base: {channel: stable}}", "unknown key 'channel'"),
        ("extends: {base: {version: 1.0.0}}", "has no release 1.0.0"),
        ("extends: ['${{ vars.a }}']", "extends"),
        ("extends: base", "extends must be"),
        ("extends: [base]\naddons: {ap: {values: {a: 1}}}", "did you mean 'app'?"),
    ],
)
def test_what_is_refused(project, text, error):
    project.stack("extends: [top]", "loop")
    project.stack(text, "top")
    assert error in project.refused()


def needing(project, entry, provider=CHART, key="dependsOn"):
    user = f"user: {{{key}: [{entry}], {CHART}}}"
    project.stack(f"addons: {{app: {{provides: [cni], {provider}}}, {user}}}", "top")


@pytest.mark.parametrize("key", ["dependsOn", "after"])
@pytest.mark.parametrize("name", ["app", "cni"])
@pytest.mark.parametrize("provider", [CHART, "source: {url: 'oci://example.com/a', tag: v1.0.0}"])
def test_a_dependency_must_be_in_range(project, key, name, provider):
    needing(project, f"{name} >=1 <2", provider, key)
    assert "warning" not in project.run("render").stderr
    assert project.kustomizations()["user"]["spec"]["dependsOn"][-1]["name"] == "app"
    needing(project, f"{name} >=1.1", provider, key)
    assert f"'user' needs {name} >=1.1, and 'app' is at " in project.refused()


def test_a_range_is_checked_on_each_cluster(project):
    needing(project, "app ^1")
    project.cluster("stacks: [top]\naddons: {app: {chart: {version: 2.0.0}}}", name="next")
    said = project.refused()
    assert "on cluster next" in said and "inventory/next.yaml:4" in said


def test_a_version_that_is_not_known_is_a_warning(project):
    needing(project, "app ^1", "floating: true, " + CHART.replace("1.0.0", "'1'"))
    assert "'app' has no version to check" in project.run("render").stderr


@pytest.mark.parametrize(("entry", "error"), [("app>=1", "put a space"), ("app one", "not a version range")])
def test_a_malformed_range(project, entry, error):
    needing(project, entry)
    assert error in project.refused()
