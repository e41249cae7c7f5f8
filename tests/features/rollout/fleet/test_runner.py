"""`rollout run --follow`, as `stacks/runner` starts it."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import yaml

from stackgen.features.rollout.status import PHASES
from stackgen.model import report
from tests.bed import git, process, waiting
from tests.project import REPO


@pytest.fixture
def build(project, kustomize):
    """Gives the stack's objects, by kind."""

    def run(**more):
        variables = {"runnerImage": "stackgen:1", "runnerUrl": "https://git.example.com/fleet.git"} | more
        shutil.copytree(REPO / "stacks/runner", project.root / "stacks/runner")
        about = "kubernetes: '1.34'\nprovides: [prometheus-crds]\nstacks: [runner]"
        project.cluster(f"{about}\nvars: {json.dumps(variables)}")
        project.run("render")
        folders = project.root.glob("rendered/*/addons/stackgen-*")
        built = "\n---\n".join(process.run(kustomize, "build", x).stdout for x in folders)
        namespaces = [x for x in project.documents("root/addons.yaml") if x["kind"] == "Namespace"]
        own = [x for x in namespaces if x["metadata"]["name"] == "stackgen-runner"]
        return {each["kind"]: each for each in (*own, *yaml.safe_load_all(built))}

    return run


@contextmanager
def started(pod, folder):
    """Runs the pod's two containers with `folder` for their /tmp, and yields a function that gets a route."""
    [clone], [runner], address = pod["initContainers"], pod["containers"], f"127.0.0.1:{process.free_port()}"

    def here(words):
        return [re.sub("^/tmp/fleet", f"{folder}/fleet", x).replace("0.0.0.0:8080", address) for x in words]

    def get(path):
        try:
            return httpx.get(f"http://{address}{path}", trust_env=False, timeout=30).text
        except httpx.TransportError:
            return ""

    folder.mkdir()
    env = git.environment() | {each["name"]: each["value"] for each in runner["env"]}
    process.run(*clone["command"], *here(clone["args"]), env=env)
    command = [sys.executable, "-m", "stackgen", *here(runner["args"])]
    with (folder / "log").open("w") as log, subprocess.Popen(command, env=env, stderr=log) as running:
        try:
            yield get
        finally:
            running.terminate()
    said = (folder / "log").read_text()
    assert running.returncode == 0 and "Traceback" not in said, said


def test_two_runners_take_a_change_across_through_an_outage_of_git(fleet, build, tmp_path):
    def arrives(*values):
        def has_them():
            fleet.time = report.now()
            fleet.report()
            return fleet.has() == [*values]

        waiting.until(has_them, f"the clusters to have {values}")

    settings = {"runnerReports": [str(fleet.report())], "runnerInterval": "1s"}
    objects = build(runnerUrl=fleet.origin.path.as_uri(), **settings)
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    with ExitStack() as stack:
        get, _ = (stack.enter_context(started(pod, tmp_path / name)) for name in ("one", "two"))
        fleet.merge(app=2)
        arrives(2, 2, 2)

        away = fleet.origin.path.rename(tmp_path / "away")
        errors = re.search(r"^stackgen_rollout_step_errors_total .*", get("/metrics"), re.M)[0]
        waiting.until(lambda: errors not in get("/metrics"), "the outage to be counted")
        assert get("/healthz") == "ok\n"
        away.rename(fleet.origin.path)

        fleet.broken = {("app", 3)}
        fleet.merge(app=3)
        arrives(3, 2, 2)
        arrives(2, 2, 2)
        rolled_back = 'stackgen_rollout_phase{phase="rolled-back",rollout="fleet"} 1.0'
        waiting.until(lambda: rolled_back in get("/metrics"), "the rollback to show")
        served = set(re.findall(r"^stackgen_\w+", get("/metrics"), re.M))
    assert set(re.findall(r"stackgen_\w+", json.dumps(objects["PrometheusRule"]))) <= served
    events = fleet.json("rollout", "history")["events"]
    moves = [(x["cluster"], x["actor"]) for x in events if x["event"] == "moved"]
    assert moves == [(name, "stackgen-runner") for name in ("canary", "prod-1", "prod-2", "canary")]


def test_the_pod_is_restricted(build, apiserver):
    objects = build(runnerKubeconfigSecret="clusters", runnerEnvSecret="tokens")
    apiserver.apply(objects["Namespace"])
    waiting.until(lambda: apiserver.find("Namespace", "stackgen-runner"), "the namespace")
    body = {"metadata": {"name": "runner"}, "spec": objects["Deployment"]["spec"]["template"]["spec"]}
    path = "/api/v1/namespaces/stackgen-runner/pods?dryRun=All&fieldValidation=Strict"
    admitted = apiserver.client.post(path, json=body)
    assert admitted.is_success, admitted.text


STORIES = {  # the phase, the queue's age in minutes, and whether steps work
    "a busy fleet": ("running", 30, True, None),
    "a halt": ("halted", 500, True, "StackgenRolloutHalted"),
    "a rollback": ("rolled-back", 500, True, "StackgenRolloutRolledBack"),
    "a forgotten approval": ("running", 500, True, "StackgenRolloutStalled"),
    "a paused release": ("paused", None, True, "StackgenReleaseStalled"),
    "a finished release": ("finished", None, True, None),
    "an outage of git": ("finished", None, False, "StackgenRunnerFailing"),
    "no runner": (None, None, None, "StackgenRunnerAbsent"),
}


def test_alerts(build, promtool, tmp_path):
    """One scrape a minute for 90 minutes, after which the story's alert alone is firing."""
    rules = build(runnerReports=["reports"], runnerStalledAfterHours=1)["PrometheusRule"]["spec"]
    tests = []
    for name, (phase, age, works, alert) in STORIES.items():
        series = {f'phase{{rollout="r",phase="{x}"}}': f"{int(x == phase)}+0x90" for x in PHASES if phase}
        if phase:
            series["step_timestamp_seconds"] = f"0+{60 * works}x90"
        if age:
            series['queued_commits{rollout="r"}'] = "1+0x90"
            series['oldest_queued_timestamp_seconds{rollout="r"}'] = f"{-60 * age}+60x90"
        firing = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
        query = 'max by (alertname) (max_over_time(ALERTS{alertstate="firing"}[1d]))'
        inputs = [{"series": f"stackgen_rollout_{key}", "values": x} for key, x in series.items()]
        check = {"expr": query, "eval_time": "90m", "exp_samples": firing}
        tests.append({"name": name, "interval": "1m", "input_series": inputs, "promql_expr_test": [check]})
    (tmp_path / "rules.yaml").write_text(json.dumps(rules))
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": tests}))
    assert "SUCCESS" in process.run(promtool, "test", "rules", "test.yaml", cwd=tmp_path).stdout
