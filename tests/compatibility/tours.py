"""Real cases of each command. The recorder runs them on a release, and the tests on today's program.

A tour takes a Visit to a checkout of the stored fleet. Those that reach a server start their own, since the
ones that the stored fleet names are gone. To pin more, add a case to a tour. Don't change a case, since the
recordings of earlier releases go by it.
"""

import json
import os
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from unittest.mock import patch

from prometheus_client.parser import text_string_to_metric_families

from tests.bed import files, samples, waiting
from tests.bed.helm import HelmRepository
from tests.bed.stage import Stage, access, said, write_kubeconfig
from tests.bed.webserver import WebServer
from tests.compatibility import inputs, surface
from tests.compatibility.stored import SOAKING, write_report


class Visit:
    """Collects the exit code and the JSON fields of each case in `table`."""

    def __init__(self, fleet, release):
        self.fleet = fleet
        self.release = release
        self.scratch = fleet.root.parent
        self.table = {}

    def exits(self, case, *arguments):
        result = self.fleet.run(*arguments, code=None)
        self.table[f"{case}:"] = [f"exit {result.exit_code}"]
        return result

    def asks(self, case, *arguments):
        result = self.exits(case, *arguments, "-o", "json")
        assert result.stdout, f"{case}: {result.stderr}"
        self.table |= surface.fields(case, json.loads(result.stdout))

    def start_fleet(self, content):
        """Move on to a new fleet, whose one addon has this content."""
        self.fleet.root = self.scratch / "small"
        self.fleet.config()
        self.fleet.cluster("stacks: [base]")
        self.fleet.app(content=content)


def keys(visit):
    for name in ("fleet", "stack", "cluster", "group"):
        visit.table |= surface.keys(name, json.loads(visit.fleet.run("schema", name).stdout))
    visit.exits("inventory", "schema", "inventory")  # only a choice between the last two


def reading(visit):
    visit.fleet.run("render")
    visit.exits("fresh", "render", "--check")
    visit.asks("explain-cluster", "explain", "dev")
    visit.asks("explain-addon", "explain", "shop-1", "web")
    visit.asks("explain-value", "explain", "blue-1", "web", "values.replicas")
    visit.asks("values", "values", "dev", "network")
    for what in ("clusters", "stacks", "addons", "versions"):
        visit.asks(f"list-{what}", "list", what)
    visit.asks("graph", "graph", "dev")
    visit.asks("gc", "gc", "--dry-run")
    visit.asks("report", "report", "--reports", visit.release / "reports/failed.json", "--max-age=876000h")
    visit.exits("usage", "render", "--no-such-flag")
    visit.exits("no-such-cluster", "render", "--cluster", "nowhere")
    visit.exits("no-origin", "render", "--push")


def changing(visit):
    fleet = visit.fleet
    fleet.run("render", "--commit")
    fleet.edit("stacks/extras/network.yaml", "1400", "1500")
    fleet.edit("inventory/clusters.yaml", "  audit: {version: 1.0.0}\n", "")
    visit.exits("stale", "render", "--check")
    visit.exits("changes", "plan", "--exit-code")
    visit.exits("no-consent", "plan", "--require-consent")
    visit.exits("refused", "render")
    fleet.edit("stackgen.yaml", "allowRemoval:\n", "allowRemoval:\n  - {target: dev/audit, reason: Done}\n")
    visit.asks("plan", "plan", "--require-consent")
    visit.asks("render", "render", "--commit")
    visit.asks("valid", "validate")
    fleet.edit("inventory/tenants/blue/cluster.yaml", "replicas", "host")
    visit.asks("against-policy", "validate")


def shipping(visit):
    fleet, model = visit.fleet, (visit.release / "reports/ready.json").read_text()
    fleet.run("render", "--commit")
    stable = ("platform", "--channel", "stable", "--commit")
    visit.asks("status", "rollout", "status")
    visit.asks("history", "rollout", "history")
    visit.asks("pause", "rollout", "pause", *stable)
    visit.asks("resume", "rollout", "resume", *stable)
    visit.asks("rollback", "rollout", "rollback", *stable)
    visit.exits("held", "promote", "platform", "1.2.0", "--channel", "fast")
    visit.asks("release", "release", "platform", "1.3.0")
    visit.asks("promote", "promote", "platform", "1.3.0", *stable[1:])
    visit.asks("approve", "rollout", "approve", *stable)
    visit.asks("step", "rollout", "step", *stable, "--reports", write_report(fleet, model))
    visit.asks("run", "rollout", "run", *stable, "--reports", write_report(fleet, model, failed=["dev"]))


def pinning(visit):
    (folder := visit.scratch / "charts").mkdir()
    with HelmRepository(folder) as charts:
        charts.publish(inputs.chart("1.0.0"))
        visit.start_fleet(f"chart: {{url: '{charts.url}', name: app, version: ^1.0}}")
        visit.exits("unlocked", "lock", "--check")
        visit.asks("lock", "lock")
        visit.asks("images", "images")
        charts.publish(inputs.chart("2.0.0"))
        visit.asks("outdated", "outdated", "--exit-code")
        visit.asks("update", "update", "--latest")
        visit.fleet.app(content=f"manifests: ['{charts.url}/absent.yaml']")
        visit.exits("failed-download", "lock")


