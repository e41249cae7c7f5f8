"""Today's program offers all that each release did. Additions pass, and removals fail."""

import os
import sys

import pytest

from stackgen import __version__
from tests.bed import process
from tests.bed.agent import Agent
from tests.compatibility import surface, tours
from tests.compatibility.accepted import ACCEPTED
from tests.compatibility.stored import RELEASES, read
from tests.project import REPO


def lost(release, name, today):
    released = read(release / "surface" / f"{name}.yaml")
    assert released
    return surface.lost(released, today)


def test_every_release_is_found():
    assert {release.name for release in RELEASES} >= ACCEPTED.keys()


def test_commands_arguments_and_flags(release):
    assert lost(release, "commands", surface.commands()) == []


def test_the_action_and_the_hooks(release):
    assert lost(release, "integrations", surface.integrations(lambda path: (REPO / path).read_text())) == []


def test_it_runs_as_a_module():
    assert process.run(sys.executable, "-m", "stackgen", "--version").stdout == f"stackgen {__version__}\n"


def test_a_variable_names_the_actor(fleet, monkeypatch):
    monkeypatch.setenv("STACKGEN_ACTOR", "night-job")
    fleet.run("rollout", "pause", "--channel", "stable", "--commit")
    assert fleet.json("rollout", "history")["events"][-1]["actor"] == "night-job"


@pytest.mark.parametrize("tour", [*tours.OFFLINE, *tours.WITH_PROGRAMS])
def test_keys_exit_codes_and_json_fields(release, fleet, tour, request, monkeypatch):
    for program in ("helm", "kustomize") if tour in tours.WITH_PROGRAMS else ():
        monkeypatch.setenv("PATH", str(request.getfixturevalue(program).parent), prepend=os.pathsep)
    tour(visit := tours.Visit(fleet, release))
    assert lost(release, tour.__name__, visit.table) == []


def test_the_agents_routes_metrics_and_log_and_verify(release, fleet, apiserver):
    fleet.run("render")
    tours.watching(visit := tours.Visit(fleet, release), apiserver, Agent)
    assert lost(release, "watching", visit.table) == []


@pytest.mark.parametrize(
    ("today", "missed"),
    [
        ({"run": [], "run -a": ["value", "env A"], "run -b": [], "new": [], "new -c": ["required"]}, []),
        ({"run": []}, ["run -a is gone"]),
        ({"run": [], "run -a": ["flag"]}, ["run -a lost 'value'"]),
        ({"run": [], "run -a": ["value", "required"]}, ["run -a is now required"]),
        ({"run": [], "run -a": ["value"], "run -b": ["required"]}, ["run -b is now required"]),
    ],
)
def test_what_counts_as_lost(today, missed):
    assert surface.lost({"run": [], "run -a": ["value"]}, today) == missed
