import importlib

import pytest

from stackgen.cli import shipping
from stackgen.model import report
from tests.faults.world import World


@pytest.fixture
def world(project, tmp_path, monkeypatch):
    for name in ("git", "stackgen.features.pins.lock"):  # once, and not again in each child
        importlib.import_module(name)
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "world/cache"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))
    moment = report.now()
    monkeypatch.setattr(shipping, "now", lambda: moment)
    return World.create(tmp_path / "world/fleet", moment)
