import shutil

import pytest

from tests.bed.git import Checkout
from tests.bed.webserver import FileServer
from tests.project import Project, manifest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def web(tmp_path_factory):
    with FileServer(tmp_path_factory.mktemp("web")) as server:
        (server.folder / "a.yaml").write_text(manifest(name="first"))
        yield server


def addons(project):
    project.run("render")
    return {path: content for path, content in project.tree().items() if not path.endswith(".stackgen.json")}


def test_a_release_renders_the_same_bytes_and_is_frozen(copy_of):
    project = copy_of("everything")
    before = addons(project)
    project.run("release", "all", "1.0.0")
    project.edit("inventory/clusters.yaml", "[all]", "{all: {version: 1.0.0}}")
    shutil.rmtree(project.root / "stacks")
    project.write("shared/base/base.yaml", "broken: [")
    assert addons(project) == before
    assert "releases/all/1.0.0/stack.yaml:" in project.run("explain", "edge", "oci", "chart.version").stdout


def test_a_clusters_own_files_are_never_frozen(project):
    project.write("secrets/dev.yaml", "a: 1")
    project.write("inventory/shared.yaml", "b: 1")
    project.app("valuesFiles: ['../../secrets/${{ cluster.name }}.yaml', ../../inventory/shared.yaml]")
    project.run("release", "base", "1.0.0")
    project.cluster("stacks: {base: {version: 1.0.0}}")
    project.write("secrets/dev.yaml", "a: 2")
    project.write("inventory/shared.yaml", "b: 2")
    assert project.values() == {"a": 2, "b": 2}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda p: p.edit("releases/base/1.0.0/stack.yaml", "1.0.0", "1.0.1"),
        lambda p: p.write("releases/base/1.0.0/extra.yaml", "a: 1"),
        lambda p: (p.root / "releases/base/1.0.0/.release.yaml").unlink(),
    ],
)
def test_a_release_is_immutable(project, spoil):
    assert project.json("release", "base", "1.0.0")["created"]
    assert not project.json("release", "base", "1.0.0")["created"]
    project.app("values: {a: 1}")
    assert "never changes" in project.run("release", "base", "1.0.0", code=2).stderr
    spoil(project)
    assert "never changes" in project.refused()


def test_a_list_keeps_the_inherited_version_and_a_map_replaces_it(project):
    project.run("release", "base", "1.0.0")
    project.app("values: {a: 1}")
    project.group("pinned", "stacks: {base: {version: 1.0.0}}")
    project.cluster("stacks: [base]")
    project.cluster("stacks: {base: {}}", name="lab")
    assert (project.values(), project.values(cluster="lab")) == (None, {"a": 1})


def test_a_release_that_switches_an_addon_off_is_consent(project):
    project.run("release", "base", "1.0.0")
    project.app("enabled: false")
    project.run("release", "base", "2.0.0")
    for version in ("1.0.0", "2.0.0"):
        project.cluster(f"stacks: {{base: {{version: {version}}}}}")
        project.run("render")
    assert project.kustomizations() == {}


def test_pins_are_frozen_and_gc_keeps_what_is_needed(project, web):
    project.app(content=f"manifests: ['{web.url}/a.yaml']")
    assert "run `stackgen lock`" in project.run("release", "base", "1.0.0", code=2).stderr
    for minor in (0, 2, 9, 10):
        (web.folder / "a.yaml").write_text(manifest(name=f"v{minor}"))
        project.run("update")
        project.run("release", "base", f"1.{minor}.0")
    project.cluster("stacks: {base: {version: 1.0.0}}")
    project.run("promote", "base", "1.2.0", "--channel", "stable")
    project.write("vendor/mine/notes.txt", "mine")
    before = project.tree(".")
    doomed = project.json("gc", "--dry-run")["deleted"]
    assert project.tree(".") == before
    assert [folder.split("-")[0] for folder in doomed] == ["releases/base/1.9.0", "vendor/a"]
    assert project.json("gc")["deleted"] == doomed
    assert b"name: v0" in b"".join(addons(project).values())
    assert project.json("gc")["deleted"] == []


def test_a_stack_from_another_teams_repository(project, git_server, tmp_path, web):
    theirs = Project.start(tmp_path / "theirs")
    theirs.stack(f"addons:\n  mesh:\n    namespace: mesh\n    manifests: ['{web.url}/a.yaml']", "mesh")
    url = git_server.create("theirs")
    for each in (project, theirs):
        each.app(content="manifests: [one.yaml]")
        each.write("stacks/base/one.yaml", manifest())

    def publish(version):
        theirs.run("lock")
        theirs.run("release", "mesh", version)
        theirs.commit()
        theirs.git("push", url, "main")

    publish("1.0.0")
    project.config(f"catalogs:\n  network: {{url: '{url}'}}")
    project.cluster("stacks: {mesh: {channel: stable}}")
    assert "run `stackgen update`" in project.refused()
    project.run("update", "--promote", "stable")
    project.run("render")
    assert "mesh" in project.kustomizations()

    publish("1.1.0")
    assert [(row["current"], row["latest"]) for row in project.json("outdated")["sources"]] == [
        ("1.0.0", "1.1.0")
    ]
    assert project.json("update", "--promote", "stable")["promoted"] == ["mesh 1.1.0"]
    assert project.json("update", "--promote", "stable")["releases"] == []

    theirs.run("release", "mesh", "1.2.0")
    theirs.edit("releases/mesh/1.2.0/stack.yaml", "namespace: mesh", "namespace: other")
    theirs.commit()
    theirs.git("push", url, "main")
    assert "has been edited" in project.run("update", code=2).stderr
    assert not (project.root / "releases/mesh/1.2.0").exists()


@pytest.mark.parametrize("locked_first", [True, False])
def test_update_never_changes_a_release(project, git_server, tmp_path, locked_first):
    upstream = Checkout.init(tmp_path / "upstream", git_server.create("upstream"))

    def move_tag(text):
        (upstream.folder / "a.txt").write_text(text)
        upstream.commit()
        upstream.git("push", "--force", "origin", "HEAD:refs/tags/v1")

    move_tag("one")
    project.app(content=f"source: {{url: '{upstream.url}', tag: v1}}")
    project.run("release", "base", "1.0.0")
    project.cluster("stacks: {base: {version: 1.0.0}}")
    if locked_first:
        project.run("lock")
    project.run("release", "base", "1.1.0")
    project.cluster("stacks: {base: {version: 1.1.0}}")
    before = addons(project)
    assert (b"commit:" in before["dev/addons/app/release.yaml"]) == locked_first
    move_tag("two")
    project.run("update")
    assert addons(project) == before
