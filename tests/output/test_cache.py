"""A render that skips unchanged clusters gives what one that skips none does."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stackgen
from stackgen.compiler import pipeline
from stackgen.output import cache, changeset, fingerprint
from tests.project import CHART, Project, manifest

STACK = f"""
vars: {{size: 1, flag: x}}
addons:
  app:
    {CHART}
    valuesFiles: [values.yaml]
    manifests: [files, 'own-${{{{ cluster.labels.kind | default("plain") }}}}.yaml']
    values: {{size: 'is ${{{{ vars.size }}}}', flag: '${{{{ vars.flag }}}}'}}
  local: {{chart: {{path: chart}}}}
  warned: {{{CHART}, values: {{a: on}}}}
"""


@pytest.fixture
def project(project, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FEWEST_CLUSTERS", 1)
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))
    project.stack(STACK)
    project.write("stacks/base/values.yaml", "from: file")
    project.write("stacks/base/files/one.yaml", manifest())
    for kind in ("plain", "odd"):
        project.write(f"stacks/base/own-{kind}.yaml", manifest(name=kind))
    project.write("stacks/base/chart/Chart.yaml", "apiVersion: v2\nname: local\nversion: 1.0.0")
    project.write("inventory/own.yaml", "own: 1")
    project.cluster("vars: {size: 1.1, flag: 'true'}\naddons: {app: {valuesFiles: [own.yaml]}}", "one")
    project.write(
        "inventory/two.yaml", "kind: Cluster\nname: a\n---\nkind: Cluster\nname: b\nlabels: {kind: odd}"
    )
    project.write("inventory/table.csv", "name,vars.size\nrow,3")
    project.cluster("", "hub")
    project.cluster("hub: hub", "spoke")
    project.run("render")
    return project


@pytest.fixture
def built(monkeypatch):
    names, original = [], pipeline.Compiler.compile
    monkeypatch.setattr(
        pipeline.Compiler, "compile", lambda self, name: names.append(name) or original(self, name)
    )
    return names


def link_out(project):
    (project.root / "rendered/dev/sync.yaml").rename(project.root / "sync.yaml")
    (project.root / "rendered/dev/sync.yaml").symlink_to(project.root / "sync.yaml")


CHANGES = {
    "a var": lambda p: p.edit("inventory/one.yaml", "1.1", "2"),
    "its spelling": lambda p: p.edit("inventory/one.yaml", "1.1", "1.10"),
    "its type": lambda p: p.edit("inventory/one.yaml", "'true'", "true"),
    "a label": lambda p: p.edit("inventory/two.yaml", "odd", "plain"),
    "a row": lambda p: p.edit("inventory/table.csv", "3", "4"),
    "a cluster's values file": lambda p: p.write("inventory/own.yaml", "own: 2"),
    "a stack's values file": lambda p: p.write("stacks/base/values.yaml", "from: elsewhere"),
    "a manifest": lambda p: p.write("stacks/base/own-odd.yaml", manifest(name="odd", rest="data: {a: b}")),
    "a new manifest": lambda p: p.write("stacks/base/files/two.yaml", manifest(name="two")),
    "a lost manifest": lambda p: (p.root / "stacks/base/own-odd.yaml").unlink(),
    "a chart's file": lambda p: p.write("stacks/base/chart/values.yaml", "a: 1"),
    "a new group": lambda p: p.group("new", "vars: {size: 7}"),
    "a group beside a cluster": lambda p: p.write(
        "inventory/dev.yaml", "kind: Cluster\nname: dev\n---\nkind: Group\nname: g\nvars: {size: 8}"
    ),
    "a lost group": lambda p: (p.root / "inventory/all.yaml").unlink(),
    "the fleet": lambda p: p.config("defaults: {kustomization: {spec: {interval: 1h}}}"),
    "a hub": lambda p: p.cluster("flux: {shards: [x]}", "hub"),
    "a new spoke": lambda p: p.cluster("hub: hub\nkubeconfig: {namespace: new}", "other"),
    "a first spoke": lambda p: p.cluster("hub: dev", "other"),
    "a broken cluster": lambda p: p.cluster("addons: {nothing: {paused: true}}"),
    "a hand edit": lambda p: p.edit("rendered/dev/sync.yaml", "1m", "2m"),
    "a lost file": lambda p: (p.root / "rendered/dev/sync.yaml").unlink(),
    "a stray file": lambda p: p.write("rendered/dev/root/stray.yaml", manifest()),
    "a lost memory": lambda p: (p.root / "rendered/dev/.stackgen.json").unlink(),
    "a symlink": link_out,
    "a damaged cache": lambda p: [x.write_text("{") for x in (p.root.parent / "cache/renders").iterdir()],
}


@pytest.mark.parametrize("change", CHANGES)
def test_every_kind_of_change_is_seen(project, change, tmp_path, monkeypatch):
    project.run("render", "--check")
    CHANGES[change](project)
    twin = Project(shutil.copytree(project.root, tmp_path / "twin", symlinks=True))
    quick = project.run("render", "-o", "json", code=None)
    monkeypatch.setenv("STACKGEN_NO_CACHE", "1")
    slow = twin.run("render", "-o", "json", code=None)
    assert (quick.exit_code, quick.stdout, quick.stderr) == (slow.exit_code, slow.stdout, slow.stderr)
    assert project.tree() == twin.tree()


def test_only_what_changed_is_built(project, built):
    assert "Helm would read" in project.run("render", "--check").stderr
    assert built == []
    project.edit("inventory/two.yaml", "name: a\n", "name: a\nvars: {size: 5}\n")
    project.cluster("", "new")
    project.run("render")
    assert built == ["a", "new"]


def test_another_stackgen_builds_everything(project, built, monkeypatch):
    monkeypatch.setattr(fingerprint, "_LIBRARIES", ("jinja2",))
    project.run("render", "--check")
    assert len(built) == 7


def test_another_clone_builds_only_what_changed(project, built, tmp_path):
    clone = Project(shutil.copytree(project.root, tmp_path / "elsewhere"))
    clone.edit("inventory/one.yaml", "1.1", "2")
    clone.run("render")
    assert built == ["one"]


def test_an_installation_counts_by_its_content_and_not_its_place(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(Path(stackgen.__file__).parent, tmp_path / "stackgen", ignore=ignored)
    script = "from stackgen.output import fingerprint as f; print(f.of_program(), f.__file__)"

    def of_copy():
        found, file = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
        assert Path(file).is_relative_to(copy)
        return found

    assert of_copy() == fingerprint.of_program()
    (copy / "compiler/flux/fields.json").write_text("{}")
    assert of_copy() != fingerprint.of_program()


@pytest.mark.parametrize(
    ("also", "edited", "expected"),
    [
        ("", "dev.yaml", {"dev"}),
        ("", "dev-values.yaml", {"dev"}),
        ("manifests: [own/dev.yaml], namespace: too, when: cluster.name != 'dev'", "dev.yaml", None),
        ("manifests: [own/a.yaml], namespace: too, when: cluster.name != 'a'", "a.yaml", None),
        (f"{CHART}, valuesFiles: [own/a-values.yaml]", "a-values.yaml", None),
        ("", "spoke.yaml", None),
    ],
)
def test_a_file_counts_only_for_its_cluster_unless_others_use_it(project, built, also, edited, expected):
    names = {"a", "b", "dev", "hub", "one", "row", "spoke"}
    for name in names:
        project.write(f"stacks/base/own/{name}.yaml", manifest(name=f"of-{name}", rest="data: {a: before}"))
        project.write(f"stacks/base/own/{name}-values.yaml", "a: before")
    own = "manifests: ['own/${{ cluster.name }}.yaml'], valuesFiles: ['own/${{ cluster.name }}-values.yaml']"
    project.stack(f"{STACK}  own: {{{CHART}, {own}}}\n" + (f"  too: {{{also}}}\n" if also else ""))
    project.run("render")
    project.edit(f"stacks/base/own/{edited}", "before", "after")
    built.clear()
    project.run("render")
    assert set(built) == (expected or names)


def test_output_that_waits_packed_is_written_whole(project, monkeypatch):
    project.write("stacks/base/files/large.yaml", manifest(name="large", rest=f"data: {{a: {'x' * 5000}}}"))
    project.run("render", "--output", project.root.parent / "plain")
    monkeypatch.setattr(changeset, "_MOST_UNPACKED", 0)
    project.run("render", "--output", project.root.parent / "packed")
    assert project.tree("../packed") == project.tree("../plain")


def test_a_cache_that_cannot_be_written_is_no_error(project, monkeypatch):
    monkeypatch.setenv("STACKGEN_CACHE", str(project.root / "stackgen.yaml"))
    project.run("render", "--check")
