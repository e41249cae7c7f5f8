"""`stacks/agent`, as rendered and built."""

import json
import re

import pytest
import yaml

from stackgen.adapters.kube import connection
from stackgen.adapters.kube.snapshot import PATHS
from stackgen.features.verify.agent.probe import OwnCluster
from stackgen.model.live import kustomization_key
from stackgen.model.report import STATES
from tests.bed import git, process, samples, waiting
from tests.bed.agent import Agent
from tests.bed.stage import access, said, write_kubeconfig
from tests.project import REPO

MONITORING = REPO / "stacks/agent/monitoring"
RULES = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["spec"]
DASHBOARD = json.loads((MONITORING / "stackgen.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]


@pytest.fixture
def build(copy_of, kustomize):
    """Gives the objects of an addon on the catalogue's cluster `dev`, by kind."""

    def run(addon="stackgen-agent", **variables):
        project = copy_of("catalogue")
        project.group("test", f"priority: 99\nvars: {json.dumps(variables)}")
        project.run("render", "--cluster=dev")
        built = process.run(kustomize, "build", project.root / "rendered/dev/addons" / addon).stdout
        namespaces = [o for o in project.documents("root/addons.yaml") if o["metadata"]["name"] == "stackgen"]
        return {each["kind"]: each for each in (*namespaces, *yaml.safe_load_all(built))}

    return run


def test_the_agent_works_under_exactly_its_shipped_rbac(build, stage, apiserver, kubeconfig, tmp_path):
    objects = build()
    rules = objects["ClusterRole"]["rules"]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"get", "list", "watch"}
    flux = {f"{p.split('/')[2]}/{p.split('/')[4]}" for p in PATHS.values()}
    others = {"apps/daemonsets", "apps/deployments", "apps/statefulsets", "/pods", "/events"}
    others.add("cluster.x-k8s.io/clusters")
    assert flux | others == {
        f"{rule['apiGroups'][0]}/{resource}"
        for rule in rules
        for resource in rule["resources"]
        if rule.get("resourceNames") != ["stackgen-link"]
    }
    apiserver.apply(*objects.values())
    token = apiserver.kubectl("create", "token", "stackgen-agent", "--namespace=stackgen").stdout.strip()
    assert (
        apiserver.client.get("/api/v1/secrets", headers={"Authorization": f"Bearer {token}"}).status_code
        == 403
    )

    write_kubeconfig(kubeconfig, {"own": access(apiserver, token)})
    _, *options = objects["Deployment"]["spec"]["template"]["spec"]["containers"][0]["args"]
    with Agent(tmp_path / "agent", *(option for option in options if "--listen" not in option)) as agent:
        cluster = agent.reaches("ready")
        assert (cluster["name"], cluster["workloadsUnchecked"]) == ("dev", None)
        stage.status("HelmRelease", "web", said("Ready", False, "UpgradeFailed"))
        assert agent.reaches("failed")["reason"] == "UpgradeFailed"
        stage.patch("Kustomization", "stackgen", spec={"suspend": True})
        waiting.until(lambda: agent.reaches("failed")["reason"] == "Suspended", "the root's problem")
        dead = samples.workload("Deployment", "dead", namespace="web")
        dead["metadata"]["labels"] = {f"helm.toolkit.fluxcd.io/{key}": "web" for key in ("name", "namespace")}
        stage.put(dead)
        waiting.until(lambda: "stackgen_workload_down{" in agent.client.get("/metrics").text, "the workload")
        served = set(re.findall(r"^stackgen_\w+", agent.client.get("/metrics").text, re.M))
    assert set(re.findall(r"stackgen_\w+", json.dumps([RULES, DASHBOARD]))) <= served


def test_in_a_pod_it_uses_the_service_account(stage, apiserver, tmp_path, monkeypatch):
    (tmp_path / "token").write_text("expired")
    (tmp_path / "ca.crt").write_bytes(apiserver.ca_file.read_bytes())
    monkeypatch.setattr(connection, "_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", process.LOOPBACK)
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(apiserver.port))
    probe = OwnCluster(None, kustomization_key("flux-system/stackgen"), [], None, 60)
    assert probe().clusters[0].reason == "Unauthorized"
    (tmp_path / "token").write_text(apiserver.token)
    assert probe().good


