"""Every state file says its format, and a newer one is refused, whatever else it holds."""

import json
import re

import pytest

from stackgen.compiler.load.formats.snapshot import dump_snapshot
from tests.faults.child import kill_at
from tests.faults.world import under_way

NEWER = "has the format stackgen/v2, from a newer stackgen"
LOADING = ["render", "render --check", "validate", "plan", "lock", "gc", "rollout status", "rollout rollback"]


def from_the_future(file):
    text = file.read_text()
    assert re.search(r'apiVersion"?: "?stackgen/v1', text)
    text = text.replace("stackgen/v1", "stackgen/v2")
    if text.startswith("{"):
        file.write_text(json.dumps({"novel": 1, **json.loads(text), "addons": 1, "clusters": 1}))
    else:
        file.write_text(f"{text}novel: 1\n")


def assert_refused(world, *commands):
    before = world.tree(".")
    for command in commands:
        said = world.run(*(command.split() if isinstance(command, str) else command), code=2).stderr
        assert NEWER in said and "upgrade stackgen" in said, (command, said)
    changed = {path for path, _ in world.tree(".").items() ^ before.items()}
    assert not {path for path in changed if not path.startswith(".git/")}


@pytest.mark.parametrize(
    "path", ["stackgen.yaml", "stackgen.lock", "rollouts/base.yaml", "inventory/imported.yaml"]
)
def test_files_that_every_command_reads(world, path):
    step = under_way(world)
    world.run("lock")
    world.write("inventory/imported.yaml", dump_snapshot([]))
    world.run("render", "--check")
    from_the_future(world.root / path)
    assert_refused(
        world, *LOADING, "update", "list clusters", "release base 3.0.0", "render --cluster edge", step
    )


def test_a_release(world):
    step = under_way(world)
    world.run(*step)
    from_the_future(world.root / "releases/base/2.0.0/.release.yaml")
    assert_refused(world, "render", "validate", "plan", "gc", "promote base 2.0.0 --channel other", step)


@pytest.mark.parametrize("folder", ["mgmt", "mgmt/spokes/edge"])
def test_the_memory(world, folder):
    step = under_way(world)
    from_the_future(world.root / "rendered" / folder / ".stackgen.json")
    world.commit()
    assert_refused(world, "render", "render --check", "render --cluster edge", "plan", step)
    (world.root / "rendered" / folder / ".stackgen.json").unlink()
    assert_refused(world, "render")


def test_a_report(world):
    step = under_way(world)
    from_the_future(report := step[-1])
    assert_refused(world, step, ("report", "--reports", report, world.root / "page.html"))
    world.write("../reports/one.json", report.read_bytes())
    assert NEWER in world.run(*step[:-1], report.parent / "reports").stderr


def test_consent_that_is_kept_in_git(world):
    world.run("render", "--commit")
    (world.root / "inventory/prod.yaml").unlink()
    world.run("render", "--allow-removal", "prod/*")
    note = world.root / ".git/stackgen-removed"
    text = note.read_text()
    note.write_text(text.partition("\n")[2])  # as it was written before it had a format line
    world.run("render")
    note.write_text(text)
    from_the_future(note)
    assert_refused(world, "render --commit")


def test_notes_of_an_interrupted_run(world):
    other = world.clone()
    other.cluster(name="theirs")
    other.commit()
    other.git("push")
    kill_at(world, "update-ref", "render", "--push")
    for note in (*world.root.glob(".git/stackgen-running-*"), world.root / ".git/stackgen-moving"):
        content = note.read_bytes()
        from_the_future(note)
        assert_refused(world, "render", "lock")
        note.write_bytes(content)
    world.run("render", "--push")
