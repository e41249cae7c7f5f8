"""A promotion can be reviewed before any cluster moves."""

import pytest

from tests.project import CHART

OLD = f"  old:\n    {CHART}"
ALL = ["canary", "prod-1", "prod-2", "prod-3"]


@pytest.fixture
def dropping(fleet):
    """2.0.0 has finished, and 3.0.0, which drops its addon `old`, is promoted."""
    fleet.ship("2.0.0", OLD)
    fleet.finish()
    fleet.commit()
    fleet.ship("3.0.0")
    return fleet


def test_the_plan_shows_what_the_steps_will_do(dropping, snapshot):
    assert dropping.run("plan").stdout == snapshot
    assert (
        "Once the rollouts have finished: `base/stable to 3.0.0`"
        in dropping.run("plan", "-o", "markdown").stdout
    )
    plan = dropping.json("plan", "--exit-code")
    assert (plan["changed"], plan["afterRollouts"]["changed"]) == ([], ALL)
    assert dropping.json("plan", "-l", "ring=canary")["afterRollouts"]["changed"] == ["canary"]
    dropping.run("render", "--expect", plan["digest"])


@pytest.mark.parametrize(
    ("entry", "code"), [("", 3), ("reason: Gone", 3), ("release: base/3.0.0, reason: Gone", 0)]
)
def test_the_plan_agrees_with_the_steps_on_consent(dropping, entry, code):
    if entry:
        dropping.waves(top=f"\nallowRemoval: [{{target: '*/old', {entry}}}]")
    said = dropping.run("plan", "--require-consent", code=code).stderr
    assert not code or ("`rollout step` would refuse" in said and "release: base/3.0.0" in said)
    dropping.run("render")
    dropping.step(code=code)


def test_a_rolled_back_release_has_nothing_ahead(dropping):
    dropping.run("rollout", "rollback")
    assert dropping.json("plan", "--require-consent")["afterRollouts"] is None


def test_a_cluster_that_is_out_of_range_stays_out_of_the_plan(fleet):
    fleet.cluster("labels: {ring: prod}\nkubernetes: 1.30", name="prod-3")
    fleet.commit()
    fleet.ship("2.0.0", "kubernetes: '>=1.31'")
    fleet.run("validate")
    assert fleet.json("plan")["afterRollouts"]["changed"] == ALL[:3]
    said = fleet.run("diff", "base", "1.0.0", "2.0.0")
    assert "left out, for their Kubernetes version: prod-3" in said.stderr


def test_validate_tries_the_working_copy_and_the_target(fleet):
    fleet.app("values: {v: '${{ vars.misspelt }}'}")
    fleet.run("render")
    said = fleet.run("validate", code=2).stderr
    assert "stacks/base/stack.yaml" in said and "from the working copy" in said
    fleet.group("vars", "vars: {misspelt: 1}")
    fleet.run("release", "base", "2.0.0")
    fleet.run("promote", "base", "2.0.0", "--channel", "stable")
    fleet.commit()
    fleet.group("vars", "")
    fleet.app()
    for command in ("validate", "plan"):
        assert "once base/stable to 2.0.0 has rolled out" in fleet.run(command, code=2).stderr


def test_diff(dropping):
    found = dropping.json("diff", "base", "2.0.0", "3.0.0", "--exit-code", code=1)
    assert [(x["addon"], x["action"], x["clusters"]) for x in found["changes"] if x["addon"]] == [
        ("app", "change", ALL),
        ("old", "remove", ALL),
    ]
    assert [x["addon"] for x in found["destructive"]] == ["old"]
    assert dropping.run("diff", "base", "3.0.0", "--exit-code").stdout == "No changes in 4 clusters.\n"
    assert '"1.0.0" → "3.0.0"' in dropping.run("diff", "base", "1.0.0", "--cluster", "canary").stdout
    assert "did you mean '3.0.0'" in dropping.run("diff", "base", "3.0", code=2).stderr
    assert "did you mean 'base'" in dropping.run("diff", "bas", "3.0.0", code=2).stderr


def test_a_wave_that_matches_no_cluster(fleet):
    fleet.commit()
    fleet.config("rollout: {waves: [{name: canary, selector: ring=canry}, {name: rest}]}")
    for command in ("validate", "plan"):
        assert "no cluster matches 'ring=canry'" in fleet.run(command).stderr
    fleet.edit("stackgen.yaml", "rollout: {", "rollout: {stacks: {base: {strict: true}}, ")
    for command in ("validate", "plan", "render"):
        assert "stackgen.yaml:4" in fleet.run(command, code=2).stderr
    fleet.edit("stackgen.yaml", "canry", "canary")
    fleet.run("validate", "-l", "ring=prod")
    fleet.run("render", "--cluster", "prod-1")


@pytest.mark.parametrize(
    "path", ["rollouts/base.yaml", "inventory/canary.yaml", "stackgen.yaml", "inventory/c.csv"]
)
def test_conflict_markers_are_named(fleet, path):
    fleet.write(path, "name\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs\n")
    said = fleet.refused()
    assert "conflict markers" in said and f"{path}:2" in said
