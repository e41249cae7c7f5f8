"""A render or plan that builds only the changed addons gives what one that builds all does."""

import os
import shutil
from random import Random

import pytest

from stackgen.compiler import pipeline
from stackgen.output import cache, inside
from stackgen.output.state.cluster_state import dump_cluster_state
from tests.project import CHART, CONFIG, Project, git, manifest

STACK = f"""
vars: {{size: 1, teams: {{red: 1, blue: 2}}}}
addons:
  app:
    chart: {{url: 'oci://example.com/charts/app', version: 1.0.0}}
    maxMinorStep: 1
    valuesFiles: [values.yaml, both.yaml]
    manifests: ['own/${{{{ cluster.labels.env }}}}.yaml']
    values: &shared {{first: 1, name: '${{{{ cluster.name }}}}'}}
  user:
    chart: {{url: 'oci://example.com/charts/user', version: '^2'}}
    dependsOn: ['app <1.3']
    valuesFiles: ['by-env/${{{{ cluster.labels.env }}}}.yaml']
    values: {{second: 1, size: '${{{{ vars.size }}}}'}}
  team:
    {CHART}
    each: ${{{{ vars.teams }}}}
    values: {{third: 1}}
  pair:
    namespace: pair
    charts:
      one: {{{CHART}, valuesFiles: [inner.yaml]}}
      two: {{{CHART}, values: {{fourth: 1}}}}
  local: {{chart: {{path: chart}}, values: {{fifth: 1}}}}
  plain: {{namespace: plain, manifests: [plain.yaml], dependsOn: [user]}}
  alias: {{{CHART}, values: *shared}}
"""
LOCK = """
apiVersion: stackgen/v1
pins:
  oci://example.com/charts/user version ^2: {version: 2.0.0}
"""
FILE = "stacks/base/stack.yaml"


@pytest.fixture
def project(project, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FEWEST_CLUSTERS", 1)
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))
    project.stack(STACK)
    project.write("stackgen.lock", LOCK)
    for name in ("values", "both", "inner", "by-env/dev", "by-env/prod"):
        project.write(f"stacks/base/{name}.yaml", "file: 1")
    for name in ("own/dev", "own/prod", "plain"):
        project.write(f"stacks/base/{name}.yaml", manifest(name=name.replace("/", "-"), rest="data: {a: x1}"))
    project.write("stacks/base/chart/Chart.yaml", "apiVersion: v2\nname: local\nversion: 1.0.0")
    project.write("inventory/prod-values.yaml", "group: 1")
    project.group(
        "prod",
        """
        selector: env=prod
        addons:
          app: {valuesFiles: [prod-values.yaml]}
          team-red: {values: {sixth: 1}}
        """,
    )
    for name in ("a", "b", "dev", "hub"):
        project.cluster("labels: {env: dev}", name)
    project.cluster("labels: {env: prod}", "prod")
    project.cluster("labels: {env: dev}\naddons: {local: {valuesFiles: [../stacks/base/both.yaml]}}", "own")
    project.cluster("labels: {env: dev}\nhub: hub", "spoke")
    project.run("render")
    git(project.root, "init", "--quiet")
    commit(project)
    return project


def commit(project):
    git(project.root, "add", "--all")
    git(project.root, "commit", "--quiet", "--allow-empty", "--message=Edit")


@pytest.fixture
def whole(monkeypatch):
    names, original = set(), pipeline.Compiler.compile
    monkeypatch.setattr(pipeline.Compiler, "compile", lambda self, x: names.add(x) or original(self, x))
    return names


