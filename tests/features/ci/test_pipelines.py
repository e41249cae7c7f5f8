"""The pipelines' scripts, against a bare repository and a stand-in for the API."""

import json
import os
import threading
from contextlib import contextmanager

import pytest

from stackgen.model import report
from stackgen.model.inputs.signals import stamp
from tests.bed import cache, files, samples, tools
from tests.bed import git as bed_git
from tests.features.ci.conftest import INSTALL
from tests.features.deep.charts import chart, keep, thing
from tests.project import git

URL = "url: 'https://git.example.com/fleet.git'"
STACK = "stacks/base/stack.yaml"


def passed(run):
    assert not run.failed, run.log
    return run.log


def test_a_change_from_review_to_output(ci, api):
    config = f"repository: {{{URL}, branch: c++/1.10, path: ops/my fleet/out}}\noutput: out"
    fleet = ci.start("ops/my fleet", "c++/1.10", config)
    runs = ci.push()
    assert list(runs) == ["render"]
    passed(runs["render"])
    wheel, install, *tools = (ci.folder / "installed").read_text().splitlines()
    assert wheel.endswith(f" {INSTALL}") and "--no-deps" in wheel and "--constraint" in install
    assert tools == ["tools install"]
    assert ci.push() == {}, "its own push started a run"

    # This branch starts before the render, and the plan must not show that as its doing.
    fleet.edit(STACK, "1.0.0", "1.1.0")
    first = ci.commit()
    passed(ci.review(ci.top, "bump"))
    (body,) = api.ours()
    assert "app `1.0.0` → `1.1.0`" in body and first in body and "fork" not in body

    fleet.edit(STACK, "namespace:", "namspace:")
    ci.commit()
    run = ci.review(ci.top, "bump")
    (body,) = api.ours()
    assert run.failed and "namspace" in run.log
    assert "There is no plan" in body and "1.1.0" not in body

    git(ci.top, "reset", "--hard", first)
    git(ci.top, "pull", "--rebase", "origin", ci.branch)
    ci.publish()
    passed(ci.push()["render"])
    ci.pull()
    assert b"1.1.0" in fleet.tree("out")["dev/addons/app/release.yaml"]


def test_a_forks_text_is_never_run(ci, api, tmp_path):
    fleet, trace = ci.start(), tmp_path / "trace"
    title = f"\"; touch {trace}; echo \"'; touch {trace}; ' $(touch {trace}) `touch {trace}`\n::error::x"
    branch = 'x";>$HOME/trace;"$(>$HOME/trace)`>$HOME/trace`\'&head=acme#${{github.token}}'
    fleet.app(f"values: {{note: {json.dumps(title)}}}")
    ci.commit(title)
    passed(ci.review(ci.top, branch, title, fork=True))
    (body,) = api.ours()
    assert "would change" in body and "the fork's own pipeline" in body
    assert not trace.exists() and not (ci.folder / "trace").exists()
    assert ci.by_hand(title).failed and not trace.exists()


def test_a_private_stackgen_is_installed_with_a_token(ci):
    ci.start()
    ci.settings["STACKGEN_INSTALL_TOKEN"] = "read-token"
    assert "read-token" not in passed(ci.push()["render"])
    wheel, install, *_ = (ci.folder / "installed").read_text().splitlines()
    assert wheel.endswith(INSTALL.replace("//", "//stackgen:read-token@")) and "read-token" not in install


@pytest.mark.parametrize("ci", ["gitlab"], indirect=True)
def test_a_fork_that_cannot_read_its_parent_still_plans(ci):
    fleet = ci.start()
    fleet.run("render")
    base = ci.commit()
    ci.publish()
    fleet.edit(STACK, "1.0.0", "1.1.0")
    ci.commit()
    ci.settings["STACKGEN_COMMENT_TOKEN"] = ""
    log = passed(
        ci.review(ci.top, "bump", fork=True, PROJECT_URL=f"{ci.server.url}/hidden", DIFF_BASE_SHA=base)
    )
    assert "can't read the parent" in log and "app `1.0.0` → `1.1.0`" in log


def test_a_late_run_renders_the_tip(ci):
    fleet = ci.start()
    earlier = git(ci.top, "rev-parse", "HEAD")
    fleet.edit(STACK, "1.0.0", "1.1.0")
    ci.commit()
    ci.publish()
    passed(ci.push(earlier)["render"])
    ci.pull()
    fleet.run("render", "--check")


def test_removal_needs_consent_in_the_pull_request(ci, api):
    fleet = ci.start()
    passed(ci.push()["render"])
    ci.pull()
    fleet.stack("addons: {}")
    ci.commit()
    assert ci.review(ci.top, "drop").failed
    assert "uninstalls app" in api.ours()[0] and "allowRemoval" in api.ours()[0]
    fleet.config("allowRemoval: [{target: dev/app, reason: Nobody uses it}]")
    ci.commit()
    passed(ci.review(ci.top, "drop"))
    assert "Nobody uses it" in api.ours()[0]
    ci.publish()
    passed(ci.push()["render"])
    ci.pull()
    assert not fleet.kustomizations()


