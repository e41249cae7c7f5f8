"""`where`, `list releases` and `list requests`."""

import json

import pytest

from stackgen.cli import shipping
from stackgen.model import report
from stackgen.model.inputs.signals import stamp
from tests.features.rollout.fleet.staged import Staged
from tests.project import CHART, Project, git, manifest


def ship(project):
    project.run("render")
    project.commit()
    return project.git("rev-parse", "HEAD")


def found(project, *arguments, keys=("cluster", "version")):
    return [tuple(row[key] for key in keys) for row in project.json("where", *arguments)["sightings"]]


@pytest.fixture
def commits(project):
    """`dev` goes on to 1.5.0, and both then get a value. The inputs are ahead of all that."""
    project.cluster("", "prod")
    first = ship(project)
    project.cluster("addons: {app: {chart: {version: 1.5.0}}}")
    second = ship(project)
    project.app("values: {a: 1}")
    ship(project)
    project.app(content=CHART.replace("1.0.0", "9.0.0"))
    project.commit()
    return first, second


def test_versions_come_from_the_committed_output_with_the_commit_that_brought_them(project, commits):
    keys = "cluster", "version", "commit"
    assert found(project, "app", keys=keys) == [("dev", "1.5.0", commits[1]), ("prod", "1.0.0", commits[0])]
    project.run("render")
    assert project.run("where", "a*", "--version", "<1.5", "-o", "name").stdout == "prod\n"
    said = project.run("where", "app", "--version", ">2")
    assert not said.stdout and "0 of 2 clusters, going by the output committed in" in said.stderr
    assert "did you mean 'app'" in project.run("where", "apq", code=2).stderr
    assert "what the inputs ask for" in project.run("list", "versions").stderr


def test_a_shallow_clone_says_that_it_may_be_older(project, commits, tmp_path):
    git(tmp_path, "clone", "--depth=1", project.root.as_uri(), "shallow")
    assert found(Project(tmp_path / "shallow"), "app", keys=["orEarlier"]) == [(True,), (True,)]


def test_a_chart_goes_by_its_own_name_and_a_range_never_hides_an_unknown_version(project):
    entry = "{namespace: x, chart: {url: 'https://charts.example.com', name: redis, version: %s}}"
    project.stack(f"addons: {{db: {{charts: {{old: {entry % '1.0.0-rc.1'}, new: {entry % '3.0.0'}}}}}}}")
    ship(project)
    assert found(project, "redis", "--version", "<2") == [("dev", "1.0.0-rc.1")]
    assert found(project, "db/new") == [("dev", "3.0.0")]
    project.config("floating: true")
    project.edit("stacks/base/stack.yaml", "3.0.0", "'>=1'")
    ship(project)
    assert ("its version can't be compared",) in found(project, "redis", "--version", "<2", keys=["note"])


def test_verdicts_say_what_runs(project, commits, tmp_path):
    def verdict(name, commit, state):
        digest = json.loads(project.git("show", f"{commit}:rendered/{name}/.stackgen.json"))["addons"]["app"][
            "digest"
        ]
        return {"name": name, "state": state, "addons": [{"name": "app", "state": state, "digest": digest}]}

    def ask(*clusters):
        document = {"apiVersion": "stackgen/v1", "kind": "Report", "time": stamp(report.now())}
        (file := tmp_path / "report.json").write_text(json.dumps(document | {"clusters": clusters}))
        return found(project, "app", "--version", "<1.5", "--reports", file, keys=("cluster", "state"))

    assert ask(verdict("dev", "HEAD", "ready")) == [("prod", "unreachable")]
    behind = ask(verdict("dev", commits[0], "ready"), verdict("prod", "HEAD", "ready"))
    assert [name for name, _ in behind] == ["dev", "prod"]
    assert ask(verdict("dev", commits[1], "failed"))[0][0] == "dev", "Helm may have rolled the upgrade back"


def test_in_waves_it_goes_by_what_was_delivered(tmp_path, monkeypatch):
    fleet = Staged.begin(tmp_path / "staged")
    monkeypatch.setattr(shipping, "now", lambda: fleet.time)
    fleet.group("newer", "addons: {web: {chart: {version: 2.0.0}}}")
    fleet.merge()
    fleet.step()
    assert found(fleet, "web") == [("canary", "2.0.0"), ("prod-1", "1.0.0"), ("prod-2", "1.0.0")]


