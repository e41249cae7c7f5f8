"""`paused` leaves an addon to people, without holding up the others."""

import pytest

from tests.bed import files, gates, git, samples, waiting
from tests.bed.fleet import Fleet
from tests.bed.site import Site

pytestmark = pytest.mark.e2e


def test_hand_edits_stay_dependants_go_on_and_resuming_restores_git(
    site: Site, fleet: Fleet, upstream: git.Checkout
) -> None:
    paused = ("chart", "plain", "fetched")
    fleet.write(samples.chart(), under="chart")

    def deploy(value: str, pause: bool) -> None:
        files.write(upstream.folder, {"deploy/fetched.yaml": samples.config_map("fetched", value=value)})
        commit = upstream.commit() if upstream.git("status", "--porcelain") else upstream.head()
        upstream.push()
        fleet.write({f"{name}.yaml": samples.config_map(name, value=value) for name in ("plain", "top")})
        common = {"namespace": site.namespace, "paused": pause}
        fleet.addons = {
            "chart": {**common, "chart": {"path": "chart"}, "values": {"value": value}},
            "plain": {**common, "manifests": ["plain.yaml"]},
            "fetched": {**common, "source": {"url": upstream.url, "path": "deploy", "commit": commit}},
            "top": {"namespace": site.namespace, "manifests": ["top.yaml"], "dependsOn": list(paused)},
        }
        site.deploy()

    def values() -> dict[str, str]:
        return {name: site.data(name)["value"] for name in paused}

    deploy("one", pause=False)
    deploy("one", pause=True)
    for name in paused:
        site.cluster.patch("ConfigMap", name, site.namespace, {"data": {"value": "by hand"}})

    deploy("two", pause=True)
    assert site.data("top") == {"value": "two"}
    waiting.never(lambda: values() != dict.fromkeys(paused, "by hand"), "a hand edit is undone")

    deploy("two", pause=False)
    assert values() == dict.fromkeys(paused, "two")


def test_resuming_undoes_hand_edits_though_git_has_not_changed(site: Site, fleet: Fleet) -> None:
    fleet.settings["defaults"] = {"helmRelease": {"spec": {"driftDetection": {"mode": "enabled"}}}}
    fleet.write(samples.chart(), under="chart")
    fleet.write({"extra.yaml": samples.config_map("extra", value="git")})
    app = fleet.addons["app"] = {
        "namespace": site.namespace,
        "chart": {"path": "chart"},
        "values": {"value": "git"},
        "manifests": ["extra.yaml"],
    }
    site.deploy()
    app["paused"] = True
    site.deploy()
    for name in ("app", "extra"):
        site.cluster.patch("ConfigMap", name, site.namespace, {"data": {"value": "by hand"}})

    fleet.push_unrelated_commit()
    site.pull()
    site.settle()
    assert [site.data(name)["value"] for name in ("app", "extra")] == ["by hand", "by hand"]

    app["paused"] = False
    site.deploy()
    assert [site.data(name)["value"] for name in ("app", "extra")] == ["git", "git"]


def test_pausing_a_broken_addon_releases_its_dependants(site: Site, fleet: Fleet) -> None:
    # Flux sees the pause only when the running health check ends, and 30s is the least it allows.
    fleet.settings["defaults"] = {"kustomization": {"spec": {"timeout": "30s"}}}
    fleet.write(
        {"gate.yaml": gates.manifest("base", "one"), "top.yaml": samples.config_map("top", value="one")}
    )
    fleet.addons = {
        "base": {"namespace": site.namespace, "manifests": ["gate.yaml"]},
        "top": {"namespace": site.namespace, "manifests": ["top.yaml"], "dependsOn": ["base"]},
    }
    site.push()
    waiting.until(lambda: gates.is_closed(site.cluster, "base", site.namespace), "base to be applied")
    waiting.never(lambda: site.data("top"), "an install on top of a broken addon")

    fleet.addons["base"]["paused"] = True
    site.deploy()

    assert site.data("top") == {"value": "one"}
    assert gates.is_closed(site.cluster, "base", site.namespace)
