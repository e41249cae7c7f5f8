import os
import sys

import yaml

from tests.features.ci.runners import GitHub
from tests.project import REPO


def test_the_action_installs_its_own_checkout_and_expands_nothing(project, tmp_path, git_server, api):
    runner = GitHub(tmp_path / "runner", git_server, api, "jq")
    steps = yaml.safe_load((REPO / "action.yml").read_text())["runs"]["steps"]
    assert steps.pop(0)["id"] == "python"
    trace = tmp_path / "trace"
    inputs = {
        "args": f"render -o json\n--allow-removal '*/$(>{trace.name}) `>{trace.name}`;'",
        "directory": "fleet",
        "stdout-file": "the result",
    }
    context = {
        "github": {"event": {}, "event_name": "push"},
        "inputs": inputs,
        "steps": {"python": {"outputs": {"python-path": sys.executable}}},
    }
    runner.env = {**os.environ, "PYTHONPATH": "", "PIP_NO_COMPILE": "1"}  # with pip's index and cache
    run = runner.job({"steps": steps}, {"GITHUB_ACTION_PATH": str(REPO)}, context, tmp_path)
    assert not run.failed, run.log
    assert '"status": "added"' in (tmp_path / "the result").read_text() and not trace.exists()


def test_the_hooks_commands_pass_and_fail(project):
    def statuses():
        hooks = yaml.safe_load((REPO / ".pre-commit-hooks.yaml").read_text())
        assert all(hook["entry"] == "stackgen" and not hook["pass_filenames"] for hook in hooks)
        return [project.run(*hook["args"], code=None).exit_code for hook in hooks]

    assert statuses() == [0, 1]
    project.run("render")
    assert statuses() == [0, 0]
    project.app("namspace: a")
    assert statuses() == [2, 2]
