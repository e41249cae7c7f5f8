import pytest

from tests.project import git


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_a_file_that_git_was_told_to_overlook_is_committed_with_the_rest(project, mark):
    path = "rendered/dev/addons/app/release.yaml"
    git(project.root, "init", "--quiet")
    project.run("render", "--commit")
    git(project.root, "update-index", mark, path)
    project.app("values: {colour: red}")
    project.run("render", "--commit")
    assert "colour: red" in git(project.root, "show", f"HEAD:{path}")
