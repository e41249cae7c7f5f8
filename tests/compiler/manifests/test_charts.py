"""A chart that is kept in a stack arrives as Flux can load it."""

import shutil

import pytest

from tests.bed import files, helm
from tests.features.deep.charts import LOCAL, chart, keep


def library(name, **metadata):
    template = f'{{{{- define "{name}" }}}}from {name}{{{{ end }}}}'
    described = {"apiVersion": "v2", "name": name, "version": "1.0.0", "type": "library", **metadata}
    return {"Chart.yaml": described, "templates/_a.tpl": template}


def needs(name, path):
    return [{"name": name, "version": "1.0.0", "repository": f"file://{path}"}]


def written(project):
    project.run("render")
    (folder,) = (project.root / "rendered/dev/charts").iterdir()
    return folder


@pytest.mark.usefixtures("helm")
@pytest.mark.parametrize("released", [False, True])
def test_dependencies_beside_it_are_copied(project, released):
    user = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {a: {{ include "deep" . }} }\n'
    keep(project, chart({"templates/a.yaml": user}, dependencies=needs("lib", "../../../charts/lib")))
    files.write(project.root / "charts/lib", library("lib", dependencies=needs("deep", "../deep")))
    files.write(project.root / "charts/deep", library("deep"))
    project.app(content=LOCAL)
    if released:
        project.run("release", "base", "1.0.0")
        project.cluster("stacks: {base: {version: 1.0.0}}")
        shutil.rmtree(project.root / "charts")
    folder = written(project)
    assert "from deep" in helm.run("template", folder)
    assert not any(b"file://.." in content for content in project.tree().values())


@pytest.mark.parametrize(
    ("path", "said"),
    [("../gone", "there is no stacks/base/gone/Chart.yaml"), ("../chart", "include each other")],
)
def test_a_dependency_that_cannot_be_copied(project, path, said):
    keep(project, chart(dependencies=needs("lib", path)))
    project.app(content=LOCAL)
    assert said in (error := project.refused())
    assert "stacks/base/chart/Chart.yaml:" in error


def test_a_file_that_is_too_big_for_flux_unless_it_is_ignored(project):
    keep(project, chart({"docs/big.bin": bytes(5 * 2**20 + 1)}))
    project.app(content=LOCAL)
    assert "stacks/base/chart/docs/big.bin:1:1: error: Flux loads no chart" in project.refused()
    keep(project, {".helmignore": "docs/\n"})
    project.run("render")


def test_data_keeps_its_line_ends_and_templates_lose_theirs(project):
    keep(project, chart({"files/503.txt": b"a\r\n", "templates/NOTES.txt": b"a\r\n"}))
    project.app(content=LOCAL)
    folder = written(project)
    assert [(folder / x).read_bytes() for x in ("files/503.txt", "templates/NOTES.txt")] == [b"a\r\n", b"a\n"]