def test_a_loss_inside_a_chart_is_refused_twice_and_built_once(ci, api):
    fleet, claim = ci.start(), thing("v1", "PersistentVolumeClaim", "data")
    keep(fleet, chart({"templates/claim.yaml": claim}))
    fleet.app(content="chart: {path: chart}")
    ci.commit()
    ci.publish()
    passed(ci.push()["render"])
    ci.pull()
    (fleet.root / "stacks/base/chart/templates/claim.yaml").unlink()
    ci.commit()
    assert ci.review(ci.top, "drop").failed and "PersistentVolumeClaim" in api.ours()[0]
    ci.publish()
    run = ci.push()["render"]
    assert run.failed and "PersistentVolumeClaim" in run.log
    assert ci.programs.runs("helm") == 2, "each side is built by the first job that needs it"
    ci.settings["STACKGEN_NO_DEEP"] = "true"
    passed(ci.push(git(ci.top, "rev-parse", "HEAD"))["render"])


def test_deleting_the_output_does_not_get_past_the_guard(ci):
    fleet = ci.start()
    passed(ci.push()["render"])
    ci.pull()
    fleet.stack("addons: {}")
    git(ci.top, "rm", "-r", "rendered")
    ci.commit()
    ci.publish()
    run = ci.push()["render"]
    assert run.failed and "refusing 1 destructive change" in run.log
    passed(ci.by_hand("*/app"))
    ci.pull()
    fleet.run("render", "--check")


def test_verify_follows_the_render_and_fails_on_a_cluster_without_the_output(ci, apiserver, tmp_path):
    fleet = ci.start()
    context = apiserver.kubectl("config", "current-context").stdout.strip()
    fleet.cluster(f"context: {context}")
    for file in (*ci.top.glob(".github/*/*"), *ci.top.glob(".gitlab/*")):
        file.write_text(file.read_text().replace("--timeout 20m", "--timeout 1s"))
    ci.commit()
    ci.publish()
    ci.give_kubeconfig(apiserver.kubeconfig)
    runs = ci.push()
    passed(runs["render"])
    assert runs["verify"].failed and "RootNotFound" in runs["verify"].log


@pytest.mark.parametrize("output_branch", ["main", "deploy"])
def test_the_schedule_steps_a_rollout(ci, api, tmp_path, output_branch):
    fleet = ci.start(".", "main", f"repository: {{{URL}, branch: {output_branch}}}", "--inputs-branch=main")
    if output_branch != "main":
        empty = git(
            ci.top, "commit-tree", "-m", "Start", git(ci.top, "hash-object", "-wt", "tree", "/dev/null")
        )
        git(ci.top, "push", "origin", f"{empty}:refs/heads/deploy")
    fleet.edit("inventory/all.yaml", "[base]", "{base: {channel: stable}}")
    for version in ("1.0.0", "1.1.0"):
        fleet.edit(STACK, "1.0.0", version)
        fleet.run("release", "base", version)
        fleet.run("promote", "base", version, "--channel", "stable", "--output", tmp_path / "unused")
    ci.commit()
    passed(ci.review(ci.top, "ship"))
    assert "1 of 1 cluster would change" in api.ours()[0]
    ci.publish()
    log = passed(ci.push()["render"])
    if ci.forge == "github":
        assert "Set the variable STACKGEN_ROLLOUTS" in log and ci.schedule("rollout") is None
        ci.settings["STACKGEN_ROLLOUTS"] = "true"

    def running():
        return git(ci.bare, "show", f"{output_branch}:rendered/dev/addons/app/release.yaml")

    run = ci.schedule("rollout")
    assert run.failed and "a rollout needs" in run.log and "1.0.0" in running()
    empty = {"apiVersion": "stackgen/v1", "kind": "Report", "time": stamp(report.now()), "clusters": []}
    (reports := tmp_path / "the reports.json").write_text(json.dumps(empty))
    ci.settings["STACKGEN_REPORTS"] = str(reports)
    passed(ci.schedule("rollout"))
    assert "1.1.0" in running() and "moved:" in git(ci.bare, "show", "main:rollouts/base.yaml")
    assert ci.push() == {}
    assert bool(git(ci.bare, "ls-tree", "main", "rendered")) == (output_branch == "main")
    ci.pull()
    assert ("moved", "dev") in [
        (e["event"], e["cluster"]) for e in fleet.json("rollout", "history")["events"]
    ]


