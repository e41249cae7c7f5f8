"""Install the programs that other commands run, and say which are in use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from stackgen.adapters.tools.find import DEFAULT_GROUP, look_for, prefix_of, tools_folder
from stackgen.adapters.tools.pins import Tool, pinned_tools
from stackgen.base.errors import InputError, suggest


class Program(NamedTuple):
    name: str
    pinned: str  # the version that `tools install` gives
    needed_for: str
    path: Path | None  # of the one that stackgen would run
    installed: bool  # that one is the pinned one


def install_tools(names: Sequence[str], note: Callable[[str], None]) -> list[Program]:
    """Installs the named tools or groups, by default those of `--deep`, and returns their programs."""
    from stackgen.adapters.tools.install import install

    tools = _named(names or [DEFAULT_GROUP])
    for tool in tools:
        fetched = install(tool, tools_folder())
        note(f"Installed {tool.name} {tool.version}." if fetched else f"{tool.name} {tool.version} is there.")
    return _programs(tools)


def list_tools() -> list[Program]:
    """Returns every program that stackgen may run, with where it is."""
    return _programs([*pinned_tools().values()])


def _named(names: Sequence[str]) -> list[Tool]:
    tools = pinned_tools().values()
    known = {name for tool in tools for name in (tool.name, tool.needed_for)}
    for name in names:
        if name not in known:
            raise InputError(f"there is no tool '{name}'", hint=suggest(name, known))
    return [tool for tool in tools if tool.name in names or tool.needed_for in names]


def _programs(tools: list[Tool]) -> list[Program]:
    found = ((tool, name, look_for(name)) for tool in tools for name in tool.programs)
    return [
        Program(
            name, tool.version, tool.needed_for, path, path == prefix_of(tool, tools_folder()) / "bin" / name
        )
        for tool, name, path in found
    ]
