"""`allowRemoval` for a release, which waits for each cluster's wave."""

from tests.project import CHART

EXTRA = f"  extra: {{namespace: extra, {CHART}}}"


def consent(fleet, **entry):
    fleet.waves()
    with (fleet.root / "stackgen.yaml").open("a") as file:
        file.write(f"allowRemoval: [{ {'target': '*/extra', 'reason': 'Dropped'} | entry }]\n")


def finish(fleet):
    while fleet.status()["phase"] == "running":
        fleet.wait(1)
        fleet.step()


def about_to_drop_extra(fleet):
    fleet.ship("1.1.0", EXTRA)
    finish(fleet)
    fleet.ship("2.0.0")


def refusal(fleet):
    return fleet.run("rollout", "step", "--reports", fleet.reports, code=3).stderr


def test_it_lasts_through_the_waves_and_the_renders_between(fleet):
    about_to_drop_extra(fleet)
    assert "release: base/2.0.0" in refusal(fleet)
    consent(fleet, release="base/1.1.0")
    refusal(fleet)
    consent(fleet, release="base/2.0.0")
    while fleet.status()["phase"] == "running":
        fleet.run("render")
        fleet.wait(1)
        fleet.step()
    assert len(fleet.on("2.0.0")) == 4 and list(fleet.kustomizations("prod-3")) == ["app"]


def test_it_covers_nothing_but_the_move(fleet):
    about_to_drop_extra(fleet)
    consent(fleet, release="base/2.0.0")
    fleet.cluster("labels: {ring: canary}\nstacks: {base: {version: 2.0.0}}", name="canary")
    fleet.refused(code=3)


def test_a_second_try_after_a_rollback_needs_new_consent(fleet):
    about_to_drop_extra(fleet)
    consent(fleet, release="base/2.0.0")
    assert fleet.step() == ["canary moved"]
    fleet.run("rollout", "rollback")
    assert "extra" in fleet.kustomizations("canary")
    fleet.run("promote", "base", "2.0.0", "--channel", "stable", "--force")
    assert "is spent" in refusal(fleet)
    consent(fleet, release="base/2.0.0", reason="Dropped, second try")
    assert fleet.step() == ["canary moved"]


def test_a_step_honours_an_ordinary_entry_too(fleet):
    about_to_drop_extra(fleet)
    consent(fleet)
    assert fleet.step() == ["canary moved"]