def test_a_merges_job_takes_it_through_the_waves_and_never_pushes_to_main(ci, tmp_path):
    """The pipelines are from before the fleet had that scope."""
    config = f"repository: {{{URL}, branch: deploy}}"
    fleet = ci.start(".", "main", config, "--inputs-branch=main")
    empty = git(ci.top, "commit-tree", "-m", "Start", git(ci.top, "hash-object", "-wt", "tree", "/dev/null"))
    git(ci.top, "push", "origin", f"{empty}:refs/heads/deploy")
    (ci.bare / "hooks/update").write_text('#!/bin/sh\n[ "$1" != refs/heads/main ] || [ -e merging ]\n')
    (ci.bare / "hooks/update").chmod(0o755)

    def merge():
        ci.commit()
        (ci.bare / "merging").touch()
        ci.publish()
        (ci.bare / "merging").unlink()
        return ci.push()

    def running():
        return git(ci.bare, "show", "stackgen/dev:rendered/dev/addons/app/release.yaml")

    fleet.edit("stackgen.yaml", "deploy}", "deploy, branchPerCluster: true}\nrollout: {scope: fleet}")
    ci.settings["STACKGEN_ROLLOUTS"] = "false"
    passed(merge()["render"])
    fleet.edit(STACK, "1.0.0", "1.1.0")
    runs = merge()
    assert list(runs) == ["render"] and "1.0.0" in running()

    ci.settings["STACKGEN_ROLLOUTS"] = "true"
    run = ci.schedule("rollout", "waves")
    assert run.failed and "a rollout needs" in run.log
    ci.settings["STACKGEN_REPORTS"] = str(tmp_path / "report.json")
    fleet.write("notes.txt", "a merge that changes no output")
    with reporting(ci.bare, tmp_path / "report.json"):
        log = passed(merge()["waves"])
    assert "dev moved" in log and "has crossed the fleet" in log and "1.1.0" in running()


@contextmanager
def reporting(bare, file):
    """Keeps a Report that says that `dev` is ready on what its branch holds."""
    ended = threading.Event()

    def write():
        state = json.loads(git(bare, "show", "stackgen/dev:rendered/dev/.stackgen.json"))
        addons = [{"name": "app", "state": "ready", "digest": state["addons"]["app"]["digest"]}]
        document = {"apiVersion": "stackgen/v1", "kind": "Report", "time": stamp(report.now())}
        clusters = [{"name": "dev", "state": "ready", "addons": addons}]
        file.with_suffix(".new").write_text(json.dumps(document | {"clusters": clusters}))
        file.with_suffix(".new").replace(file)

    def repeat():
        while not ended.wait(1):
            write()

    write()
    (thread := threading.Thread(target=repeat)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def test_the_schedule_proposes_updates_for_review(ci, api, git_server, tmp_path, monkeypatch):
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))
    fleet, upstream = ci.start(), bed_git.Checkout.init(tmp_path / "upstream", git_server.create("upstream"))

    def move(value):
        files.write(upstream.folder, {"deploy/a.yaml": samples.config_map("a", value=value)})
        commit = upstream.commit()
        upstream.push()
        return commit

    move("first")
    fleet.app(content=f"source: {{url: '{upstream.url}', branch: main, path: deploy}}")
    fleet.run("lock")
    fleet.run("render")
    tip = ci.commit()
    ci.publish()
    passed(ci.schedule("update"))
    assert git(ci.bare, "branch", "--list", "stackgen-update") == ""
    for value in ("second", "third"):
        pin = move(value)
        passed(ci.schedule("update"))
        assert pin in git(ci.bare, "show", "stackgen-update:stackgen.lock")
    assert git(ci.bare, "diff", "--name-only", "main", "stackgen-update") == "stackgen.lock"
    assert git(ci.bare, "rev-parse", "main") == tip == git(ci.bare, "rev-parse", "stackgen-update^")
    if ci.forge == "github":
        (body,) = api.ours()
        assert list(api.pulls) == [7] and pin in body
    else:
        options = (ci.bare / "push-options").read_text()
        assert "merge_request.create" in options and "target=main" in options and "ci.skip" not in options


def test_a_rehearsal_that_cannot_run_fails_and_says_so(ci, api):
    fleet = ci.start()
    del ci.settings["STACKGEN_NO_REHEARSE"]
    fleet.edit(STACK, "1.0.0", "1.1.0")
    ci.commit()
    run = ci.review(ci.top, "bump")
    (body,) = api.ours()
    assert run.failed and "tools install rehearse" in (ci.folder / "installed").read_text()
    assert "### stackgen plan" in body and "There is no rehearsal" in body


def test_a_rehearsal_joins_the_plans_comment(ci, api, flux_crds):
    if not (binaries := os.environ.get("FLUX_BIN")):
        pytest.skip("a rehearsal needs Flux's controllers: set FLUX_BIN")
    for program in ("etcd", "kube-apiserver"):
        tools.find(program)
    ci.env |= {
        "FLUX_BIN": binaries,
        "FLUX_CRDS": str(flux_crds),
        "STACKGEN_TOOLS": str(cache.root() / "tools"),
    }
    fleet = ci.start()
    del ci.settings["STACKGEN_NO_REHEARSE"]
    passed(ci.push()["render"])
    ci.pull()
    fleet.edit(STACK, "1.0.0", "1.1.0")
    ci.commit()
    passed(ci.review(ci.top, "bump"))
    (body,) = api.ours()
    assert "app `1.0.0` → `1.1.0`" in body and "1 rehearsal for 1 cluster: passed." in body