def importing(visit):
    visit.start_fleet("chart: {url: 'oci://example.com/app', version: 1.0.0}")
    kubeconfig = write_kubeconfig(visit.scratch / "kubeconfig", {"shop": ({"server": "https://a.test"}, {})})
    visit.asks("clusters", "import", "clusters", "--from=kubeconfig", "--kubeconfig", kubeconfig, "--dry-run")

    config = {"clusterStackName": "basic", "kubernetesVersion": "v1.34.2", "provider": {"type": "lab"}}
    cluster_class = {"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "ClusterClass", "spec": {}}
    origin = {
        "csctl.yaml": {"config": config},
        "versions.yaml": "[]\n",
        "cluster-class/Chart.yaml": {"apiVersion": "v2", "name": "class", "version": "v1"},
        "cluster-class/templates/class.yaml": {**cluster_class, "metadata": {"name": "basic"}},
        **{f"cluster-addon/{path}": content for path, content in samples.chart().items()},
    }
    files.write(visit.scratch / "origin", origin)
    visit.asks("cluster-stack", "import", "cluster-stack", visit.scratch / "origin")

    def flux(group, kind, name, **spec):
        head = {"apiVersion": f"{group}.toolkit.fluxcd.io/v1", "kind": kind}
        return {**head, "metadata": {"name": name, "namespace": "flux-system"}, "spec": spec}

    pulls = {"interval": "10m", "prune": True, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}}
    old = {
        "clusters/prod/sync.yaml": [
            flux("source", "GitRepository", "flux-system", url="https://example.com/old.git", interval="1m"),
            flux("kustomize", "Kustomization", "flux-system", path="./clusters/prod", **pulls),
            flux("kustomize", "Kustomization", "apps", path="./apps", **pulls),
            flux("kustomize", "Kustomization", "absent", path="./absent", **pulls),
        ],
        "apps/all.yaml": [samples.namespace("apps"), samples.config_map("one", "apps", a="b")],
    }
    files.write(visit.scratch / "old", old)
    visit.fleet.root = visit.scratch / "adopted"
    visit.fleet.root.mkdir()
    adopt = ("import", "flux", visit.scratch / "old", "--cluster-path=clusters/prod")
    visit.asks("flux", *adopt)
    files.write(visit.scratch / "old", {"apps/all.yaml": samples.config_map("one", "apps", a="c")})
    visit.asks("flux-check", *adopt, "--check")


class _GitLab(BaseHTTPRequestHandler):
    """Stands in for a project whose merge requests have no comments."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"[]" if "/notes?" in self.path else b'{"id": 1}')

    do_POST = do_GET

    def log_message(self, *_):
        pass


def commenting(visit):
    (plan := visit.scratch / "plan.md").write_text("A plan.\n")
    job = {"GITLAB_CI": "true", "CI_PROJECT_ID": "1", "STACKGEN_COMMENT_TOKEN": "token"}
    with WebServer(_GitLab) as api, patch.dict(os.environ, job, CI_API_V4_URL=api.url):
        visit.asks("comment", "comment", plan, "--pull-request=7")


def watching(visit, apiserver, start_agent):
    """Run the agent and `verify` on a cluster that is ready and then fails, and return both Reports."""
    kubeconfig = write_kubeconfig(visit.scratch / "kubeconfig", {SOAKING: access(apiserver)})
    verify = ("verify", "--cluster", SOAKING, "--kubeconfig", kubeconfig)
    with closing(Stage(apiserver, visit.fleet.root / "rendered" / SOAKING)) as stage:
        stage.deploy()
        with start_agent(visit.scratch / "agent", "--no-checkout", "--kubeconfig", kubeconfig) as agent:
            agent.reaches("ready")
            reports = {"ready": agent.client.get("/status").text}
            visit.asks("verify-ready", *verify)
            stage.status("Kustomization", "web", said("Ready", False, "BuildFailed", "it broke"))
            stage.status("Kustomization", "settings", said("Ready", False, "DependencyNotReady"))
            stage.patch("Kustomization", "stackgen", spec={"suspend": True})
            waiting.until(lambda: agent.reaches("failed")["problems"], "the agent to see the root")
            reports["failed"] = agent.client.get("/status").text
            visit.asks("verify-failed", *verify)

            for route in ("/", "/status", "/metrics", "/readyz", "/healthz"):
                answer = agent.client.get(route)
                media = answer.headers["Content-Type"].partition(";")[0]
                visit.table[f"GET {route}"] = [f"status {answer.status_code}", media]
            for family in text_string_to_metric_families(agent.client.get("/metrics").text):
                for sample in family.samples:
                    visit.table[f"metric {sample.name}"] = [family.type, *sorted(sample.labels)]
            visit.table |= surface.fields("status", *map(json.loads, reports.values()))
            for event in ("started", "state"):
                visit.table |= surface.fields(f"log-{event}", *agent.events(event))
    return reports


OFFLINE = (keys, reading, changing, shipping, commenting)
WITH_PROGRAMS = (pinning, importing)  # these need helm and kustomize on PATH
