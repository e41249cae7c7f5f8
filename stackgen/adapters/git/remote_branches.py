"""Read and push the clusters' branches on origin, with few processes however many there are."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stackgen.adapters.git.checkout import Checkout, Result, failure
from stackgen.adapters.git.log import is_ancestor
from stackgen.adapters.git.queries import is_shallow
from stackgen.base.errors import ExternalError
from stackgen.model.layout import BRANCHES

BATCH = 500
_NO_MATCH = 2
_MOST_REFUSALS = 24  # in a row: enough to halve a batch down to single branches, and try a few of those
_MOST_HAND_EDITS = 100  # in a row, on one branch

_HEADS = "refs/heads/"
# Apart from origin's remote-tracking branches, which a single-branch clone doesn't keep.
_COPIES = "refs/stackgen/heads/"
_WHOLE = "refs/stackgen/branches/"
_OUTGOING = "refs/stackgen/outgoing/"
_SOURCE = "refs/stackgen/source"
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-prune-tags", "--no-recurse-submodules", "--no-auto-gc")
_PUSH = ("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no", "origin")
_STAMP = re.compile(
    r"^Stackgen-Branch: (.+)\nStackgen-Output: (.+)\nStackgen-Source: (\w+)$(?:\nStackgen-State: (\d+))?",
    re.M,
)
HINT = "the output is pushed, but not to every cluster's branch; fix that, and run `stackgen render --push`"


class Owner(NamedTuple):
    """The output that a branch is cut from. A repository may hold several fleets."""

    branch: str
    output: str

    def trailers(self, commit: str) -> str:
        return f"Stackgen-Branch: {self.branch}\nStackgen-Output: {self.output}\nStackgen-Source: {commit}\n"


class Tip(NamedTuple):
    commit: str
    tree: str
    owner: Owner | None  # as stackgen's last commit there says
    edited: bool  # someone else's commit is on top
    serial: int = 0  # of the rollout's state that it was made from, under `scope: fleet`
    source: str = ""  # the commit of the output


def heads_of(checkout: Checkout, branches: Sequence[str], hint: str = "") -> dict[str, str]:
    """Returns the commits that branches are at on origin, for those that are there."""
    listed = _heads(checkout, hint) if branches else {}
    return {branch: listed[branch] for branch in branches if branch in listed}


def _heads(checkout: Checkout, hint: str) -> dict[str, str]:
    """Lists them all. Origin sends as much for a few names, which git then holds against each branch."""
    listing = checkout.run("ls-remote", "--heads", "origin", hint=hint)
    rows = (line.split() for line in os.fsdecode(listing).splitlines())
    return {name.removeprefix(_HEADS): commit for commit, name in rows}


def head_of(checkout: Checkout, branch: str, hint: str = "") -> str | None:
    return heads_of(checkout, [branch], hint).get(branch)


def origin_has(checkout: Checkout, branch: str) -> bool:
    return head_of(checkout, branch) is not None


def last_stamped_tree(checkout: Checkout, commit: str) -> str | None:
    """Returns the tree of the last commit that stackgen made on a cluster's branch."""
    last = ("log", "-1", "--first-parent", "--no-show-signature", "--grep=^Stackgen-Source: ", "--format=%T")
    return checkout.text(*last, commit, "--") or None


def fetch_source(checkout: Checkout, branch: str) -> str:
    """Returns the commit that `branch` is at on origin, now that HEAD has been pushed to it."""
    checkout.run(*_FETCH, "--refmap=", "origin", f"+{_HEADS}{branch}:{_SOURCE}", hint=HINT)
    commit = checkout.text("rev-parse", _SOURCE)
    if not is_ancestor(checkout, "HEAD", commit):
        raise ExternalError(f"origin's {branch} doesn't have the commit that was just pushed", hint=HINT)
    return commit


def fetch_branch(checkout: Checkout, branch: str, hint: str) -> str | None:
    """Fetches a branch with all its history, and returns its commit, or None if origin lacks it."""
    copy = _WHOLE + branch
    deepen = ["--unshallow"] if is_shallow(checkout) else []
    arguments = (*_FETCH, *deepen, "--refmap=", "origin", f"+{_HEADS}{branch}:{copy}")
    if not (result := checkout.attempt(*arguments)).status:
        return checkout.commit_id(copy)
    if checkout.attempt("ls-remote", "--exit-code", "origin", _HEADS + branch).status == _NO_MATCH:
        return None
    raise failure(arguments, result, hint)


