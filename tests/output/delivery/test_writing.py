import os
import random
import signal
import subprocess
import sys
import time

import pytest

from tests.project import CHART


def test_only_changed_files_are_written(project):
    project.cluster(name="other")
    project.run("render")
    files = [p for p in (project.root / "rendered").rglob("*") if p.is_file()]
    for file in files:
        os.utime(file, (0, 0))
    project.cluster("addons: {app: {values: {a: 1}}}")
    project.run("render")
    touched = sorted(str(p.relative_to(project.root / "rendered")) for p in files if p.stat().st_mtime)
    assert touched == ["dev/.stackgen.json", "dev/addons/app/release.yaml", "dev/root/addons.yaml"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda p: p.app("values: {a: 1}"),
        lambda p: p.app("when: false"),
        lambda p: p.cluster(name="new"),
        lambda p: (p.root / "inventory/dev.yaml").unlink(),
        lambda p: p.edit("rendered/dev/addons/app/release.yaml", "10m", "11m"),
        lambda p: (p.root / "rendered/dev/sync.yaml").unlink(),
        lambda p: p.write("rendered/dev/addons/app/extra.yaml", "kind: Mine"),
    ],
)
def test_check_finds_stale_and_hand_edited_output(project, spoil):
    project.run("render")
    project.run("render", "--check")
    spoil(project)
    assert "stale for 1 cluster" in project.refused("--check", code=1)


def test_other_peoples_files_stay(project):
    project.run("render")
    project.write("rendered/dev/addons/app/NOTES.md", "mine")
    project.run("render", "--check")
    project.app("enabled: false")
    project.run("render")
    assert project.tree("rendered/dev/addons") == {"app/NOTES.md": b"mine\n"}


def test_other_peoples_files_are_not_overwritten(project):
    project.write("rendered/dev/sync.yaml", "mine: true")
    assert "in the way: rendered/dev/sync.yaml" in project.refused(code=3)


def test_writing_does_not_follow_links(project):
    project.run("render")
    project.write("precious.txt", "mine")
    link = project.root / "rendered/dev/sync.yaml"
    link.unlink()
    link.symlink_to(project.root / "precious.txt")
    project.run("render")
    assert (project.root / "precious.txt").read_text() == "mine\n"
    project.run("render", "--check")


def test_a_disk_that_fails(project):
    project.write("file", "")
    assert "error" in project.refused("--output", project.root / "file/out", code=4)


def test_a_killed_render_is_repaired_by_the_next(project, tmp_path):
    for number in range(80):
        project.cluster(name=f"c{number:02}")
    project.run("render")
    clean, chance = project.tree(), random.Random(1)
    for attempt in range(4):
        project.config("addons:\n" + "".join(f"  x{attempt}-{n}:\n    {CHART}\n" for n in range(15)))
        process = subprocess.Popen(
            [sys.executable, "-m", "stackgen", "render"], cwd=project.root, start_new_session=True
        )
        trigger = project.root / f"rendered/c{chance.randrange(30):02}/addons/x{attempt}-0"
        while process.poll() is None and not trigger.exists():
            time.sleep(0.001)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        project.config()
        project.run("render", "--allow-removal", "*/x*")
        assert project.tree() == clean
        assert not list((project.root / "rendered").glob("*/addons/x*"))