PARTIAL = {
    "a value": (FILE, "second: 1", "second: 2"),
    "an anchored value": (FILE, "first: 1", "first: 2"),
    "a family's value": (FILE, "third: 1", "third: 2"),
    "a local chart's value": (FILE, "fifth: 1", "fifth: 2"),
    "the last value": (FILE, "values: {fifth: 1}", "values: {}"),
    "an instance's value": ("inventory/group-prod.yaml", "sixth: 1", "sixth: 2"),
    "a values file": ("stacks/base/values.yaml", "file: 1", "file: 1\nmore: 2"),
    "a group's values file": ("inventory/prod-values.yaml", "group: 1", "group: 2"),
    "a version": (FILE, "version: 1.0.0}\n    max", "version: 1.1.0}\n    max"),
    "a pin": ("stackgen.lock", "2.0.0", "2.1.0"),
    "a comment": (FILE, "addons:", "# All of them\naddons:"),
}
OTHERS = {
    "a skipped minor": (FILE, "version: 1.0.0}\n    max", "version: 1.2.0}\n    max"),
    "a version that another addon refuses": (FILE, "version: 1.0.0}\n    max", "version: 1.3.0}\n    max"),
    "a range with no pin": (FILE, "'^2'", "'^3'"),
    "a value that warns": (FILE, "third: 1", "third: on"),
    "a broken expression": (FILE, "vars.size", "vars.missing"),
    "a value of one of several charts": (FILE, "fourth: 1", "fourth: 2"),
    "its values file": ("stacks/base/inner.yaml", "file: 1", "file: 2"),
    "a file that a cluster names too": ("stacks/base/both.yaml", "file: 1", "file: 2"),
    "a file that an expression names": ("stacks/base/by-env/dev.yaml", "file: 1", "file: 2"),
    "a manifest": ("stacks/base/own/dev.yaml", "x1", "x2"),
    "a var": (FILE, "size: 1", "size: 2"),
    "a chart's address": (
        FILE,
        "charts/app', version: 1.0.0}\n    max",
        "other/app', version: 1.0.0}\n    max",
    ),
    "a dependency": (FILE, "dependsOn: [user]", "dependsOn: [local]"),
    "a selector": ("inventory/group-prod.yaml", "env=prod", "env=dev"),
    "a hand edit": ("rendered/a/sync.yaml", "1m", "2m"),
}
EDITS = PARTIAL | OTHERS


def assert_same_without_cache(project, monkeypatch, *options):
    twin = project.root.parent / "twin"
    shutil.rmtree(twin, ignore_errors=True)
    twin = Project(shutil.copytree(project.root, twin))
    for command in (("plan",), ("plan", "-o", "json"), ("render", "-o", "json", *options)):
        quick = project.run(*command, code=None)
        with monkeypatch.context() as patch:
            patch.setenv("STACKGEN_NO_CACHE", "1")
            slow = twin.run(*command, code=None)
        assert (quick.exit_code, quick.stdout, quick.stderr) == (slow.exit_code, slow.stdout, slow.stderr)
    assert project.tree() == twin.tree()


@pytest.mark.parametrize("edit", EDITS)
def test_every_kind_of_edit(project, monkeypatch, edit):
    project.edit(*EDITS[edit])
    assert_same_without_cache(project, monkeypatch)


@pytest.mark.parametrize("edit", PARTIAL)
def test_only_hubs_and_spokes_are_compiled_whole(project, whole, edit):
    project.edit(*PARTIAL[edit])
    for command in ("plan", "render"):
        project.run(command)
        assert whole == {"hub", "spoke"}
        whole.clear()
    project.run("render", "--check")
    assert not whole


@pytest.mark.parametrize("edit", PARTIAL)
def test_a_look_inside_gets_the_same_addons_to_build(project, whole, monkeypatch, edit):
    asked = []
    monkeypatch.setattr(inside, "look_inside", lambda _, changes, *rest: asked.append(changes) or {})
    project.edit(*PARTIAL[edit])
    project.run("render", "--deep", "--check", code=None)
    assert whole == {"hub", "spoke"}
    monkeypatch.setenv("STACKGEN_NO_CACHE", "1")
    project.run("render", "--deep", "--check", code=None)
    quick, slow = ({x: (y.pair, y.old, dump_cluster_state(y.new)) for x, y in each.items()} for each in asked)
    assert quick == slow and bool(quick) == (edit != "a comment")


def test_a_skipped_minor_is_refused_from_the_cache_too(project, whole):
    project.edit(*OTHERS["a skipped minor"])
    assert "a/app, b/app" in project.refused(code=3) and whole == {"hub", "spoke"}


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 3))))
def test_edits_in_any_order(project, monkeypatch, seed):
    chance, made = Random(seed), []
    if seed % 2:
        waves = "rollout: {scope: fleet, immediate: [user], waves: [{name: all}]}\n"
        project.write("stackgen.yaml", CONFIG.replace(".git'", ".git', branchPerCluster: true") + waves)
    for _ in range(10):
        for _ in range(chance.choice([1, 1, 2])):
            undoing = made and chance.random() < 0.4
            path, old, new = (
                made.pop() if undoing else chance.choice([*PARTIAL.values()] * 3 + [*OTHERS.values()])
            )
            if old in (project.root / path).read_text():
                project.edit(path, old, new)
                made += [] if undoing else [(path, new, old)]
        assert_same_without_cache(project, monkeypatch, *chance.choice([[], [], [], ["--check"]]))
        if chance.random() < 0.7:
            commit(project)
