"""Files that are no input of the fleet are refused past their size."""

import os
from pathlib import Path

import pytest

from stackgen.adapters.disk.files import read_limited
from stackgen.adapters.git.reports import push_report
from stackgen.base import limits
from stackgen.base.errors import LimitError
from stackgen.output.staged.state_file import DamagedStateError, parse_state
from tests.project import git, manifest

STATE = "rendered/dev/.stackgen.json"


def grow(file):
    """Makes a sparse file that is past every limit."""
    file.touch()
    os.truncate(file, (256 << 20) + 1)
    return file


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        (("validate", "--crds"), 32),
        (("validate", "--scan-report"), 256),
        (("report", "--reports"), 256),
        (("import", "clusters", "--from", "terraform", "--input"), 256),
    ],
)
def test_a_file_that_an_option_names(project, tmp_path, arguments, limit):
    project.run("render")
    shown = project.run(*arguments, grow(tmp_path / "big.json"), code=2).stderr
    assert "big.json" in shown and f"over {limit} MiB" in shown and "hint:" in shown


def test_a_stream_without_an_end():
    with pytest.raises(LimitError):
        read_limited(Path("/dev/zero"), 1000, "")


def test_one_big_report_among_many_is_left_out(project, tmp_path, monkeypatch):
    project.run("render")
    monkeypatch.setattr(limits, "REPORT_BYTES", 1 << 20)
    (folder := tmp_path / "reports").mkdir()
    grow(folder / "big.json")
    git(tmp_path, "init", "--bare", "reports.git")
    push_report(str(tmp_path / "reports.git"), "big", b" " * (2 << 20), "Report")
    push_report(str(tmp_path / "reports.git"), "small", b"{}", "Report")
    shown = project.run(
        "report", "--reports", folder, "--reports", tmp_path / "reports.git", "-o", "json"
    ).stderr
    assert shown.count("over 1 MiB") == 2 and shown.count("not a stackgen/v1 Report") == 1


def test_a_clusters_state_is_refused_and_the_hint_mends_it(project):
    project.run("render")
    before = project.tree()
    grow(project.root / STATE)
    shown = project.run("render", code=2).stderr
    assert STATE in shown and "over 32 MiB" in shown and "delete it" in shown
    (project.root / STATE).unlink()
    project.run("render")
    assert project.tree() == before


def test_no_state_is_written_that_could_not_be_read(project, monkeypatch):
    for number in range(100):
        project.write(f"stacks/base/many/{number}.yaml", manifest(name=f"object-{number}"))
    project.app(content="manifests: [many]")
    monkeypatch.setattr(limits, "FILE_BYTES", 4000)
    assert ".stackgen.json would be over" in project.refused()


def test_the_rollouts_state():
    with pytest.raises(DamagedStateError, match="over 32 MiB"):
        parse_state(b" " * (limits.FILE_BYTES + 1), "rollout.json")
