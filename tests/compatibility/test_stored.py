"""What a release stored opens whole, and its rollout goes on to the end."""

import json

import pytest

from tests.compatibility.accepted import ACCEPTED
from tests.compatibility.stored import SOAKING, redated, write_report


def cut_to(old, new, ignored=()):
    """Return `new` and `old`, without the fields that `old` lacks, and without the ignored ones."""

    def cut(shape, value):
        if isinstance(shape, dict) and isinstance(value, dict):
            return {k: cut(shape[k], v) for k, v in value.items() if k in shape and k not in ignored}
        if isinstance(shape, list) and isinstance(value, list):
            return [*map(cut, shape, value), *value[len(shape) :]]
        return value

    return cut(old, new), cut(old, old)


def step(fleet, reports):
    result = fleet.json("rollout", "step", "--channel", "stable", "--reports", reports, "--commit")
    return [(event["event"], event["cluster"]) for event in result["events"]]


def test_the_inputs_are_valid(fleet):
    assert fleet.json("validate")["valid"]


def test_gc_knows_what_is_still_needed(fleet):
    assert fleet.json("gc", "--dry-run")["deleted"] == []


@pytest.mark.parametrize("pattern", ["releases/platform/1.1.0/stack.yaml", "vendor/install-*/install.yaml"])
def test_stored_checksums_still_notice_an_edit(fleet, pattern):
    [file] = fleet.root.glob(pattern)
    file.write_text(file.read_text() + "# edited\n")
    assert str(file.parent.relative_to(fleet.root)) in fleet.refused()


def test_the_guard_remembers_what_runs_and_which_consent_is_spent(fleet):
    fleet.edit("stacks/extras/stack.yaml", "ring != 'prod'", "ring == 'prod'")
    assert "overlay" in fleet.refused(code=3)
    fleet.edit("stackgen.yaml", "Spent and not used", "A new reason")
    fleet.run("render")


@pytest.mark.parametrize(("command", "moving"), [("history", "commit"), ("status", "earliestFinish")])
def test_the_rollout_reads_as_it_did(release, fleet, command, moving):
    stored = json.loads((release / f"{command}.json").read_text())
    today, then = cut_to(stored, fleet.json("rollout", command), ignored=[moving])
    assert today == then


@pytest.mark.parametrize("name", ["ready", "failed"])
def test_an_agents_report_opens_whole(release, fleet, name):
    path = release / f"reports/{name}.json"
    read = fleet.json("report", "--reports", path, "--max-age=876000h", "--cluster", SOAKING)
    today, then = cut_to(json.loads(path.read_text())["clusters"], read["clusters"])
    assert today == then


def test_the_rollout_goes_on_to_its_end(release, fleet):
    model = (release / "reports/ready.json").read_text()
    fleet.run("render", "--commit")
    # The agent's own Report ends the soak, unless an upgrade has changed the digests that it names.
    reports, own = write_report(fleet, model), redated(model)
    if not any(addon["name"] in ACCEPTED.get(release.name, {}) for addon in own["clusters"][0]["addons"]):
        reports.write_text(json.dumps(own))

    assert step(fleet, reports) == [("passed", SOAKING), ("moved", "blue-1"), ("moved", "edge-1")]
    assert step(fleet, write_report(fleet, model)) == [
        ("passed", "blue-1"),
        ("passed", "edge-1"),
        ("moved", "shop-1"),
    ]
    assert step(fleet, write_report(fleet, model)) == [("passed", "shop-1"), ("finished", None)]

    folders = ["dev", SOAKING, "blue-1", "mgmt/spokes/edge-1", "shop-1", "lab"]
    editions = [fleet.release("web", folder)["spec"]["values"]["edition"] for folder in folders]
    assert editions == ["next"] * 5 + ["first"]
    phases = {
        each["channel"]: (each["phase"], each["held"]) for each in fleet.json("rollout", "status")["rollouts"]
    }
    assert phases == {"stable": ("finished", []), "fast": ("rolled-back", ["1.2.0"])}


def test_a_rollback_knows_where_the_clusters_came_from(fleet):
    result = fleet.json("rollout", "rollback", "--channel", "stable")
    assert [each["cluster"] for each in result["events"] if each["event"] == "returned"] == ["dev", SOAKING]
    assert fleet.release("web", SOAKING)["spec"]["values"]["edition"] == "first"
