"""The agent as a process: its routes, its log, its end, and an API server that goes away."""

import json
import signal
import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families

from stackgen.cli import main
from stackgen.cli.agent import command
from stackgen.features.verify.agent.server import answer
from stackgen.features.verify.agent.state import Latest, log
from stackgen.model.report import ClusterReport, Report, now
from tests.bed import process, waiting
from tests.bed.agent import Agent
from tests.bed.fleet import STACKGEN
from tests.bed.process import LOOPBACK
from tests.bed.stage import said, write_kubeconfig

KS = "Kustomization"


def metrics(agent):
    families = text_string_to_metric_families(agent.client.get("/metrics").text)
    return {
        (sample.name, *(sample.labels[key] for key in sorted(sample.labels))): sample.value
        for family in families
        for sample in family.samples
    }


def test_routes_metrics_and_log(stage, verdict, tmp_path):
    with Agent(tmp_path / "agent") as agent:
        assert agent.reaches("ready") == verdict()
        codes = {path: agent.client.get(path).status_code for path in ("/", "/healthz", "/readyz", "/other")}
        assert codes == {"/": 200, "/healthz": 200, "/readyz": 200, "/other": 404}
        assert metrics(agent)["stackgen_addon_state", "web", "dev", "ready"] == 1

        stage.status(KS, "web", said("Ready", False, "BuildFailed", 'no "https://x/?token=abc"\nat all'))
        agent.reaches("failed")
        found = metrics(agent)
        assert [found["stackgen_addon_state", "web", "dev", state] for state in ("ready", "failed")] == [0, 1]
        assert agent.client.get("/readyz").status_code == 200

        agent.process.send_signal(signal.SIGTERM)
        assert agent.process.wait(60) == 0
        changes = [e for e in agent.events("state") if e["previous"]]
        assert [(e["cluster"], e["addon"], e["previous"], e["state"]) for e in changes] == [
            ("dev", None, "ready", "failed"),
            ("dev", "web", "ready", "failed"),
        ]
        assert changes[1]["message"].endswith('no "https://x/?token=***"\nat all')
        assert agent.events("stopped") and not agent.errors.read_text()


def test_a_log_line_stays_json_when_it_is_redacted(capsys):
    log("push-failed", message='at "https://x/?token=abc" twice')
    assert json.loads(capsys.readouterr().out)["message"] == 'at "https://x/?token=***" twice'


def test_it_listens_on_loopback_unless_told_otherwise():
    parsed = command.make_context("agent", [], **main.context_settings)  # click keeps the first help option
    assert parsed.params["listen"] == (LOOPBACK, 8080)


def test_an_api_server_restart(stage, apiserver, tmp_path):
    with Agent(tmp_path / "agent", "--request-timeout=5s") as agent:
        agent.reaches("ready")
        apiserver.stop()
        try:
            cluster = agent.reaches("unreachable")
            assert (cluster["name"], [a["state"] for a in cluster["addons"]]) == ("dev", ["unreachable"] * 4)
            assert metrics(agent)["stackgen_cluster_state", "dev", "ready"] == 0
            assert agent.client.get("/healthz").status_code == 200
        finally:
            apiserver.start()
        assert len(agent.reaches("ready")["addons"]) == 4


def test_what_the_root_applied_is_expected(stage, tmp_path):
    with Agent(tmp_path / "agent") as agent:
        agent.reaches("ready")
        stage.delete(KS, "web")
        assert agent.reaches("missing")["message"].startswith("web: ")
        stage.delete(KS, "stackgen")
        waiting.until(
            lambda: ("stackgen_cluster_problem", "dev", "RootNotFound", "missing") in metrics(agent),
            "no root",
        )


def test_beside_a_checkout_it_follows_the_output(project, stage):
    with Agent(project.root) as agent:
        agent.reaches("ready")
        project.edit("stacks/base/stack.yaml", "1.0.0", "1.1.0")
        project.run("render")
        assert agent.reaches("progressing")["reason"] == "Outdated"
        project.write("inventory/dev.yaml", "kind: [")
        assert agent.reaches("unreachable")["reason"] == "CheckFailed"
        project.cluster()
        stage.deploy()
        agent.reaches("ready")


def test_sigterm_while_the_cluster_hangs(kubeconfig, tmp_path):
    with socket.create_server((LOOPBACK, 0)) as silent:
        write_kubeconfig(
            kubeconfig, {"dev": ({"server": f"https://{LOOPBACK}:{silent.getsockname()[1]}"}, {})}
        )
        with Agent(tmp_path / "agent", "--request-timeout=1h") as agent:
            codes = [agent.client.get(path).status_code for path in ("/healthz", "/readyz", "/status")]
            assert codes == [200, 503, 503]
            agent.process.send_signal(signal.SIGTERM)
            assert agent.process.wait(60) == 0


def test_a_report_is_not_served_once_the_checks_have_stopped():
    latest = Latest(lifetime=0)
    latest.update(Report(time=now(), clusters=[ClusterReport(name="dev", state="ready")]))
    assert json.loads(answer("/status", latest)[2])["clusters"][0]["state"] == "unreachable"
    assert answer("/healthz", latest)[0] == 503


def test_a_port_that_is_taken(project, kubeconfig):
    with socket.create_server((LOOPBACK, 0)) as taken:
        done = process.run(
            STACKGEN, "agent", f"--listen=:{taken.getsockname()[1]}", cwd=project.root, check=False
        )
    assert done.returncode == 4 and "--listen" in done.stderr


@pytest.mark.parametrize("option", ["--listen=nope", "--root=nope", "--cluster=dev"])
def test_bad_usage(project, kubeconfig, option):
    assert option.split("=")[0] in project.run("agent", "--no-checkout", option, code=2).stderr
