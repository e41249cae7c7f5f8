"""`allowRemoval`, which applies once."""

import json

import pytest
import yaml

from tests.project import Project, git

ENTRY = "allowRemoval:\n  - {target: '*/app', reason: Nobody uses it}"


@pytest.fixture
def fleet(project):
    project.cluster(name="prod")
    project.run("render")
    project.commit()
    return project


def remove(fleet):
    fleet.stack("addons: {}")


def clone(fleet, name, *options):
    origin = fleet.root.parent / "origin.git"
    if not origin.exists():
        git(fleet.root.parent, "clone", "--bare", fleet.root, origin)
    git(fleet.root.parent, "clone", *options, origin.as_uri(), name)
    return Project(fleet.root.parent / name)


def test_the_hint_works_as_written_and_the_plan_shows_what_it_covers(fleet):
    remove(fleet)
    hint = fleet.refused(code=3)
    assert "would refuse" in fleet.run("plan", "--require-consent", code=3).stderr
    fleet.config(hint[hint.index("\n    allowRemoval:") :].replace("WHY", "'See `x` @all'"))
    assert "(allowed by stackgen.yaml:5: See `x` @all)" in fleet.run("plan", "--require-consent").stdout
    assert "`` See `x` @all ``" in fleet.run("plan", "-o", "markdown").stdout
    plan = fleet.json("plan")
    assert [(x["clusters"], x["needsConsent"], x["consent"]["line"]) for x in plan["destructive"]] == [
        (["dev"], False, 5),
        (["prod"], False, 6),
    ]
    fleet.run("render", "--expect", plan["digest"])
    assert not fleet.kustomizations()
    fleet.config()
    fleet.run("render", "--check")


def test_it_covers_only_its_target(fleet):
    remove(fleet)
    fleet.config(ENTRY.replace("*/", "dev/"))
    said = fleet.refused(code=3)
    assert "prod/app" in said and "dev/app" not in said


@pytest.mark.parametrize("earlier", ["used", "matched nothing", "addon absent", "cluster absent"])
def test_it_does_not_linger(fleet, earlier):
    if earlier.endswith("absent"):
        remove(fleet)
        if earlier == "cluster absent":
            (fleet.root / "inventory/dev.yaml").unlink()
        fleet.run("render", "--allow-removal", "*/*")
    fleet.config(ENTRY)
    if earlier == "used":
        remove(fleet)
    fleet.run("render")
    fleet.app()
    fleet.cluster()
    fleet.run("render")
    fleet.commit()

    remove(fleet)
    fleet.config("# moved\nallowRemoval:\n- reason: >\n    Nobody\n    uses it\n  target: '*/app'")
    said = fleet.refused(code=3)
    assert "dev/app, prod/app" in said and "stackgen.yaml:6 is spent" in said
    assert "stackgen.yaml:6 is spent" in fleet.run("plan", "--require-consent", code=3).stdout
    fleet.edit("stackgen.yaml", "uses it", "uses it this time either")
    fleet.run("render")


def test_consent_to_one_rename_is_not_consent_to_the_next(fleet):
    fleet.config(ENTRY)
    fleet.edit("stacks/base/stack.yaml", "namespace: app", "namespace: second")
    fleet.run("render")
    fleet.edit("stacks/base/stack.yaml", "namespace: second", "namespace: third")
    fleet.refused(code=3)


def test_a_whole_cluster(fleet):
    (fleet.root / "inventory/prod.yaml").unlink()
    fleet.config(ENTRY.replace("*/app", "prod/*"))
    fleet.run("plan", "--require-consent")
    fleet.run("render")
    fleet.run("render", "--commit")
    fleet.cluster(name="prod")
    fleet.run("render", "--commit")
    (fleet.root / "inventory/prod.yaml").unlink()
    fleet.refused(code=3)


@pytest.mark.parametrize("way", ["merge", "squash", "rebase"])
def test_it_survives_merging_and_later_commits(fleet, way):
    fleet.git("checkout", "-b", "topic")
    fleet.config(ENTRY)
    fleet.commit()
    remove(fleet)
    fleet.commit()
    fleet.git("checkout", "main")
    fleet.cluster(name="new")
    fleet.run("render")
    fleet.commit()
    steps = {
        "merge": ["merge --no-ff --no-edit topic"],
        "squash": ["merge --squash topic", "commit -m Tidy"],
        "rebase": ["rebase main topic", "checkout -B main"],
    }
    for step in steps[way]:
        fleet.git(*step.split())
    fleet.write("notes.txt", "A later commit")
    fleet.commit()
    shallow = clone(fleet, "ci", "--depth=1")
    shallow.run("render", "--push")
    assert not any(shallow.kustomizations(name) for name in ("dev", "prod", "new"))


def test_a_matrix_in_which_one_job_loses_the_race(fleet):
    fleet.config(ENTRY)
    remove(fleet)
    fleet.commit()
    first, second = clone(fleet, "first", "--depth=1"), clone(fleet, "second", "--depth=1")
    first.run("render", "--push", "--cluster", "dev")
    assert "has moved" in second.run("render", "--push", "--cluster", "prod").stderr
    assert not second.kustomizations("dev") and not second.kustomizations("prod")


def test_a_loser_of_the_race_cannot_use_what_the_winner_spent(fleet):
    fleet.config(ENTRY)
    fleet.commit()
    first, second = clone(fleet, "first"), clone(fleet, "second")
    first.run("render", "--push")
    remove(second)
    second.commit()
    assert "is spent" in second.run("render", "--push", code=3).stderr


@pytest.mark.parametrize("memory", ["intact", "deleted", "damaged"])
@pytest.mark.parametrize("depth", [["--depth=1"], []])
def test_spent_consent_stays_spent_without_history_or_memory(fleet, memory, depth):
    fleet.config(ENTRY)
    fleet.commit()
    fleet.run("render", "--commit")
    for file in fleet.root.glob("rendered/*/.stackgen.json") if memory != "intact" else ():
        file.unlink() if memory == "deleted" else file.write_text("{")
    remove(fleet)
    fleet.commit()
    job = clone(fleet, "ci", *depth)
    assert ("is spent" if memory == "intact" else "is intact") in job.refused(code=3)
    job.run("plan", "--require-consent", code=3)


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"target": "app", "reason": "a"}, "a target is CLUSTER/ADDON"),
        ({"target": "dev/app"}, "reason"),
        ({"target": "dev/app", "reason": " "}, "the reason is empty"),
        ({"target": "dev/app", "reason": "a", "release": "1.0"}, "STACK/VERSION"),
        ({"target": "dev/app", "reson": "a"}, "did you mean 'reason'"),
        ({"target": "${{ cluster.name }}/app", "reason": "a"}, "expression"),
        ("dev/app", "a map"),
    ],
)
def test_bad_entries(project, entry, said):
    project.config(yaml.safe_dump({"allowRemoval": [entry]}))
    stderr = project.refused()
    assert said in stderr and "stackgen.yaml:" in stderr


def test_entries_as_people_leave_them(fleet):
    for text in ("allowRemoval:", "allowRemoval: []"):
        fleet.config(text)
        fleet.run("render", "--check")
    fleet.config("allowRemoval: [{target: dev/app, reason: 1.10, release: base/1.0.0}]")
    assert "there is no release base/1.0.0" in fleet.run("render", "--check").stderr
    assert "spent" not in json.loads(fleet.tree()["dev/.stackgen.json"])
