"""What the output says, and what each branch holds."""

import pytest
import yaml

from tests.output.delivery.branches.origin import Origin, switch
from tests.project import git

OWN = "addons: {app: {values: {a: 1}}}"


def test_the_switch_changes_one_line_and_says_to_apply_it(project):
    project.run("render")
    before = project.tree()
    switch(project)
    assert "the sync.yaml of dev names another branch" in project.run("render").stderr
    sync = before["dev/sync.yaml"].replace(b"branch: main", b"branch: stackgen/dev")
    assert project.tree() == {**before, "dev/sync.yaml": sync} != before
    project.config()
    assert "a branch that is no longer updated" in project.run("render").stderr
    assert project.tree() == before


def test_without_the_key_there_are_no_branches(project, tmp_path):
    origin = Origin(tmp_path / "origin.git", project)
    origin.ship()
    assert origin.git("branch", "--format=%(refname:short)") == "main"


def test_only_the_branches_whose_folder_changed_move(project, origin):
    before = origin.tips()
    project.cluster(OWN)
    project.commit()
    assert project.json("render", "--push")["branches"] == ["stackgen/dev"]
    assert origin.tips()["prod"] == before["prod"]
    project.edit("stacks/base/stack.yaml", "1.0.0", "1.1.0")
    origin.ship()
    assert origin.is_current("dev") and origin.is_current("prod")
    assert origin.log("prod") == ["Render prod: add the cluster with app", "Render prod: app 1.0.0 -> 1.1.0"]
    assert origin.git("log", "-1", "--format=%B", "stackgen/dev").endswith(origin.git("rev-parse", "main"))
    assert "The clusters' branches are up to date." in origin.ship().stderr


def test_output_that_is_not_on_origin_reaches_no_branch(project, origin):
    before = origin.tips()
    project.cluster(OWN, "prod")
    project.run("render")
    project.run("render", "--push", "--cluster", "dev")
    origin.hook("! grep refs/heads/main")
    origin.ship(code=4)
    assert origin.tips() == before


def test_a_hub_has_only_what_it_applies_of_its_spokes(project, origin):
    project.cluster("hub: prod", "edge")
    origin.ship()
    assert origin.is_current("edge", "prod/spokes/edge")
    kept = ("spokes/.keep", "edge/sync.yaml", "edge/kustomization.yaml")
    everything = origin.files("main", "rendered/prod")
    wanted = [line for line in everything if "/spokes/" not in line or line.split()[0].endswith(kept)]
    assert origin.files("stackgen/prod") == wanted and sum("/spokes/" in line for line in wanted) == 3
    project.cluster(f"hub: prod\n{OWN}", "edge")
    assert "Updated stackgen/edge." in origin.ship().stderr

    project.cluster("hub: dev", "edge")
    origin.ship("--cluster", "edge", "--allow-removal", "edge/*")
    assert origin.is_current("edge", "dev/spokes/edge")
    assert len(origin.files("stackgen/dev", "rendered/dev/spokes/edge")) == 2
    assert [line.split()[0] for line in origin.files("stackgen/prod", "rendered/prod/spokes")] == [
        "rendered/prod/spokes/.keep"
    ]


def test_a_removed_clusters_branch_is_emptied_and_a_retired_ones_stays(project, origin):
    before = origin.tips()
    (project.root / "inventory/dev.yaml").unlink()
    project.cluster(f"retired: true\n{OWN}", "prod")
    origin.ship(code=3)
    assert origin.tips() == before
    origin.ship("--allow-removal", "dev/*")
    origin.ship()
    assert origin.files("stackgen/dev") == [] and origin.tips()["prod"] == before["prod"]
    project.cluster()
    origin.ship()
    added = "Render dev: add the cluster with app"
    assert origin.log("dev") == [added, "Render dev: remove the cluster", added]


def test_under_lockdown_a_local_chart_comes_from_its_clusters_branch(project):
    project.write("stacks/base/chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0")
    project.app("serviceAccount: app", content="chart: {path: chart}")
    project.cluster("flux: {lockdown: true}")
    project.cluster("flux: {lockdown: true, serviceAccount: hub}", "mgmt")
    for name in ("one", "two"):
        project.cluster("hub: mgmt\nflux: {serviceAccount: spoke}", name)
    switch(project)
    project.run("render")
    found = [
        (path.split("/addons/")[0].removesuffix("/sync.yaml").split("/")[-1], data["spec"]["ref"]["branch"])
        for path, text in project.tree().items()
        if path.endswith(("sync.yaml", "release.yaml"))
        for data in yaml.safe_load_all(text)
        if data["kind"] == "GitRepository"
    ]
    assert len(found) > 4 and all(branch == f"stackgen/{name}" for name, branch in found)


def test_names_that_git_refuses_are_escaped(project, origin):
    names = {"a..b": "a%2E.b", "x.lock": "x%2Elock", "Eu_1.prod": "Eu_1.prod"}
    for name in names:
        project.cluster(name=name)
    origin.ship()
    for name, escaped in names.items():
        assert project.documents("sync.yaml", name)[0]["spec"]["ref"] == {"branch": f"stackgen/{escaped}"}
        assert origin.is_current(escaped, name)


@pytest.mark.parametrize("branch", ["stackgen", "stackgen/output"])
def test_the_main_branch_cannot_be_among_the_clusters(project, branch):
    project.edit("stackgen.yaml", "repository: {", f"repository: {{branch: {branch}, ")
    switch(project)
    assert "stackgen.yaml:2:" in project.refused()


@pytest.mark.parametrize(("path", "hash"), [(".", "sha1"), ('a "b"/é*', "sha256")])
def test_output_in_a_repository_of_its_own(project, tmp_path, path, hash):
    for name, *bare in (("origin.git", "--bare"), ("output",)):
        git(tmp_path, "init", *bare, "--initial-branch=main", f"--object-format={hash}", name)
    git(tmp_path / "output", "remote", "add", "origin", tmp_path / "origin.git")
    project.edit("stackgen.yaml", "repository: {", f"repository: {{path: '{path}', ")
    switch(project)
    command = ("render", "--push", "--output", tmp_path / "output" / path)
    assert project.json(*command)["branches"] == ["stackgen/dev"]
    assert git(tmp_path / "origin.git", "diff", "main", "stackgen/dev") == ""
    assert project.json(*command)["branches"] == []
