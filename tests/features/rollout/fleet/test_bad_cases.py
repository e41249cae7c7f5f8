"""What can go wrong with the branches gets a clear error, and moves nothing."""

import json

import pytest

from stackgen.model import report

STATE = "rendered/rollout.json"


@pytest.fixture
def fleet(fleet):
    fleet.origin.git("config", "receive.denyNonFastForwards", "false")
    fleet.merge(app=2)
    fleet.step()
    return fleet


def edit_branch(fleet, branch, path, change):
    other = fleet.origin.clone(f"clone-{len([*fleet.root.parent.iterdir()])}", "--branch", branch)
    other.write(path, change((other.root / path).read_text()).encode())
    other.commit("Edit by hand")
    other.git("push", "origin", branch)
    return other


def assert_stuck(fleet, message, code):
    before = fleet.refs()
    for arguments in (("step", "--reports", fleet.report()), ("rollback",), ("expedite", "app")):
        fleet.do(*arguments, code=code)
        assert message in fleet.said and "hint" in fleet.said
    assert fleet.refs() == before


def assert_reset(fleet):
    before = fleet.trees()
    assert fleet.do("reset") == ["reset"]
    assert fleet.trees() == before
    fleet.finish()
    assert all(map(fleet.origin.is_current, fleet.branches()))


def test_a_lost_state(fleet):
    fleet.origin.git("branch", "--delete", "--force", "stackgen-rollout")
    assert_stuck(fleet, "is gone", 4)
    fleet.merge(code=4)
    assert_reset(fleet)


def test_a_state_that_was_set_back(fleet):
    fleet.origin.git("branch", "--force", "stackgen-rollout", "stackgen-rollout^")
    assert_stuck(fleet, "is older than the clusters' branches", 4)
    assert_reset(fleet)


@pytest.mark.parametrize(
    "damage", [lambda x: x[:99], lambda x: "", lambda x: x.replace('"good": "', '"good": "x')]
)
def test_a_damaged_state(fleet, damage):
    edit_branch(fleet, "stackgen-rollout", STATE, damage)
    assert_stuck(fleet, "state is damaged", 2)
    assert_reset(fleet)


def test_a_newer_state(fleet):
    edit_branch(fleet, "stackgen-rollout", STATE, lambda text: text.replace("stackgen/v1", "stackgen/v2"))
    assert_stuck(fleet, "from a newer stackgen", 2)
    fleet.do("reset", code=2)


def test_a_rewritten_output(fleet):
    fleet.git("commit", "--amend", "--message", "Rewritten")
    fleet.git("push", "--force", "origin", "main")
    assert_stuck(fleet, "was rewritten", 4)
    assert_reset(fleet)


def test_a_reset_asks_for_consent_that_no_render_has_had(fleet):
    fleet.git("checkout", "--orphan", "anew")
    fleet.git("rm", "-rqf", "rendered")
    del fleet.addons["web"]
    fleet.write_addons()
    fleet.commit()
    fleet.run("render", "--commit")
    fleet.git("push", "--force", "origin", "HEAD:main")
    fleet.do("reset", code=3)
    assert "--allow-removal" in fleet.said
    fleet.do("reset", "--allow-removal", "*/web")
    fleet.finish()
    assert fleet.has("web") == [None] * 3


def test_someones_commit_on_a_clusters_branch(fleet):
    other = edit_branch(
        fleet, "stackgen/prod-1", "rendered/prod-1/addons/app/release.yaml", lambda x: f"{x}# hm\n"
    )
    assert_stuck(fleet, "someone else has committed to stackgen/prod-1", 4)
    other.git("revert", "HEAD")
    other.git("push")
    fleet.finish()


def test_a_deleted_branch_comes_back_as_it_was(fleet):
    before = fleet.trees()
    fleet.origin.git("branch", "--delete", "--force", "stackgen/prod-1")
    fleet.do("pause")
    assert fleet.trees() == before


def test_a_shallow_clone_is_deepened(fleet):
    fleet.merge(web=2)
    shallow = fleet.origin.clone("shallow", "--depth=1")
    fleet.wait(1)
    shallow.run("rollout", "step", "--push", "--reports", fleet.report())
    assert (fleet.has(), fleet.has("web")) == ([2, 2, 2], [2, 1, 1])


def test_a_branch_that_refuses_is_named_and_caught_up(fleet):
    fleet.origin.hook("if grep -q stackgen/prod-2; then echo no; exit 1; fi")
    fleet.step(code=4)
    assert "stackgen/prod-2 could not be updated" in fleet.said
    assert "prod-2 passed" not in fleet.step(code=4)
    fleet.origin.hook("true")
    fleet.finish()
    assert fleet.has() == [2, 2, 2]


def test_waves_that_are_not_rendered_move_nothing_forward(fleet):
    fleet.edit("stackgen.yaml", "name: prod", "name: rest")
    fleet.step(code=2)
    assert "not those that the output was rendered with" in fleet.said
    assert fleet.has() == [2, 1, 1]
    fleet.origin.ship()
    fleet.finish()
    assert fleet.has() == [2, 2, 2]


def test_there_is_a_verdict_while_git_is_down(fleet, tmp_path):
    fleet.merge(app=2)
    fleet.step()
    fleet.time = report.now()
    file = fleet.report()
    fleet.origin.path.rename(tmp_path / "away")
    result = fleet.run("report", "--reports", file, "-o", "json")
    assert [cluster["state"] for cluster in json.loads(result.stdout)["clusters"]] == ["ready"] * 3
    assert "as this clone last saw them" in result.stderr
