"""Releases crossing waves, judged by real Flux."""

import json
import subprocess

import pytest

from tests.bed import git, samples, waiting
from tests.bed.fleet import STACKGEN
from tests.bed.site import Site

pytestmark = pytest.mark.e2e


def test_a_good_release_crosses_and_a_bad_one_stops_at_the_canary(site, fleet, flux):
    # Two clusters of the fleet on one API server, each with a Flux namespace of its own.
    second = Site(flux, fleet, f"{site.namespace}-b")
    site.name, second.flux_namespace = "canary", f"{site.flux_namespace}-b"
    context = flux.kubectl("config", "current-context").stdout.strip()
    fleet.clusters = {
        each.name: {
            "labels": {"wave": each.name},
            "context": context,
            "flux": {"namespace": each.flux_namespace},
            "vars": {"namespace": each.namespace},
            "stacks": {"platform": {"channel": "stable"}},
        }
        for each in (site, second)
    }
    waves = [{"name": name, "selector": f"wave={name}"} for name in fleet.clusters]
    fleet.settings["rollout"] = {"onFailure": "rollback", "waves": waves}
    fleet.write(samples.chart(), under="chart")

    def promote(version, values):
        fleet.addons["app"] = {
            "namespace": "${{ vars.namespace }}",
            "chart": {"path": "chart"},
            "values": values,
        }
        fleet.ship(check=False)
        fleet.stackgen("release", "platform", version)
        fleet.stackgen("promote", "platform", version, "--channel", "stable", "--push")

    def roll_out():
        command = [
            STACKGEN,
            "rollout",
            "run",
            "--push",
            "--interval=2s",
            "--timeout=5m",
            f"--kubeconfig={flux.kubeconfig}",
        ]
        with subprocess.Popen(command, cwd=fleet.checkout.folder, env=git.environment()) as process:
            while True:
                for each in (site, second):
                    each.fetch()
                try:
                    return process.wait(timeout=8)
                except subprocess.TimeoutExpired:
                    continue

    def events():
        history = json.loads(fleet.stackgen("rollout", "history", "-o", "json").stdout)["events"]
        return [f"{event['cluster'] or ''} {event['event']}".strip() for event in history]

    try:
        promote("1.0.0", {"value": "one"})
        site.deploy()
        second.deploy()

        promote("2.0.0", {"value": "two"})
        assert roll_out() == 0
        assert events()[-5:] == ["canary moved", "canary passed", "prod moved", "prod passed", "finished"]
        assert site.data("app")["value"] == second.data("app")["value"] == "two"

        promote("3.0.0", {"not a ConfigMap key": "bad"})
        assert roll_out() == 1
        assert events()[-5:] == ["canary moved", "canary failed", "halted", "rolled-back", "canary returned"]
        site.pull()
        waiting.until(lambda: site.is_ready("app"), "the canary to recover")
        assert site.data("app")["value"] == "two"
        assert [revision["value"] for revision in second.revisions("app")] == ["one", "two"]
    finally:
        second.close()
