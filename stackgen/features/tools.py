"""Install the programs that other commands run, and say which are in use."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stackgen.adapters.parallel import Reporter, map_all
from stackgen.adapters.tools import flux
from stackgen.adapters.tools.find import DEFAULT_GROUP, look_for, prefix_of, tools_folder
from stackgen.adapters.tools.install import install
from stackgen.adapters.tools.kubernetes import nearest, pinned_versions
from stackgen.adapters.tools.pins import Tool, pinned_tools
from stackgen.base.errors import ExternalError, InputError, suggest
from stackgen.model.flux_versions import CONTROLLERS, NEWEST, FluxVersion, parse_flux_version
from stackgen.model.kubernetes_apis import minor_of

REHEARSE = "rehearse"


class Program(NamedTuple):
    name: str
    pinned: str  # the version that `tools install` gives
    needed_for: str
    path: Path | None  # of the one that stackgen would run
    installed: bool  # that one is the pinned one


def install_tools(names: Sequence[str], start: Path, reporter: Reporter) -> list[Program]:
    """Installs the named tools or groups, by default those of `--deep`, and returns their programs.

    For rehearsals, it takes the versions that the fleet around `start` runs.
    """
    names = names or [DEFAULT_GROUP]
    wanted = [version for name in names if name.startswith("flux-") and (version := _flux_named(name))]
    tools = _named([name for name in names if not name.startswith("flux-")])
    if sys.platform != "linux" and (wanted or REHEARSE in names):
        raise ExternalError("rehearsals run only on Linux", hint="use CI, a container or a virtual machine")
    if REHEARSE in names:
        versions = _versions_in_use(start, reporter)
        servers = {_server_for(kubernetes, reporter) for kubernetes in sorted({x or "" for x, _ in versions})}
        unused = {tool for tool in pinned_versions() if tool.name not in names} - servers
        tools = [tool for tool in dict.fromkeys([*_named([DEFAULT_GROUP]), *tools]) if tool not in unused]
        wanted += [] if flux.is_overridden() else [version for _, version in versions]
    releases = sorted(set(map(flux.release_of, wanted)))
    for tool in tools:
        title = f"{tool.name.partition('-1.')[0]} {tool.version}"
        reporter.note(f"Installed {title}." if install(tool, tools_folder()) else f"{title} is there.")
    for release in releases:
        fetched = flux.install_flux(release, tools_folder())
        reporter.note(f"Installed Flux {release}." if fetched else f"Flux {release} is there.")
    return _programs(tools) + _controllers(releases)


def list_tools() -> list[Program]:
    """Returns every program that stackgen may run, with where it is.

    Of Kubernetes and Flux it lists the installed versions, or else the newest.
    """
    servers = pinned_versions()
    shown = [tool for tool in servers if prefix_of(tool, tools_folder()).is_dir()] or servers[:1]
    tools = [tool for tool in pinned_tools().values() if tool in shown or tool not in servers]
    return _programs(tools) + _controllers(
        [*flux.installed_releases()] or [flux.release_of(FluxVersion(NEWEST))]
    )


def _flux_named(name: str) -> FluxVersion:
    if not (version := parse_flux_version(name.removeprefix("flux-"))):
        raise InputError(f"there is no tool '{name}'", hint="write it like flux-2.9 or flux-2.9.4")
    return version


def _versions_in_use(start: Path, reporter: Reporter) -> set[tuple[str | None, FluxVersion]]:
    """Returns the clusters' versions of Kubernetes and Flux, or the newest if no cluster renders."""
    from stackgen.adapters.disk.files import DiskFiles, find_fleet
    from stackgen.compiler.pipeline import Compiler
    from stackgen.model.selection import Selection

    def versions(name: str) -> tuple[str | None, FluxVersion] | None:
        built, _ = compiler.compile(name)
        return (built.plan.cluster.kubernetes, built.plan.flux_version) if built else None

    found = set()
    with suppress(InputError):
        compiler = Compiler.load(DiskFiles(find_fleet(start)), Selection())
        found = set(filter(None, map_all(versions, [*compiler.fleet.clusters], "Reading", reporter)))
    return found or {(None, FluxVersion(NEWEST))}


def _server_for(kubernetes: str, reporter: Reporter) -> Tool:
    tool = nearest(pinned_versions(), kubernetes)
    if kubernetes and minor_of(kubernetes) != minor_of(tool.version):
        reporter.note(f"Kubernetes {tool.version} is the nearest to {kubernetes} that stackgen can install.")
    return tool


def _named(names: Sequence[str]) -> list[Tool]:
    tools = pinned_tools().values()
    known = {name for tool in tools for name in (tool.name, tool.needed_for)}
    for name in names:
        if name not in known:
            raise InputError(f"there is no tool '{name}'", hint=suggest(name, known))
    return [tool for tool in tools if tool.name in names or tool.needed_for in names]


def _programs(tools: list[Tool]) -> list[Program]:
    programs = []
    for tool, name in ((each, name) for each in tools for name in each.programs):
        own = prefix_of(tool, tools_folder()) / "bin" / name
        path = own if own.is_file() else look_for(name)
        programs.append(Program(name, tool.version, tool.needed_for, path, path == own))
    return programs


def _controllers(releases: Sequence[str]) -> list[Program]:
    programs = []
    for release in releases:
        folder = None
        with suppress(ExternalError):
            folder = flux.find_flux(_flux_named(release)).folder
        own = folder == tools_folder() / f"flux-{release}" / "bin"
        programs += [Program(name, release, REHEARSE, folder and folder / name, own) for name in CONTROLLERS]
    return programs
