import os
from functools import partial

import pytest

from tests.bed import samples, tools
from tests.bed.fixtures import required
from tests.bed.helm import HelmRepository
from tests.features.ci.forge import Api
from tests.features.ci.runners import GitHub, GitLab
from tests.features.deep.conftest import Programs
from tests.project import Project, git

INSTALL = "git+https://git.example.com/tools/stackgen.git@v1"


@pytest.fixture(autouse=True)
def no_settings(monkeypatch):
    """Neither the user's git settings, nor the CI system that runs these tests."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in [name for name in os.environ if name.startswith(("GITHUB_", "GITLAB_", "CI_", "STACKGEN_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def api():
    with Api() as api:
        yield api


@pytest.fixture(scope="session")
def charts(tmp_path_factory, helm):
    """A repository with the chart `app` at 1.0.0 and 1.1.0."""
    with HelmRepository(tmp_path_factory.mktemp("charts")) as repository:
        for version in ("1.0.0", "1.1.0"):
            repository.publish(samples.chart(version=version))
        yield repository


@pytest.fixture(params=["github", "gitlab"])
def ci(request, tmp_path, git_server, api, charts, helm, kustomize):
    """A CI system and a bare repository. `start` pushes a fleet with its pipelines."""
    with required():
        jq = tools.find("jq")
    runner = {"github": GitHub, "gitlab": GitLab}[request.param](tmp_path / "runner", git_server, api, jq)
    runner.programs = Programs(tmp_path / "programs", (helm, kustomize))
    runner.env["PATH"] = f"{runner.programs.folder}:{runner.env['PATH']}"
    git_server.create("fleet")
    git(bare := git_server.path("fleet"), "config", "receive.advertisePushOptions", "true")
    (bare / "hooks").mkdir(exist_ok=True)
    (hook := bare / "hooks/post-receive").write_text("#!/bin/sh\nenv | grep PUSH_OPTION > push-options\n")
    hook.chmod(0o755)

    def start(folder=".", branch="main", config="", *options):
        runner.top, runner.bare, runner.branch = tmp_path / "repo", bare, branch
        runner.name = "stackgen" if folder == "." else "stackgen-ops-my-fleet"
        fleet = Project.start(runner.top / folder)
        fleet.app = partial(fleet.app, content=f"chart: {{url: '{charts.url}', name: app, version: 1.0.0}}")
        fleet.app()
        git(runner.top, "init", f"--initial-branch={branch}")
        git(runner.top, "remote", "add", "origin", runner.url)
        if config:
            fleet.write("stackgen.yaml", f"apiVersion: stackgen/v1\n{config}")
        fleet.run("init", "--ci", request.param, "--install", INSTALL, *options)
        runner.commit()
        runner.publish()
        return fleet

    def commit(message="Change the inputs"):
        git(runner.top, "add", "--all")
        git(runner.top, "commit", "--message", message)
        return git(runner.top, "rev-parse", "HEAD")

    runner.forge, runner.start, runner.commit = request.param, start, commit
    runner.publish = lambda: git(runner.top, "push", "origin", f"HEAD:refs/heads/{runner.branch}")
    runner.pull = lambda: git(runner.top, "pull", "--ff-only", "origin", runner.branch)
    return runner
