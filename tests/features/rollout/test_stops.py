"""A cluster that lags is walked through the releases that `maxMinorStep` asks for."""

import pytest

from tests.project import CHART


def release(fleet, version, chart, more=""):
    settings = f"maxMinorStep: 1\nvalues: {{release: '{version}'}}"
    fleet.app(settings, top=more, content=CHART.replace("1.0.0", chart))
    fleet.run("release", "base", version)


@pytest.fixture
def lagging(fleet):
    for version, chart in (("2.0.0", "1.1.0"), ("2.1.0", "1.1.5"), ("3.0.0", "1.2.0"), ("4.0.0", "1.3.0")):
        release(fleet, version, chart)
    fleet.commit()
    fleet.run("promote", "base", "4.0.0", "--channel", "stable")
    return fleet


def test_each_stop_needs_its_verdict(lagging):
    [note] = lagging.json("plan", "--require-consent")["afterRollouts"]["warnings"]
    assert note["message"] == "base stops at 2.1.0, 3.0.0 on the way, for maxMinorStep"
    assert lagging.step() == ["canary moved"] and lagging.on("2.1.0") == ["canary"]
    assert lagging.step(canary="progressing") == []
    for version in ("3.0.0", "4.0.0"):
        assert lagging.step() == ["canary passed", "canary moved"]
        assert lagging.on(version) == ["canary"] and len(lagging.on("1.0.0")) == 3
    lagging.finish()
    assert len(lagging.on("4.0.0")) == 4


def test_a_failure_at_a_stop_undoes_the_last_move(lagging):
    lagging.waves(top="onFailure: rollback")
    lagging.step()
    lagging.step()
    assert "canary returned" in lagging.step(canary="failed", code=None)
    assert lagging.on("2.1.0") == ["canary"] and lagging.status()["held"] == ["4.0.0"]


def test_without_releases_between_the_jump_is_refused(fleet):
    release(fleet, "2.0.0", "1.3.0")
    fleet.commit()
    fleet.run("promote", "base", "2.0.0", "--channel", "stable")
    assert "maxMinorStep" in fleet.run("plan", "--require-consent", code=3).stdout
    fleet.step(code=3)


def test_the_plan_sees_a_loss_that_only_a_stop_makes(fleet):
    release(fleet, "2.0.0", "1.1.0", f"#\n  passing:\n    {CHART}")
    release(fleet, "3.0.0", "1.2.0")
    fleet.commit()
    fleet.run("promote", "base", "3.0.0", "--channel", "stable")
    assert "uninstalls passing" in fleet.run("plan", "--require-consent", code=3).stdout
    fleet.waves(top="\nallowRemoval: [{target: '*/passing', release: base/3.0.0, reason: Done}]")
    fleet.run("plan", "--require-consent")
    fleet.finish()
