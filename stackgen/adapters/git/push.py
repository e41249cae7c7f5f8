"""Push without force, and catch up after losing a race."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress

from stackgen.adapters.git.checkout import Checkout, failure, literal
from stackgen.adapters.git.leftovers import INDEX_COPY
from stackgen.adapters.git.log import is_ancestor
from stackgen.adapters.git.move import move_to
from stackgen.base.errors import ExternalError

_FETCH = ("fetch", "--quiet", "--no-tags", "origin")
_AUTHOR = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE")


def require_origin(checkout: Checkout) -> None:
    if checkout.attempt("remote", "get-url", "origin").status:
        raise ExternalError(
            f"{checkout.top} has no remote 'origin' to push to", hint="run `git remote add origin URL`"
        )


def push(checkout: Checkout, branch: str) -> str | None:
    """Pushes HEAD, and returns None; or, if someone else pushed first, the branch's commit."""
    arguments = ("push", "--no-follow-tags", "origin", f"HEAD:refs/heads/{branch}")
    result = checkout.attempt(*arguments)
    if not result.status:
        return None
    tip = _fetch(checkout, f"refs/heads/{branch}")
    if tip is None and "(fetch first)" in result.errors:  # then it is the fetch that has something to say
        checkout.run(*_FETCH, f"refs/heads/{branch}", hint="the commit is made; run the command again")
        tip = checkout.commit_id("FETCH_HEAD")
    if tip and tip == checkout.commit_id():  # another job made the very same commit
        return None
    if tip is None or is_ancestor(checkout, tip, "HEAD"):
        raise failure(arguments, result, "the commit is made; check your access and the branch's protection")
    return tip


def catch_up(checkout: Checkout, tip: str, generated: Callable[[str, list[str]], set[str]]) -> None:
    """Move to `tip`, and replay the unpushed commits on top, less the paths that they `generated`."""
    start = checkout.text("rev-parse", "HEAD")
    hint = "nothing was pushed or lost; pull the branch, then run the command again"
    if checkout.attempt("merge-base", tip, start).status:
        raise ExternalError("this checkout shares no history with the branch on origin", hint=hint)
    local = ("rev-list", "--reverse", "--topo-order", "--right-only", "--cherry-pick", f"{tip}...{start}")
    if (
        checkout.text(*local, "--merges")
        or checkout.attempt("diff-index", "--cached", "--quiet", "HEAD").status
    ):
        raise ExternalError(
            "the branch moved on origin, and this checkout has a merge or staged changes", hint=hint
        )
    patches = {}
    for commit in checkout.text(*local).split():
        diff = ("diff-tree", "-r", "--no-commit-id", "--no-renames", commit)
        paths = checkout.fields(*diff, "-z", "--name-only")
        if theirs := set(paths) - generated(commit, paths):
            patches[commit] = checkout.run(*diff, "--binary", "--full-index", "--", *map(literal, theirs))
    move_to(checkout, _replay(checkout, tip, patches, hint), hint)


def _replay(checkout: Checkout, tip: str, patches: dict[str, bytes], hint: str) -> str:
    """Replays commits, and returns the last. No branch or file changes, so a kill leaves no trace."""
    if not patches:
        return tip
    signs = checkout.attempt("config", "--type=bool", "commit.gpgSign").output.strip() == b"true"
    with tempfile.TemporaryDirectory(dir=checkout.git_folder, prefix=INDEX_COPY) as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index", **checkout.identity}
        checkout.run("read-tree", tip, env=env)
        for commit, patch in patches.items():
            checkout.run(
                "apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch, env=env, hint=hint
            )
            tree = checkout.run("write-tree", env=env).decode().strip()
            show = ("log", "-1", "--no-show-signature", "--date=raw", "--format=format:%an%n%ae%n@%ad%n%B")
            *author, message = checkout.run(*show, commit, "--").split(b"\n", 3)
            env |= zip(_AUTHOR, map(os.fsdecode, author), strict=True)
            make = ("commit-tree", "--gpg-sign" if signs else "--no-gpg-sign", "-p", tip, tree)
            tip = checkout.run(*make, stdin=message, env=env, hint=hint).decode().strip()
    return tip


def unshallow(checkout: Checkout) -> None:
    """Fetches the commits that a shallow clone leaves out, and ignores a failure."""
    checkout.attempt("fetch", "--quiet", "--no-tags", "--unshallow", "origin")


def refresh(checkout: Checkout) -> None:
    """Fast-forward a checkout of inputs, so that a late run doesn't undo a newer one's output."""
    if checkout.attempt("remote", "get-url", "origin").status:
        return
    branch = checkout.attempt("symbolic-ref", "--quiet", "--short", "HEAD").output.decode().strip()
    upstream = checkout.attempt("config", f"branch.{branch}.merge").output.decode().strip() if branch else ""
    tip = _fetch(checkout, upstream or "HEAD")
    hint = "update the checkout of the inputs, then run the command again"
    if tip is None:
        raise ExternalError("someone else pushed first, and the newer inputs can't be fetched", hint=hint)
    if is_ancestor(checkout, "HEAD", tip):
        move_to(checkout, tip, hint)
    elif not is_ancestor(checkout, tip, "HEAD"):
        raise ExternalError("the inputs have new commits both here and on origin", hint=hint)


def fast_forward(checkout: Checkout, branch: str) -> None:
    """Brings the checkout up to origin's branch if it can; otherwise the next push sorts it out."""
    with suppress(ExternalError):
        if (tip := _fetch(checkout, f"refs/heads/{branch}")) and is_ancestor(checkout, "HEAD", tip):
            move_to(checkout, tip)


def _fetch(checkout: Checkout, reference: str) -> str | None:
    failed = checkout.attempt(*_FETCH, reference).status
    return None if failed else checkout.commit_id("FETCH_HEAD")