def test_the_pod_is_restricted_and_git_finds_its_password(build, apiserver, tmp_path):
    objects = build(agentPushUrl="https://git.example.com/reports.git", agentPushSecret="reports")
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert objects["Namespace"]["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] == "restricted"
    apiserver.apply(objects["Namespace"])
    body = {"metadata": {"name": "agent"}, "spec": pod}
    admitted = apiserver.client.post(
        "/api/v1/namespaces/stackgen/pods?dryRun=All&fieldValidation=Strict", json=body
    )
    assert admitted.is_success, admitted.text
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert "--push-url=https://git.example.com/reports.git" in container["args"]

    (tmp_path / "username").write_text("bot\n")
    (tmp_path / "password").write_text("a b%s\\n")
    mount = container["volumeMounts"][1]["mountPath"]
    env = git.environment() | {e["name"]: e["value"].replace(mount, str(tmp_path)) for e in container["env"]}
    filled = process.run(
        "git", "credential", "fill", env=env, input="url=https://git.example.com\n", cwd=tmp_path
    )
    assert "username=bot\npassword=a b%s\\n\n" in filled.stdout


def test_the_dashboard_is_shipped_for_grafana_to_find(build):
    config = build("stackgen-monitoring")["ConfigMap"]
    assert config["metadata"]["labels"] == {"grafana_dashboard": "1"}
    assert json.loads(config["data"]["stackgen.json"]) == DASHBOARD


def test_rules_and_panels_are_valid_promql(promtool, tmp_path):
    panels = [{"record": f"panel:{n}", "expr": query} for n, query in enumerate(QUERIES)]
    (tmp_path / "rules.yaml").write_text(
        json.dumps({"groups": [*RULES["groups"], {"name": "p", "rules": panels}]})
    )
    assert "SUCCESS" in process.run(promtool, "check", "rules", tmp_path / "rules.yaml").stdout


def minutes(*spans):
    return [state for state, length in spans for _ in range(length)]


BUSY = minutes(("progressing", 9), ("ready", 1)) * 9  # most scrapes land in the run that a commit caused
FAILING = minutes(("failed", 1), ("progressing", 4)) * 6
STORIES = {
    "unrelated commits": (BUSY, ["RootBehind", None] * 45, None),
    "a slow first install": (minutes(("missing", 2), ("progressing", 20), ("ready", 9)), [], None),
    "a failure that passes": (minutes(("ready", 2), ("failed", 5)) + BUSY[9:], [], None),
    "paused": (minutes(("paused", 90)), [], None),
    "a failure among commits": (FAILING, [], "StackgenAddonFailed"),
    "never ready": (minutes(("ready", 1), ("progressing", 60)), [], "StackgenAddonStuck"),
    "a dead source": (minutes(("ready", 20)), ["GitOperationFailed"] * 20, "StackgenClusterProblem"),
    "a root that lags": (minutes(("ready", 40)), ["RootBehind"] * 40, "StackgenSyncStuck"),
    "an outage": (minutes(("unreachable", 60)), [], "StackgenClusterUnreachable"),
    "no agent": ([None] * 30, [], "StackgenAgentAbsent"),
    "a drain that ends": (minutes(("ready", 2), ("progressing", 8), ("ready", 80)), [], None),
    "a drain that does not": (minutes(("ready", 2), ("progressing", 15)), [], "StackgenWorkloadDown"),
    "crashes now and then": (minutes(("ready", 90)), [], "StackgenAddonUnstable"),
    "old rights": (minutes(("ready", 40)), [], "StackgenWorkloadsUnchecked"),
    "a refused push": (minutes(("ready", 30)), [], "StackgenPushFailing"),
}


@pytest.mark.parametrize("story", STORIES)
def test_alerts(promtool, tmp_path, story):
    """One scrape a minute. The alert is firing at the end, and no other has fired at any time."""
    states, problems, alert = STORIES[story]
    series = {"stackgen_push_failures_total": f"0+{int(alert == 'StackgenPushFailing')}x{len(states)}"}
    for state in STATES:
        values = " ".join(str(int(each == state)) if each else "_" for each in states)
        series[f'stackgen_addon_state{{cluster="a",addon="b",state="{state}"}}'] = values
        series[f'stackgen_cluster_state{{cluster="a",state="{state}"}}'] = values
    for reason in set(problems) - {None}:
        labels = (
            f'cluster="a",reason="{reason}",state="{"progressing" if reason == "RootBehind" else "failed"}"'
        )
        series[f"stackgen_cluster_problem{{{labels}}}"] = " ".join("1" if p else "stale" for p in problems)
    down = [story.startswith("a drain") and state == "progressing" for state in states]
    crashes = [n // 10 * (alert == "StackgenAddonUnstable") + sum(down[:n]) for n in range(len(states))]
    unread = int(alert == "StackgenWorkloadsUnchecked")
    series |= {
        'stackgen_workload_down{cluster="a",addon="b"}': " ".join("1" if x else "stale" for x in down),
        'stackgen_addon_disrupted_timestamp_seconds{cluster="a",addon="b"}': " ".join(map(str, crashes)),
        'stackgen_cluster_workloads_unchecked{cluster="a",spoke="false"}': f"{unread}+0x{len(states)}",
        'stackgen_cluster_workloads_unchecked{cluster="s",spoke="true"}': f"1+0x{len(states)}",
    }
    firing = 'ALERTS{alertstate="firing"}'
    expected = [{"labels": f'{{alertname="{alert}"}}', "value": 1}] if alert else []
    checks = [
        {"expr": f"max by (alertname) ({query})", "eval_time": f"{len(states) - 1}m", "exp_samples": expected}
        for query in (firing, f"max_over_time({firing}[1d])")
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "rules.yaml").write_text(json.dumps(RULES))
    (tmp_path / "test.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": [test]}))
    assert "SUCCESS" in process.run(promtool, "test", "rules", "test.yaml", cwd=tmp_path).stdout
