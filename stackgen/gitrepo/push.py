"""Push without force, and catch up after losing a race."""

from __future__ import annotations

from stackgen.errors import OutsideError
from stackgen.gitrepo.checkout import Checkout, failure
from stackgen.gitrepo.commit import TRAILER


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
    if tip is None or _is_ancestor(checkout, tip, "HEAD"):
        raise failure(arguments, result, "the commit is made; check your access and the branch's protection")
    return tip


def catch_up(checkout: Checkout, tip: str) -> None:
    """Move to `tip`. Stackgen's own unpushed commits are dropped, and people's are replayed on top."""
    start = checkout.text("rev-parse", "HEAD")
    hint = "nothing was pushed or lost; pull the branch, then run the command again"
    if checkout.attempt("merge-base", tip, start).status:
        raise OutsideError("this checkout shares no history with the branch on origin", hint=hint)
    local = ("rev-list", "--reverse", "--topo-order", "--right-only", "--cherry-pick", f"{tip}...{start}")
    if checkout.text(*local, "--merges"):
        raise OutsideError("the branch moved on origin, and this checkout has a merge of its own", hint=hint)
    theirs = checkout.text(*local, "--invert-grep", f"--grep=^{TRAILER}: ").split()
    checkout.attempt("update-index", "-q", "--refresh")
    checkout.run("reset", "--quiet", "--keep", tip, hint=hint)
    if theirs:
        arguments = ("cherry-pick", "--allow-empty", "--keep-redundant-commits", *theirs)
        result = checkout.attempt(*arguments, env=checkout.identity)
        if result.status:
            checkout.attempt("cherry-pick", "--abort")
            checkout.run("reset", "--quiet", "--keep", start, hint=f"your commits are at {start}")
            raise failure(arguments, result, hint)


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


def _fetch(checkout: Checkout, reference: str) -> str | None:
    failed = checkout.attempt("fetch", "--quiet", "--no-tags", "origin", reference).status
    return None if failed else checkout.commit_id("FETCH_HEAD")


def _is_ancestor(checkout: Checkout, older: str, newer: str) -> bool:
    return not checkout.attempt("merge-base", "--is-ancestor", older, newer).status
