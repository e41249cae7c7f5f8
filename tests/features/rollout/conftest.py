import pytest

from stackgen.cli import shipping
from stackgen.model import report
from tests.features.rollout.hooks import Recorder
from tests.features.rollout.subscribed import CLUSTERS, Fleet


@pytest.fixture
def fleet(project, monkeypatch):
    fleet = Fleet(project.root)
    fleet.time = report.now()
    monkeypatch.setattr(shipping, "now", lambda: fleet.time)
    (fleet.root / "inventory/dev.yaml").unlink()
    fleet.edit("inventory/all.yaml", "[base]", "{base: {channel: stable}}")
    fleet.waves()
    for name, ring in CLUSTERS.items():
        fleet.cluster(f"labels: {{ring: {ring}}}\nkubernetes: 1.33", name=name)
    fleet.ship("1.0.0")
    fleet.run("render")
    return fleet


@pytest.fixture
def web():
    with Recorder() as server:
        yield server
