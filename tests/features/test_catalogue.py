"""`stackgen add`, and updating what it copied."""

import shutil

import pytest

from stackgen.features.catalogue import shipped, update
from tests.project import REPO, Project, manifest

ORIGIN = "stacks/demo/.stackgen-origin.yaml"
STACK = """
description: A demo.
vars:
  size: 1

# Far enough from the vars for git to tell the two apart.
addons:
  demo:
    namespace: demo
    manifests: [objects]
"""


def test_the_catalogue_is_listed_and_searched_outside_a_fleet(tmp_path):
    def names(*options):
        return [each["name"] for each in Project(tmp_path).json("add", *options)["stacks"]]

    assert names() == sorted(folder.name for folder in REPO.glob("stacks/*"))
    assert names("--search", "BACKUP daily") == ["velero"]
    assert names("--search", "cert-manager") == ["certificates"]
    assert "No stack matches" in Project(tmp_path).run("add", "--search", "nothing-like-it").stderr


def test_every_stack_can_be_added_and_passes_its_tests_there(project):
    stacks = project.json("add")["stacks"]
    assert all(var["description"] for each in stacks for var in each["vars"] if var["required"])
    project.run("add", *(each["name"] for each in stacks))
    project.run("test")
    assert project.json("update", "--stack", "flux")["stacks"] == []


def test_it_says_what_a_stack_needs_and_that_is_enough(project):
    project.run("add", "dns")
    said = project.run("add", "load-balancer", "external-dns").stderr
    assert "loadBalancerAddresses  Free addresses" in said
    assert "dns  or get it from your stack dns" in said
    assert "cni  or get it from the catalogue's bootstrap or network" in said
    project.cluster("stacks: [load-balancer]\nprovides: [cni]\nvars: {loadBalancerAddresses: [192.0.2.0/28]}")
    project.run("render")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["dns", "cert-manager"], "did you mean 'certificates'?"),
        (["velro"], "did you mean 'velero'?"),
        (["dns", "--as", "Base"], "stacks/base exists already"),
        (["dns", "--as", "../out"], "not valid as a name"),
    ],
)
def test_nothing_is_copied_if_anything_is_wrong(project, arguments, error):
    before = project.tree(".")
    assert error in project.run("add", *arguments, code=2).stderr
    assert project.tree(".") == before


@pytest.fixture
def catalogue(project, tmp_path_factory, monkeypatch):
    """A catalogue that the test can change, whose stack the project has added."""
    catalogue = Project(tmp_path_factory.mktemp("catalogue"))
    monkeypatch.setattr(shipped, "FOLDER", catalogue.root)
    catalogue.write("original/stack.yaml", STACK)
    for name in ("one", "two"):
        catalogue.write(f"original/objects/{name}.yaml", manifest(name=name))
    project.run("add", "original", "--as", "demo")
    shutil.rmtree(project.root / "stacks/base")  # its chart is elsewhere
    project.write("inventory/all.yaml", "kind: Group\nname: all\nstacks: [demo]")
    return catalogue


def test_an_update_keeps_local_edits(project, catalogue):
    project.edit("stacks/demo/stack.yaml", "size: 1", "size: 5")
    project.write("stacks/demo/objects/mine.yaml", manifest(name="mine"))
    project.run("outdated", "--exit-code")
    catalogue.edit("original/stack.yaml", "namespace: demo", "namespace: other")
    (catalogue.root / "original/objects/one.yaml").rename(catalogue.root / "original/objects/first.yaml")
    (row,) = project.json("outdated", "--exit-code", code=1)["sources"]
    assert row["stack"] == "demo" and row["current"] != row["latest"]

    assert "Merged the catalogue's changes into stacks/demo" in project.run("update").stderr
    tree = project.tree("stacks/demo")
    assert b"size: 5" in tree["stack.yaml"] and b"namespace: other" in tree["stack.yaml"]
    assert set(project.tree("stacks/demo/objects")) == {"first.yaml", "mine.yaml", "two.yaml"}
    project.run("outdated", "--exit-code")
    project.run("render")


def test_a_checkout_with_windows_line_ends_merges_and_keeps_them(project, catalogue):
    for path, content in project.tree("stacks/demo").items():
        project.write(f"stacks/demo/{path}", b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"))
    project.run("outdated", "--exit-code")
    catalogue.edit("original/stack.yaml", "size: 1", "size: 2")
    project.run("update")
    merged = project.tree("stacks/demo")["stack.yaml"]
    assert merged == b"\xef\xbb\xbf" + catalogue.tree("original")["stack.yaml"].replace(b"\n", b"\r\n")


def test_a_conflict_is_shown_and_written_only_on_request(project, catalogue):
    project.edit("stacks/demo/stack.yaml", "size: 1", "size: 5")
    catalogue.edit("original/stack.yaml", "size: 1", "size: 2")
    catalogue.edit("original/objects/one.yaml", "one", "uno")
    before = project.tree("stacks")
    said = project.run("update").stderr
    assert "<<<<<<< yours\n  size: 5\n" in said and "size: 2" in said and "update --stack demo" in said
    assert project.tree("stacks") == before

    (stack,) = project.json("update", "--stack", "demo", code=1)["stacks"]
    assert [(each["file"], each["line"]) for each in stack["conflicts"]] == [("stacks/demo/stack.yaml", 3)]
    assert "stacks/demo/stack.yaml:3:1: error: this file has git's conflict markers" in project.refused()
    project.write("stacks/demo/stack.yaml", STACK.replace("size: 1", "size: 7"))
    project.run("outdated", "--exit-code")
    assert b"uno" in project.tree("stacks/demo")["objects/one.yaml"]


@pytest.mark.parametrize("deleting", ["ours", "theirs"])
def test_a_file_that_one_side_deletes_and_the_other_edits_conflicts(project, catalogue, deleting):
    sides = [project.root / "stacks/demo/objects/one.yaml", catalogue.root / "original/objects/one.yaml"]
    gone, edited = sides if deleting == "ours" else sides[::-1]
    gone.unlink()
    edited.write_text(manifest(name="one", rest="data: {a: b}\n"))
    project.run("update", "--stack", "demo", code=1)
    assert b"data: {a: b}" in project.tree("stacks/demo")["objects/one.yaml"]


def test_an_older_stackgen_does_not_take_a_copy_back(project, catalogue, monkeypatch):
    catalogue.edit("original/stack.yaml", "size: 1", "size: 0")
    monkeypatch.setattr(update, "__version__", "0.0.1")
    project.run("outdated", "--exit-code")


def test_a_release_leaves_the_origin_out(project, catalogue):
    project.run("release", "demo", "1.0.0")
    assert not any("origin" in path for path in project.tree("releases"))


@pytest.mark.parametrize("new", ["../../stackgen.yaml:", "["])
def test_a_damaged_origin_is_refused(project, catalogue, new):
    project.edit(ORIGIN, "objects/one.yaml:", new)
    assert "stop following the catalogue" in project.run("update", code=2).stderr
