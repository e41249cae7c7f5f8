"""The commits that people name, and those of the output that they stand for."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Sequence

from stackgen.adapters.git import log
from stackgen.adapters.git.checkout import Checkout
from stackgen.base.errors import InputError
from stackgen.model.fleet_rollout import short
from stackgen.output.delivery.published import INPUTS
from stackgen.output.staged.committed import CommittedOutputs


def facts_of(outputs: CommittedOutputs, commits: Sequence[str]) -> dict[str, dict[str, str]]:
    """Returns the time and the subject of each commit."""
    described = log.describe(outputs.checkout, commits)
    return {x.id: {"time": x.time, "subject": x.message.partition("\n")[0]} for x in described}


def carrier_of(outputs: CommittedOutputs, revision: str, inputs: Checkout | None) -> str | None:
    """Returns the first commit of the output that has a commit, be that the output's or the inputs'."""
    found = (
        (x, x.commit_id(revision)) for x in (outputs.checkout, inputs) if x and not revision.startswith("-")
    )
    checkout, commit = next(((x, commit) for x, commit in found if commit), (None, None))
    if not checkout or not commit:
        raise InputError(f"there is no commit '{revision}'", hint="`stackgen rollout status` lists the queue")
    if outputs.has(commit):
        index = bisect_left(outputs.commits, outputs.position(commit), key=outputs.position)
    else:

        def has_it(candidate: str) -> bool:
            [described] = log.describe(outputs.checkout, [candidate])
            source = re.search(rf"^{INPUTS}: (\w+)$", described.message, re.M)
            return bool(source and log.is_ancestor(checkout, commit, source[1]))

        index = bisect_left(outputs.commits, True, key=has_it)
    return outputs.commits[index] if index < len(outputs.commits) else None


def output_commit(outputs: CommittedOutputs, revision: str, inputs: Checkout | None) -> str:
    """Returns the full id of a commit that changed the output, and raises for any other."""
    carrier = carrier_of(outputs, revision, inputs)
    if not carrier or carrier != outputs.checkout.commit_id(revision):
        hint = f"it was rendered in {short(carrier)}" if carrier else f"the newest is {short(outputs.tip)}"
        raise InputError(f"'{revision}' is not a commit that changed the output", hint=hint)
    return carrier
