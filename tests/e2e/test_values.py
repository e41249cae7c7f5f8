"""Values reach Helm, wherever they are kept."""

import pytest

from tests.bed import files, samples
from tests.bed.fleet import Fleet
from tests.bed.site import Site

pytestmark = pytest.mark.e2e


def plain(values: str) -> files.Tree:
    return {"settings.yaml": samples.config_map("settings", **{"values.yaml": values})}


def generated(values: str) -> files.Tree:
    generator = {"name": "settings", "files": ["values.yaml"]}
    return {"kustomization.yaml": {"configMapGenerator": [generator]}, "values.yaml": values}


@pytest.mark.parametrize("config_map", [plain, generated])
def test_an_addon_waits_for_values_from_its_own_config_map(config_map, site: Site, fleet: Fleet) -> None:
    fleet.write(samples.chart(), under="chart")
    fleet.write(config_map("value: old\n"), under="settings")
    fleet.addons["app"] = {
        "namespace": site.namespace,
        "chart": {"path": "chart"},
        "manifests": ["settings"],
        "valuesFrom": [{"kind": "ConfigMap", "name": "settings"}],
    }
    site.deploy()
    assert site.data("app") == {"edition": "1", "value": "old"}

    fleet.write(config_map("value: new\n"), under="settings")
    site.check_waits_for("app", "HelmRelease", "app", site.namespace)
    site.settle()
    assert site.data("app") == {"edition": "1", "value": "new"}

    fleet.write(samples.chart(2), under="chart")
    fleet.write(config_map("value: newer\n"), under="settings")
    site.deploy()
    assert site.revisions("app") == [
        {"edition": "1", "value": "old"},
        {"edition": "1", "value": "new"},
        {"edition": "2", "value": "newer"},
    ]


def test_null_removes_a_default_of_the_chart(site: Site, fleet: Fleet) -> None:
    fleet.write(samples.chart(defaults={"first": "default", "second": "default"}), under="chart")
    fleet.addons["app"] = {"namespace": site.namespace, "chart": {"path": "chart"}, "values": {"first": None}}
    site.deploy()
    assert site.data("app") == {"edition": "1", "second": "default"}

    fleet.addons["app"]["values"] = {"second": None}
    site.deploy()
    assert site.data("app") == {"edition": "1", "first": "default"}
