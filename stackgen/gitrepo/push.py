"""Push without force, and catch up after losing a race."""

from __future__ import annotations

import tempfile
from collections.abc import Callable

from stackgen.errors import OutsideError
from stackgen.gitrepo.checkout import Checkout, failure, literal


def require_origin(checkout: Checkout) -> None:
    if checkout.attempt("remote", "get-url", "origin").status:
        raise OutsideError(
            f"{checkout.top} has no remote 'origin' to push to", hint="run `git remote add origin URL`"
        )


def push(checkout: Checkout, branch: str) -> str | None:
    """None once the branch is at HEAD. If someone else pushed first, the commit that it is at now."""
    arguments = ("push", "--no-follow-tags", "origin", f"HEAD:refs/heads/{branch}")
    result = checkout.attempt(*arguments)
    if not result.status:
        return None
    tip = _fetch(checkout, f"refs/heads/{branch}")
    if tip and tip == checkout.commit_id():  # another job made the very same commit
        return None
    if tip is None or _is_ancestor(checkout, tip, "HEAD"):
        raise failure(arguments, result, "the commit is made; check your access and the branch's protection")
    return tip


def catch_up(checkout: Checkout, tip: str, generated: Callable[[str, list[str]], set[str]]) -> None:
    """Move to `tip`, and replay the unpushed commits on top, less the paths that they `generated`."""
    start = checkout.text("rev-parse", "HEAD")
    hint = "nothing was pushed or lost; pull the branch, then run the command again"
    if checkout.attempt("merge-base", tip, start).status:
        raise OutsideError("this checkout shares no history with the branch on origin", hint=hint)
    local = ("rev-list", "--reverse", "--topo-order", "--right-only", "--cherry-pick", f"{tip}...{start}")
    if (
        checkout.text(*local, "--merges")
        or checkout.attempt("diff-index", "--cached", "--quiet", "HEAD").status
    ):
        raise OutsideError(
            "the branch moved on origin, and this checkout has a merge or staged changes", hint=hint
        )
    patches = {}
    for commit in checkout.text(*local).split():
        diff = ("diff-tree", "-r", "--no-commit-id", "--no-renames", commit)
        paths = checkout.fields(*diff, "-z", "--name-only")
        if theirs := set(paths) - generated(commit, paths):
            patches[commit] = checkout.run(*diff, "--binary", "--full-index", "--", *map(literal, theirs))
    checkout.attempt("update-index", "-q", "--refresh")
    checkout.run("reset", "--quiet", "--keep", tip, hint=hint)
    # Replayed in an index of its own, so that a conflict leaves no trace in the working copy.
    try:
        with tempfile.TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index", **checkout.identity}
            checkout.run("read-tree", tip, env=env)
            for commit, patch in patches.items():
                checkout.run(
                    "apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch, env=env, hint=hint
                )
                checkout.run(
                    "commit", "--quiet", "--no-verify", "--allow-empty", "-C", commit, env=env, hint=hint
                )
        _return_to(checkout, tip, checkout.text("rev-parse", "HEAD"))
    except OutsideError:
        _return_to(checkout, tip, start)
        raise


def _return_to(checkout: Checkout, held: str, commit: str) -> None:
    """From a working copy that holds `held`, wherever HEAD is. Edits stay, or else it fails."""
    checkout.run("reset", "--quiet", "--soft", held)
    checkout.run("reset", "--quiet", "--keep", commit, hint=f"your commits are at {commit}")


def refresh(checkout: Checkout) -> None:
    """Fast-forward a checkout of inputs, so that a late run doesn't undo a newer one's output."""
    if checkout.attempt("remote", "get-url", "origin").status:
        return
    branch = checkout.attempt("symbolic-ref", "--quiet", "--short", "HEAD").output.decode().strip()
    upstream = checkout.attempt("config", f"branch.{branch}.merge").output.decode().strip() if branch else ""
    tip = _fetch(checkout, upstream or "HEAD")
    hint = "update the checkout of the inputs, then run the command again"
    if tip is None:
        raise OutsideError("someone else pushed first, and the newer inputs can't be fetched", hint=hint)
    if not _is_ancestor(checkout, tip, "HEAD"):
        checkout.run("merge", "--quiet", "--ff-only", tip, hint=hint)


def fast_forward(checkout: Checkout, branch: str) -> None:
    """If it can be done; otherwise the next push sorts it out."""
    if tip := _fetch(checkout, f"refs/heads/{branch}"):
        checkout.attempt("merge", "--quiet", "--ff-only", tip)


def _fetch(checkout: Checkout, reference: str) -> str | None:
    failed = checkout.attempt("fetch", "--quiet", "--no-tags", "origin", reference).status
    return None if failed else checkout.commit_id("FETCH_HEAD")


def _is_ancestor(checkout: Checkout, older: str, newer: str) -> bool:
    return not checkout.attempt("merge-base", "--is-ancestor", older, newer).status
