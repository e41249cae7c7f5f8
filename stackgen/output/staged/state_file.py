"""The file on the state's branch."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from stackgen.base import limits
from stackgen.base.errors import InputError, Mark
from stackgen.base.tree import dotted
from stackgen.model.fleet_rollout import FleetRollout
from stackgen.model.inputs.documents import API_VERSION
from stackgen.model.inputs.formats import check_format
from stackgen.model.layout import STATE_BRANCH

FILE = "rollout.json"
RESET = "or run `stackgen rollout reset --push`, which starts again from what the clusters have"


class DamagedStateError(InputError):
    """This is raised for a state that can't be read, and that is no newer stackgen's."""


def parse_state(content: bytes, path: str) -> FleetRollout:
    file = f"{STATE_BRANCH}:{path}"
    hint = f"revert the commit that did that, {RESET}"
    if len(content) > limits.FILE_BYTES:
        message = f"the rollout's state is over {limits.FILE_BYTES >> 20} MiB; nothing was moved"
        raise DamagedStateError(message, Mark(file), hint)
    check_format(content.decode(errors="replace"), file)
    try:
        return FleetRollout.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = f"{dotted(first['loc'])}: " if first["loc"] else ""
        message = f"the rollout's state is damaged ({where}{first['msg']}); nothing was moved"
        raise DamagedStateError(message, Mark(file), hint) from None


def dump_state(state: FleetRollout) -> bytes:
    """Returns the file, with a line for each wave and each cluster."""
    data: dict[str, Any] = {"apiVersion": API_VERSION} | state.model_dump(
        mode="json", by_alias=True, exclude_defaults=True
    )
    lines = []
    for key, value in data.items():
        entries = (
            sorted(value.items())
            if key in ("clusters", "adopted")
            else value.items()
            if key == "waves"
            else ()
        )
        inner = ",\n".join(f"    {json.dumps(name)}: {json.dumps(entry)}" for name, entry in entries)
        lines.append(f'  "{key}": ' + (f"{{\n{inner}\n  }}" if inner else json.dumps(value)))
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def commits_in(state: FleetRollout) -> Iterator[str]:
    """Yields the commits of the output that the state can't do without."""
    yield state.seen
    yield from (hotfix.commit for hotfix in state.hotfixes)
    editions = {x for member in state.clusters.values() for x in (member.edition, member.good)}
    editions |= {x for wave in state.waves.values() for x in (wave.edition, wave.passed)}
    yield from (commit for edition in editions for commit in edition.commits)
