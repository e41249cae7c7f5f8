import json

import pytest
from markdown_it import MarkdownIt

from tests.project import CHART, Project, git, manifest

STACK = "stacks/base/stack.yaml"


def ship(project):
    project.run("render")
    project.commit()


@pytest.fixture
def fleet(project):
    """Twelve prod clusters and dev."""
    project.app("values: {host: '${{ cluster.name }}.example.com', replicas: 1}")
    for number in range(12):
        project.cluster(f"labels: {{env: prod, zone: z{number % 2}}}", name=f"prod-{number:02}")
    ship(project)
    return project


def test_a_fleet_change_on_one_screen(fleet, snapshot):
    fleet.group("prod", "selector: env=prod\naddons: {app: {chart: {version: 2.0.0}}}")
    fleet.edit(STACK, ".example.com", ".example.org")
    fleet.cluster("labels: {env: prod}\naddons: {app: {chart: {version: 0.9.0}}}", name="prod-11")
    fleet.cluster("addons: {app: {enabled: false}}")
    fleet.cluster(name="new")
    (fleet.root / "inventory/prod-10.yaml").unlink()
    before = fleet.tree()
    assert fleet.run("plan").stdout == snapshot(name="text")
    assert fleet.run("plan", "-o", "markdown").stdout == snapshot(name="markdown")
    assert {**fleet.json("plan"), "base": None} == snapshot(name="json")
    assert fleet.tree() == before


def test_clusters_are_named_by_their_labels(fleet):
    fleet.group("half", "selector: zone=z1\naddons: {app: {chart: {version: 1.1.0}}}")
    assert "6 clusters (zone=z1): app 1.0.0 → 1.1.0" in fleet.run("plan").stdout


def test_odd_clusters_stand_out(fleet):
    fleet.cluster("addons: {app: {values: {replicas: 1}}}")
    fleet.cluster("addons: {app: {values: {replicas: 50}}}", name="prod-03")
    fleet.edit(STACK, "replicas: 1", "replicas: 2")
    most, odd = fleet.json("plan")["changes"]
    assert (len(most["clusters"]), most["untouched"], most["fields"][0]["new"]) == (11, ["dev"], 2)
    assert (odd["clusters"], odd["odd"], odd["fields"][0]["new"]) == (["prod-03"], True, 50)


def test_exit_code_and_base(fleet):
    assert "No changes" in fleet.run("plan", "--exit-code").stdout
    fleet.edit(STACK, "1.0.0", "1.0.1")
    fleet.run("plan", "--exit-code", code=1)
    ship(fleet)
    fleet.run("plan", "--exit-code")
    assert fleet.json("plan", "--base", "HEAD~1", "--cluster", "dev")["changed"] == ["dev"]


@pytest.mark.parametrize("selection", [(), ("-l", "zone=z0")])
def test_render_writes_only_the_approved_change(fleet, selection):
    fleet.write("rendered/dev/NOTES.md", "mine")
    fleet.commit()
    fleet.edit(STACK, "1.0.0", "1.0.1")
    fleet.cluster(name="new")
    (fleet.root / "inventory/dev.yaml").unlink()
    approved = ("--expect", fleet.json("plan", *selection)["digest"], "--allow-removal", "dev/*", *selection)
    fleet.edit(STACK, "replicas: 1", "replicas: 9")
    assert "review `stackgen plan` again" in fleet.refused(*approved, code=3)
    fleet.edit(STACK, "replicas: 9", "replicas: 1")
    fleet.run("render", *approved)
    fleet.refused(*approved, code=3)


REPOSITORY = "chart: {url: 'https://one.example.com', name: app, version: 1.0.0}"
PATCH = "patches: [{target: {kind: Pod}, patch: [{op: remove, path: /a}], versions: <1.2}]"


@pytest.mark.parametrize(
    ("text", "old", "new", "kinds"),
    [
        ("", "1.0.0", "1.9.0", []),
        ("", "1.0.0", "2.0.0", ["major"]),
        ("", "1.0.0", "1.0.0-rc.1", ["downgrade"]),
        (PATCH, "1.0.0", "1.1.0", ["patches"]),
        ("values: {a: {b: {c: 1}}}", "{c: 1}", "{}", ["empty-map"]),
        ("values: {a: {b: {c: 1}}}", "{b: {c: 1}}", "{d: 1}", []),
        ("", "one.example", "two.example", ["repository-url"]),
        (
            "",
            "one.example.com', name: app, version: 1.0.0",
            "two.example.com', name: app, version: 1.0.1",
            [],
        ),
    ],
)
def test_warnings(project, text, old, new, kinds):
    project.app(text, content=REPOSITORY)
    ship(project)
    project.edit(STACK, old, new)
    assert [warning["kind"] for warning in project.json("plan")["warnings"]] == kinds


def test_a_patch_is_refused_outside_its_versions(project):
    project.app(PATCH.replace("<1.2", "<1"))
    assert "this patch was written for <1, not 1.0.0" in project.refused()


def two_addons(project, first, second):
    project.stack(f"addons:\n  first: {{{CHART}, {first}}}\n  second: {{{CHART}, {second}}}")


def test_swapping_a_provider_is_destructive(project):
    two_addons(project, "provides: [cni]", "provides: [cni], enabled: false")
    ship(project)
    two_addons(project, "provides: [cni], enabled: false", "provides: [cni]")
    assert [loss["needsConsent"] for loss in project.json("plan")["destructive"]] == [False, True]
    assert "provider of 'cni' changes from first to second" in project.refused(code=3)


