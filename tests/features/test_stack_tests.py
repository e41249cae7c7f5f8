"""`stackgen test`."""

from xml.etree import ElementTree

import pytest

from tests.project import REPO, Project, manifest

TEST = "stacks/base/app.test.yaml"


@pytest.fixture
def project(project):
    project.app("values: {count: '${{ vars.count }}', hosts: [a, b]}", top="vars: {count: 1}")
    return project


def said(project, test, *options, code=1):
    project.write(TEST, test)
    return project.run("test", *options, code=code).stderr


def test_the_catalogue_and_the_scaffold_pass_their_tests(tmp_path):
    tests = Project(REPO).json("test")["tests"]
    assert {x["stack"] for x in tests if x["status"] == "passed"} == {x.name for x in REPO.glob("stacks/*")}
    (scaffold := Project(tmp_path)).run("init")
    assert "2 tests: 2 passed" in scaffold.run("test").stderr
    scaffold.edit("stacks/base/stack.yaml", "${{ vars.replicas }}", "1")
    scaffold.run("test", code=1)


@pytest.mark.parametrize(
    ("expression", "found"),
    [
        ("addons.app.values.count == 3", "found 2"),
        ("${{ 3 == addons.app.values.count }}", "found 2"),
        ("addons.app.values.count == 2 and addons.app.namespace == 'x'", 'found "app"'),
        ("addons.app.values.count == 3 or addons.app.namespace == 'x'", 'found 2 and "app"'),
        ("not addons.app.values.hosts", 'found ["a", "b"]'),
        ("addons.app.values.count is string", "found 2"),
        ("('other' in addons)", 'found ["app"]'),
        ("addons.app.values.cuont == 2", "'addons.app.values.cuont' is undefined"),
        ("addons.app.values.other is defined", "'addons.app.values.other' is undefined"),
        ("manifest('HelmRelease', 'ap').spec", "there is no HelmRelease ap"),
    ],
)
def test_a_failure_gives_the_line_and_the_value_found(project, expression, found):
    test = f"cluster: {{vars: {{count: 2}}}}\nexpect:\n  - addons.app.version == '1.0.0'\n  - {expression}"
    [error] = [line for line in said(project, test).splitlines() if "error:" in line]
    assert error.startswith(f"{TEST}:4:5: error: expected ") and error.endswith(f"but {found}")


def test_the_inventory_plays_no_part_and_the_fleets_settings_do(project):
    project.write("inventory/all.yaml", "kind: Group\nname: all\nvars: {count: 9}\nstacks: [nonsense")
    project.config("vars: {count: 5}\naddons: {mine: {dependsOn: [theirs], manifests: [gone.yaml]}}")
    said(project, "expect: [addons.app.values.count == 5, addons | length == 1]", code=0)


def test_other_stacks_hyphens_and_charts(project):
    project.stack(
        "addons: {my-db: {charts: {the-one: {chart: {url: 'oci://example.com/a', version: 2.0.0},"
        " values: {a: addons.my-db}}}}}",
        name="data",
    )
    expect = "addons.my-db.charts.the-one.values.a == 'addons.my-db'"
    said(project, f"cluster: {{stacks: [data]}}\nexpect:\n- {expect}\n- addons.app is defined", code=0)


def test_fails(project):
    bad = "cluster: {addons: {app: {dependsOn: [cni]}}}\n"
    said(project, bad + "fails: cni", code=0)
    assert f"{TEST}:2:8: error: expected an error with 'dns', but found" in said(project, bad + "fails: dns")
    assert "but the cluster renders" in said(project, "fails: cni")
    assert f"{TEST}:1:38: error:" in said(project, bad)


def test_snapshots(project):
    assert "there is no snapshot stacks/base/app.snap" in said(project, "snapshot: true")
    assert "Wrote stacks/base/app.snap" in project.run("test", "--update").stderr
    saved = (project.root / "stacks/base/app.snap").read_text()
    project.write("stacks/base/app.snap", saved.replace("\n", "\r\n").encode())
    assert "Wrote" not in project.run("test", "--update").stderr
    project.edit("stacks/base/stack.yaml", "count: 1", "count: 2")
    text, line = project.run("test", code=1).stderr, saved.splitlines().index("    count: 1") + 1
    assert f"app.snap:{line}:1: error" in text and "-    count: 1\n    +    count: 2" in text


