"""Keep one comment with the plan on a pull request."""

from __future__ import annotations

import os
import re
from pathlib import Path

from stackgen.adapters.remote.forge import PullRequest, find_forge
from stackgen.base.errors import InputError

MARKER = "<!-- stackgen plan -->"
REHEARSAL_MARKER = "<!-- stackgen rehearsal -->"
_MOST_BYTES = 64_000  # more than any plan; with the notes, less than GitHub takes


def comment(file: Path, key: str, number: int | None, rehearsal: Path | None = None) -> list[tuple[int, str]]:
    """Posts the plan in `file` and any `rehearsal` as a comment, or updates the earlier one with this `key`.

    It returns each pull request's number, and whether its comment was `created`, `updated` or `unchanged`.
    """
    if not re.fullmatch(r"\w+(?:[./-]\w+)*", key):
        raise InputError(f"'{key}' can't be a key", hint="use words joined by '-', '.' or '/'")
    marker, plan = f"<!-- stackgen plan: {key} -->\n", _read(file, MARKER)
    if plan and rehearsal:
        plan += "\n" + _rehearsal_below(plan, _read(rehearsal, REHEARSAL_MARKER))
    forge, done = find_forge(os.environ), []
    with forge.client:
        for pull in [PullRequest(number)] if number else forge.current():
            body = marker + _text(plan, pull)
            old = next((c for c in forge.own_comments(pull.number) if c["body"].startswith(marker)), None)
            if old and old["body"].strip() == body.strip():
                done.append((pull.number, "unchanged"))
                continue
            forge.write(pull.number, old["id"] if old else None, body)
            done.append((pull.number, "updated" if old else "created"))
    return done


def _read(file: Path, marker: str) -> str:
    """Returns the plan or rehearsal in a file, or empty text if there is none.

    The file may come from a fork's run, so a link or anything else than a plan counts as no plan.
    """
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _MOST_BYTES:
        return ""
    first, _, rest = file.read_text(encoding="utf-8-sig", errors="replace").partition("\n")
    return rest if first == marker else ""


def _rehearsal_below(plan: str, rehearsal: str) -> str:
    """Returns a rehearsal's text, or only its summary if the whole would not fit below the plan."""
    if not rehearsal:
        return (
            "### stackgen rehearse\n\n**There is no rehearsal**, because the job failed. Its log says why.\n"
        )
    if len((plan + rehearsal).encode()) <= _MOST_BYTES:
        return rehearsal
    return rehearsal.partition("\n####")[0][:800] + "\nThe rest doesn't fit here. The job's log has it.\n"


def _text(plan: str, pull: PullRequest) -> str:
    """Returns the comment's text.

    Without a plan it says so, because an earlier commit's plan must not stay up when this one has none.
    """
    plan = plan or "### stackgen plan\n\n**There is no plan**, because the job failed. Its log says why.\n"
    # Above the plan, where nothing in the plan can hide it.
    notes = [
        f"For commit {pull.commit}." if pull.commit else "",
        f"[The job's log]({pull.log})." if pull.log else "",
        "It ran the fork's own pipeline: trust it only if that is unchanged." if pull.from_fork else "",
    ]
    return "\n\n".join(filter(None, [" ".join(filter(None, notes)), plan]))