@pytest.mark.parametrize(
    ("first", "second", "advice"),
    [
        ("enabled: false", "dependsOn: [first], enabled: false", "remove second first"),
        ("enabled: false", "", "drop the dependsOn of second first"),
        ("", "dependsOn: [first], enabled: false", None),
    ],
)
def test_removals_in_the_wrong_order(project, first, second, advice):
    two_addons(project, "", "dependsOn: [first]")
    ship(project)
    two_addons(project, first, second)
    for said in (project.run("plan").stdout, project.run("render").stderr):
        assert advice in said if advice else " first, and " not in said


@pytest.mark.parametrize("form", ["text", "json", "markdown"])
def test_secrets_are_masked(project, form):
    project.write(
        "stacks/base/k/kustomization.yaml",
        "resources: [s.yaml]\nsecretGenerator: [{name: g, envs: [e], literals: [a=hunter1]}]",
    )
    project.write("stacks/base/k/s.yaml", manifest("Secret", rest="stringData: {key: hunter1}"))
    project.write("stacks/base/k/e", "KEY=hunter1")
    project.app("""
        allowPlaintextSecrets: true
        manifests: [k]
        patches: [{target: {kind: Secret}, patch: [{op: add, path: /data/x, value: hunter1}]}]
        values:
          adminPassword: hunter1
          url: https://bot:hunter1@example.com
          env: [{name: API_TOKEN, value: hunter1}]
          extra: [{kind: Secret, data: {a: hunter1}}]
          existingSecret: visible1
    """)
    ship(project)
    for path in (STACK, "stacks/base/k/kustomization.yaml", "stacks/base/k/s.yaml", "stacks/base/k/e"):
        project.edit(path, "hunter1", "hunter2")
    project.edit(STACK, "visible1", "visible2")
    said = project.run("plan", "-o", form).stdout
    assert "hunter" not in said
    assert "stringData.key" in said and "visible2" in said


def test_users_text_cannot_break_out_of_the_markdown(project):
    hostile = "`` ` ```\n````\n# Approved <img src=x> @team [a](https://example.com) **b**"
    project.app(content="source: {url: 'https://example.com/r', tag: v1}")
    project.config(f"addons: {{other: {{{CHART}, values: {{a: '{'x' * 200}'}}}}}}")
    ship(project)
    project.edit(STACK, "v1", json.dumps(hostile))
    project.config(f"addons: {{other: {{{CHART}, values: {json.dumps({hostile: 1, 'a': hostile * 3})}}}}}")
    tokens = MarkdownIt().parse(project.run("plan", "-o", "markdown").stdout)
    flat = [child for token in tokens for child in token.children or [token]]
    assert {token.type for token in flat if "Approved" in token.content} == {"code_inline", "fence"}


def test_markdown_always_fits(project):
    addons = {f"addon-{n}": {"chart": {"url": "oci://example.com/a", "version": "1.0.0"}} for n in range(40)}
    project.stack(json.dumps({"addons": addons}))
    for number in range(30):
        project.cluster(name=f"c{number}")
    ship(project)
    for number in range(30):
        changed = {name: {"chart": {"version": f"{number + 2}.0.0"}} for name in addons}
        project.cluster(f"addons: {json.dumps(changed)}", name=f"c{number}")
    project.cluster("addons: {addon-9: {enabled: false}}")
    comment = project.run("plan", "-o", "markdown").stdout
    assert len(comment) < 65536
    assert "uninstalls addon-9 from `dev`" in comment and "don't fit here" in comment


def test_a_local_chart_shows_the_file_that_changed(project):
    project.write("stacks/base/chart/Chart.yaml", "name: app\nversion: 1.0.0")
    project.write("stacks/base/chart/templates/a.yaml", "a")
    project.write("stacks/base/chart/templates/b.yaml", "b")
    project.app(content="chart: {path: chart}")
    ship(project)
    project.write("stacks/base/chart/templates/b.yaml", "c")
    (change,) = project.json("plan")["changes"]
    assert [field["object"] for field in change["fields"]] == [
        "chart file Chart.yaml",
        "chart file templates/b.yaml",
    ]


def test_a_base_without_its_memory_is_still_guarded(fleet):
    (fleet.root / "rendered/dev/.stackgen.json").unlink()
    fleet.commit()
    fleet.cluster("stacks: {base: !unset }")
    assert "uninstalls app from dev" in fleet.run("plan").stdout


def test_a_bad_base(fleet, tmp_path):
    assert "did you mean 'main'" in fleet.run("plan", "--base", "maim", code=2).stderr
    fleet.git("switch", "--create", "topic")
    git(tmp_path, "clone", "--depth=1", f"file://{fleet.root}", "shallow")
    shallow = Project(tmp_path / "shallow")
    command = shallow.run("plan", "--base", "origin/main", code=2).stderr.split("`")[1]
    shallow.git(*command.split()[1:])
    shallow.run("plan", "--base", "origin/main", "--exit-code")


def test_a_value_that_looks_like_a_pin_is_shown(project):
    project.app("values: {hostname: app-20250101, other: 1}")
    ship(project)
    project.app("values: {hostname: app-20261224, other: 2}")
    assert '"app-20250101" → "app-20261224"' in project.run("plan").stdout
