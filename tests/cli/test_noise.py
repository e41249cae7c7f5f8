"""Each thing is said once, and truly."""

import pytest

from tests.project import CHART

WAVES = "rollout: {waves: [{name: canary, selector: ring=canary}, {name: prod, approval: true}]}"


@pytest.fixture
def subscribed(project):
    """Two clusters follow three stacks, each with one addon."""
    project.config(WAVES)
    project.cluster("labels: {ring: canary}")
    project.cluster("", "prod")
    project.edit("inventory/all.yaml", "[base]", "{a: {channel: c}, b: {channel: c}, c: {channel: c}}")
    for name in "abc":
        project.stack(f"addons: {{{name}-app: {{namespace: {name}, {CHART}}}}}", name=name)
        project.run("release", name, "1.0.0")
    for name in "abc":
        project.run("promote", name, "1.0.0", "--channel", "c")
    project.run("render")
    return project


def test_a_cluster_that_leaves_is_one_paragraph(subscribed):
    subscribed.commit()
    (subscribed.root / "inventory/prod.yaml").unlink()
    for said in (
        subscribed.run("plan").stdout,
        subscribed.run("plan", "-o", "markdown").stdout,
        subscribed.run("render", code=3).stderr,
    ):
        assert said.count("gone from the inventory") == 1 and "a-app, b-app, c-app" in said
    assert len(subscribed.json("plan")["destructive"]) == 3


def test_a_change_past_the_waves_is_one_warning_that_names_it(subscribed):
    subscribed.group("more", "addons: {c-app: {values: {x: 1}}}")
    said = subscribed.run("render").stderr
    assert said.count("in no release") == 1 and "the change to c-app is in no release" in said


def test_a_step_shows_the_live_rollout_and_an_early_approval_says_so(subscribed, tmp_path):
    subscribed.edit("stacks/b/stack.yaml", "1.0.0", "1.1.0")
    subscribed.run("release", "b", "1.1.0")
    subscribed.run("promote", "b", "1.1.0", "--channel", "c")
    (tmp_path / "reports").mkdir()
    lines = subscribed.run("rollout", "step", "--reports", tmp_path / "reports").stdout.splitlines()
    assert (
        lines[0] == "Finished earlier: a/c, c/c."
        and lines[1].startswith("b/c: 1.1.0, running")
        and len(lines) == 4
    )
    assert "once wave canary has passed" in subscribed.run("rollout", "approve", "b").stderr


def test_a_render_that_commits_never_says_that_nothing_changed(project):
    project.commit()
    project.run("render")
    said = project.run("render", "--commit").stderr
    assert "Committed" in said and "nothing changed" not in said
