import pytest

from stackgen.cli import shipping
from tests.features.rollout.fleet.staged import Staged


@pytest.fixture
def fleet(tmp_path, monkeypatch):
    fleet = Staged.begin(tmp_path / "staged")
    monkeypatch.setattr(shipping, "now", lambda: fleet.time)
    return fleet