def fetch_tips(checkout: Checkout, hint: str = HINT) -> dict[str, Tip]:
    """Fetches the clusters' branches. A shallow clone gets no more history than it needs."""
    shallow = is_shallow(checkout)
    depth = ["--depth=1"] if shallow else []
    checkout.run(*_FETCH, *depth, "--prune", "--refmap=", "origin", _refspec(f"{BRANCHES}/*"), hint=hint)
    tips = known_tips(checkout)
    edited = [branch for branch, tip in tips.items() if tip.edited]
    if edited and shallow:
        wanted = os.fsencode("".join(f"{_refspec(branch)}\n" for branch in edited))
        deeper = f"--depth={_MOST_HAND_EDITS + 1}"
        checkout.run(*_FETCH, deeper, "--refmap=", "--stdin", "origin", stdin=wanted, hint=hint)
    for branch in edited:
        last = ("rev-list", "-1", "--first-parent", "--grep=^Stackgen-Source: ", "--format=%B")
        commit, tree, *_ = tips[branch]
        tips[branch] = _tip(commit, tree, checkout.text(*last, commit, "--"))._replace(edited=True)
    return tips


def fetch_in_order(
    checkout: Checkout, branches: Sequence[str], hint: str
) -> tuple[dict[str, Tip], list[str | None]]:
    """Does `fetch_tips`, and then `fetch_branch` for each, unless this clone has all that origin lists."""
    listed, heads = _heads(checkout, hint), [known_head(checkout, branch) for branch in branches]
    if all(heads) and heads == [*map(listed.get, branches)] and not is_shallow(checkout):
        theirs = {name: commit for name, commit in listed.items() if name.startswith(f"{BRANCHES}/")}
        tips = known_tips(checkout)
        if theirs == {name: None if tip.edited else tip.commit for name, tip in tips.items()}:
            return tips, heads
    return fetch_tips(checkout, hint), [fetch_branch(checkout, branch, hint) for branch in branches]


def known_tips(checkout: Checkout) -> dict[str, Tip]:
    """Returns the clusters' branches as this clone last fetched or pushed them."""
    form = "--format=%(refname)%00%(objectname)%00%(tree)%00%(contents)%00"
    fields = iter(checkout.fields("for-each-ref", form, _COPIES))
    return {
        name.strip().removeprefix(_COPIES): _tip(commit, tree, message)
        for name, commit, tree, message in zip(fields, fields, fields, fields, strict=True)
    }


def known_head(checkout: Checkout, branch: str) -> str | None:
    """Returns the commit of a branch as this clone last fetched or pushed it."""
    return checkout.commit_id(_WHOLE + branch)


def last_seen(checkout: Checkout, branch: str) -> str | None:
    """Is like `known_head`, but also takes what git itself has fetched."""
    return checkout.commit_id(f"refs/remotes/origin/{branch}") or known_head(checkout, branch)


def _refspec(branch: str) -> str:
    return f"+{_HEADS}{branch}:{_COPIES}{branch}"


def _tip(commit: str, tree: str, message: str) -> Tip:
    if not (found := _STAMP.search(message)):
        return Tip(commit, tree, None, edited=True)
    return Tip(commit, tree, Owner(found[1], found[2]), False, int(found[4] or 0), found[3])


def push_branches(checkout: Checkout, commits: Mapping[str, str]) -> tuple[list[str], str]:
    """Pushes without force. Returns the branches that moved, and what git said of the others.

    A host may refuse a whole push for its size, or for one branch in it. Such a batch is halved.
    """
    names = list(commits)
    pending = [names[start : start + BATCH] for start in range(0, len(names), BATCH)]
    done: list[str] = []
    said, refusals = "", 0
    while pending and refusals < _MOST_REFUSALS:
        batch = pending.pop(0)
        result = _push(checkout, {name: commits[name] for name in batch})
        rows = re.findall(rf"^(.)\t\S+:{_HEADS}(\S+)\t(.*)$", os.fsdecode(result.output), re.M)
        taken = [name for flag, name, _ in rows if flag != "!"]
        done += taken
        if len(taken) < len(batch):
            reasons = sorted({summary for flag, _, summary in rows if flag == "!"})
            said = str(failure(_PUSH, result._replace(errors="\n".join([result.errors, *reasons]))))
        refused = [name for _, name, summary in rows if summary.startswith("[remote ")] if rows else batch
        refusals = refusals + 1 if refused and not taken else 0
        if refusals and len(refused) > 1:
            pending[:0] = refused[: len(refused) // 2], refused[len(refused) // 2 :]
    copies = {name: _COPIES if name.startswith(f"{BRANCHES}/") else _WHOLE for name in done}
    _update_references(checkout, [f"update {where}{name} {commits[name]}" for name, where in copies.items()])
    return done, said


def _push(checkout: Checkout, commits: Mapping[str, str]) -> Result:
    """Pushes by one pattern, since git holds each single refspec against every reference of both sides."""
    folder = f"{_OUTGOING}{secrets.token_hex(8)}/"  # never one that a killed run has left
    made = _update_references(checkout, [f"create {folder}{name} {x}" for name, x in commits.items()])
    result = made if made.status else checkout.attempt(*_PUSH, f"{folder}*:{_HEADS}*")
    _update_references(checkout, [f"delete {folder}{name}" for name in commits])
    return result


def _update_references(checkout: Checkout, lines: Sequence[str]) -> Result:
    return checkout.attempt("update-ref", "--stdin", stdin=os.fsencode("".join(f"{x}\n" for x in lines)))