@pytest.mark.parametrize(
    ("test", "error"),
    [
        ("expects: [a]", "1:1: error: unknown key 'expects'"),
        ("expect: ['addons.app ==']", "1:10: error: invalid expression"),
        ("expect: ['addons | nonsense']", "1:10: error: invalid expression"),
        ("expect: [adons.app]", "did you mean 'addons'?"),
        ("expect:\n- addons.app.values.count: 1", "2:3: error: an expectation is an expression"),
        ("expect: [\"'replicas == 5'\"]", "1:10: error: this expectation reads nothing of the cluster"),
        ("expect: addons.app", "expect must be a list"),
        ("expect: [true]\nfails: x", "2:8: error: `fails` can't go with"),
        ("fails: ''", "`fails` is empty"),
        ("cluster: {lables: {}}\nfails: lables", "1:11: error: unknown key 'lables'"),
        ("name: a\n---\nname: A", "3:1: error: this test needs a name of its own"),
        ("- a", "a test is a map"),
        ("# nothing", "holds no test"),
    ],
)
def test_a_test_that_cannot_be_read(project, test, error):
    assert error in said(project, test, code=2)


def test_files_that_addons_name_are_no_tests_and_tests_are_not_rendered(project):
    project.app("valuesFiles: ['values.${{ cluster.name }}.yaml']\nmanifests: [objects]")
    project.group("test", "addons: {app: {valuesFiles: [../stacks/base/group.test.yaml]}}")
    for name in ("values.test.yaml", "values.dev.yaml", "group.test.yaml"):
        project.write(f"stacks/base/{name}", "cluster: {id: 1}")
    project.write("stacks/base/objects/one.test.yaml", manifest())
    project.run("render")
    project.write(TEST, "expect: [addons.app.values.cluster.id == 1]")
    assert [test["name"] for test in project.json("test")["tests"]] == ["app"]
    project.run("render", "--check")


def test_release_runs_the_tests_first(project):
    project.write(TEST, "expect: [addons.app.values.count == 2]")
    assert "but found 1" in project.run("release", "base", "1.0.0", code=1).stderr
    assert not (project.root / "releases").exists()
    project.run("release", "base", "1.0.0", "--no-test")
    project.edit(TEST, "2", "1")
    assert project.json("release", "base", "1.0.1")["created"]


def test_release_says_what_it_leaves_unchecked_unless_the_fleet_is_deep(
    project, helm, kustomize, monkeypatch
):
    monkeypatch.setenv("PATH", f"{helm.parent}:{kustomize.parent}", prepend=":")
    project.write("stacks/base/app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}")
    project.write("stacks/base/app/templates/one.yaml", manifest())
    project.stack("addons: {app: {chart: {path: app}}}")
    project.write(TEST, "expect: [\"object('ConfigMap', 'two')\"]")
    assert "`stackgen test --deep` for 1 expectation more" in project.run("release", "base", "1.0.0").stderr
    assert "1 expectation unchecked without --deep" in project.run("test", "-o", "junit").stdout
    project.edit("stackgen.yaml", "apiVersion:", "deep: true\napiVersion:")
    assert "there is no ConfigMap two" in project.run("release", "base", "1.0.1", code=1).stderr


def test_junit(project):
    project.write(TEST, "name: <good>\n---\nname: bad\nexpect: [not addons]\n---\nname: later\ndeep: true")
    suites = ElementTree.fromstring(project.run("test", "-o", "junit", code=1).stdout)
    assert [suites.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert suites[0][0].get("name") == "<good>" and f"{TEST}:4:10" in suites[0][1][0].get("message")


def test_deep_sees_inside_a_chart(project, helm, kustomize, monkeypatch):
    monkeypatch.setenv("PATH", f"{helm.parent}:{kustomize.parent}", prepend=":")
    project.app(content="chart: {path: chart}")
    project.write("stacks/base/chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
    data = "data: {size: '{{ required \"give a size\" .Values.size }}'}"
    project.write("stacks/base/chart/templates/one.yaml", manifest(rest=data))
    test = """
        name: sized
        cluster: {addons: {app: {values: {size: large}}}}
        expect:
          - objects | selectattr('kind', 'eq', 'ConfigMap') | list | length == 1
          - object('ConfigMap', 'app/one').data.size == 'small'
        ---
        name: unsized
        deep: true
        fails: give a size
    """
    assert "Add --deep for 1 test and 2 expectations more" in said(project, test, code=0)
    text = said(project, test, "--deep")
    assert 'but found "large"' in text and text.count("error:") == 1 and "1 passed, 1 failed" in text