def test_a_cluster_that_has_left_the_inventory_counts_until_the_waves_remove_it(tmp_path, monkeypatch):
    fleet = Staged.begin(tmp_path / "staged")
    monkeypatch.setattr(shipping, "now", lambda: fleet.time)
    fleet.git("rm", "inventory/prod-2.yaml")
    fleet.merge("--allow-removal", "prod-2/*")
    assert found(fleet, "web", keys=("cluster", "note"))[2:] == [("prod-2", "it has left the inventory")]
    assert found(fleet, "web", "-l", "ring=canary") == [("canary", "1.0.0")]
    assert found(fleet, "web", "--cluster", "prod-1") == [("prod-1", "1.0.0")]
    fleet.finish()
    assert [cluster for cluster, _ in found(fleet, "web")] == ["canary", "prod-1"]


def workload(kind="Deployment", name="web", more="", pod="containers: [{name: c, image: 'nginx:1.25'}]"):
    return manifest(kind, name, api="apps/v1", rest=f"spec: {{template: {{spec: {{{pod}}}}}, {more}}}\n")


def test_an_image_is_followed_back_through_changes_that_leave_it(project):
    project.app(content="manifests: [web.yaml]")
    project.write("stacks/base/web.yaml", workload().replace("1.25", "1.24"))
    ship(project)
    project.write("stacks/base/web.yaml", workload())
    brought = ship(project)
    project.write("stacks/base/web.yaml", workload(more="replicas: 2"))
    project.config("mirrors: {docker.io: mirror.example.com/hub}")
    mirrored = ship(project)
    keys = "name", "version", "commit"
    expected = [("mirror.example.com/hub/library/nginx", "1.25", mirrored)]
    for name in ("nginx", "docker.io/library/nginx:1.25", "mirror.example.com/*"):
        assert found(project, "--image", name, keys=keys) == expected
    assert not found(project, "--image", "nginx:1.24") and not found(project, "--image", "ginx")
    project.git("reset", "--hard", brought)
    project.write("stacks/base/web.yaml", workload(more="replicas: 3"))
    ship(project)
    assert found(project, "--image", "nginx", "--version", "<1.26", keys=["commit"]) == [(brought,)]


def test_requests_are_summed_as_the_scheduler_counts_them(project):
    def container(name, cpu, memory, kind="requests", more=""):
        return f"{{name: {name}, image: x, resources: {{{kind}: {{cpu: {cpu}, memory: {memory}}}}}, {more}}}"

    sidecar, setup = container("s", "50m", "1Mi", more="restartPolicy: Always"), container("i", 1, "1Mi")
    web = f"initContainers: [{sidecar}, {setup}], containers: [{container('c', '250m', '511Mi')}]"
    agent = f"containers: [{container('c', 0.1, '1e6', 'limits')}, {{name: bare, image: x}}]"
    project.write(
        "stacks/base/all.yaml",
        workload(more="replicas: 2", pod=web) + "---\n" + workload("DaemonSet", pod=agent),
    )
    project.app(content="manifests: [all.yaml]")
    project.cluster("", "prod")
    dev, _ = project.json("list", "requests")["clusters"]
    sums = {"cpu": 2.1, "memory": 2**30, "cpuPerNode": 0.1, "memoryPerNode": 10**6, "undeclared": 1}
    assert dev == {"name": "dev", **sums, "addons": [{"name": "app", **sums}]}
    lines = [line.split() for line in project.run("list", "requests").stdout.splitlines()]
    assert ["app", "4.2", "2.0Gi", "0.2", "2Mi", "2"] in lines and [
        "dev",
        "2.1",
        "1.0Gi",
        "0.1",
        "1Mi",
        "1",
    ] in lines


def test_releases(project):
    project.edit("inventory/all.yaml", "[base]", "{base: {channel: stable}}")
    for version in ("1.0.0", "1.1.0"):
        project.app(f"values: {{v: '{version}'}}")
        project.run("release", "base", version)
        project.run("promote", "base", version, "--channel", "stable")
    assert [line.split() for line in project.run("list", "releases").stdout.splitlines()[1:]] == [
        ["base", "1.1.0", "0", "stable", "-"],
        ["base", "1.0.0", "1", "-", "-"],
    ]
