"""Files as people save them give the same output as clean ones."""

import json
import os
import subprocess
import sys
import unicodedata

import pytest
import yaml

from tests.project import manifest

SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
}


@pytest.fixture
def full(project):
    project.write("stacks/base/my files/café.yaml", manifest(rest="data:\n  a: |\n    é\n    😀\n"))
    project.write(
        "stacks/base/my files/two.yaml.j2", manifest(name="two", rest="data: {a: '${{ cluster.name }}'}")
    )
    project.write("stacks/base/values.yaml", "greeting: grüß 😀\n")
    project.write("stacks/base/chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
    project.write("stacks/base/chart/templates/one.yaml", manifest(name="three"))
    project.app("valuesFiles: [values.yaml]\nmanifests: [my files]", content="chart: {path: chart}")
    project.cluster("addons: {app: {values: {emoji: 😀}}}")
    project.run("render")
    return project


def inputs(project):
    return [p for p in project.root.rglob("*") if p.is_file() and "rendered" not in p.parts]


@pytest.mark.parametrize("form", SAVED)
def test_encodings_and_line_ends(full, form):
    for file in inputs(full):
        file.write_bytes(SAVED[form](file.read_text()))
    full.run("render", "--check")


@pytest.mark.parametrize("suffix", [".yml", ".json"])
def test_other_suffixes(full, suffix):
    for name in ("stackgen", "stacks/base/stack", "inventory/dev", "inventory/all"):
        file = full.root / f"{name}.yaml"
        text = (
            json.dumps(yaml.safe_load(file.read_text()), indent="\t")
            if suffix == ".json"
            else file.read_text()
        )
        file.unlink()
        file.with_suffix(suffix).write_text(text)
    full.run("render", "--check")


def test_empty_documents_and_other_files(full):
    for file in (
        full.root / name for name in ("stackgen.yaml", "stacks/base/values.yaml", "inventory/dev.yaml")
    ):
        file.write_text(f"# top\n---\n# nothing\n---\n{file.read_text()}---\n...\n")
    full.write("inventory/empty.yaml", b"")
    full.write("inventory/README.md", "# Clusters")
    full.write("inventory/.#dev.yaml", b"\0")
    full.write("stacks/README.md", "# Stacks")
    full.write("stacks/base/my files/notes.txt", "not: [yaml")
    full.run("render", "--check")


def test_decomposed_file_names(full):
    file = full.root / "stacks/base/my files/café.yaml"
    file.rename(file.with_name(unicodedata.normalize("NFD", file.name)))
    full.run("render", "--check")


def test_empty_headings(project):
    project.app("values:\nmanifests:\ndependsOn:\npatches:", top="vars:")
    project.cluster("labels:\nvars:\nstacks: {base: }\naddons:\n  app:")
    assert project.values() is None


def test_redefined_anchors_and_flow_urls(project):
    project.app("values: {a: &x 1, b: *x, c: &x {u: https://example.com/a?b}, d: {<<: [*x, {u: 2, v: 3}]}}")
    url = {"u": "https://example.com/a?b"}
    assert project.values() == {"a": 1, "b": 1, "c": url, "d": {**url, "v": 3}}


def test_a_json_list_of_clusters(project):
    project.write("inventory/more.json", json.dumps([{"kind": "Cluster", "name": n} for n in "ab"]))
    assert [c["name"] for c in project.json("render")["clusters"]] == ["a", "b", "dev"]


def test_inline_and_file_scalars_read_as_their_tools_read_them(project):
    project.write("stacks/base/v.yaml", "file: {flag: on, 'no': n, on: 1, date: 2024-01-02}")
    project.app(
        "valuesFiles: [v.yaml]\nvalues: {mode: 0755, flag: on, 010: 12:30, tag: 1.10, e: 1e3, big: 1e999}"
    )
    said = project.run("render").stderr
    assert project.values() == {
        "file": {"flag": True, "no": False, "on": 1, "date": "2024-01-02"},
        "mode": 493,
        "flag": "on",
        "010": "12:30",
        "tag": 1.1,
        "e": 1000,
        "big": "1e999",
    }
    assert "flag: on is text here, but Helm would read it as true" in said
    assert "tag: 1.10 is read as the number 1.1" in said
    assert said.count("warning") == 2


def test_a_number_from_a_var_gets_the_warning_too(project):
    project.app("values: {image: {tag: '${{ vars.v }}'}}", top="vars: {v: 1.20}")
    assert "tag: 1.20 is read as the number 1.2" in project.run("render").stderr


def test_typed_fields_keep_their_spelling(project):
    commit = "1234e56"
    project.app(
        "paused: yes\nflux: {kustomization: {spec: {force: on, postBuild: {substitute: {V: 1.10}}}}}",
        content=f"source: {{url: 'https://example.com/r.git', commit: {commit}}}",
    )
    assert "short commit id 1234e56" in project.run("render").stderr
    assert project.documents("addons/app/release.yaml")[0]["spec"]["ref"] == {"commit": commit}
    spec = project.kustomizations()["app"]["spec"]
    assert (spec["force"], spec["wait"], spec["postBuild"]) == (True, False, {"substitute": {"V": "1.10"}})


def test_a_locale_that_cannot_spell_a_file_says_so(project):
    project.app(content="manifests: [é.yaml]")
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    command = [sys.executable, "-m", "stackgen", "-C", project.root, "render"]
    done = subprocess.run(command, env=ascii_only, capture_output=True, text=True)
    assert (done.returncode, "PYTHONUTF8=1" in done.stderr) == (4, True)
