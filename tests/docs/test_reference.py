"""The reference names every key, command and option."""

import json
import re

import click
import pytest

from stackgen.cli import main
from stackgen.model.inputs.schemas import FILES, json_schema
from tests.docs import pages
from tests.project import REPO

# A key such as `name` is on most pages, so each model's keys must be on the page that is about it.
REFERENCE = "docs/inputs.md"
ELSEWHERE = {
    "docs/rollouts.md": ("RolloutSettings", "stackgen__model__rollout__Policy", "Wave", "Window"),
    "docs/policies.md": ("stackgen__model__policy__Policy", "StackOffer"),
    "docs/providers.md": ("Catalog",),
    "docs/workloads.md": ("Workloads", "WorkloadSwitches", "Proxy", "Toleration"),
    "docs/hubs.md": ("KubeconfigSecret",),
}


def models():
    found = {}
    for name in FILES:
        schema = json.loads(json_schema(name))
        found |= {name: schema, **schema["$defs"]}
    return {name: set(model["properties"]) for name, model in found.items() if "properties" in model}


def commands(command=main, path=""):
    children = getattr(command, "commands", {})
    if not children or not path:
        yield path, command
    for name, child in children.items():
        yield from commands(child, f"{path} {name}".strip())


@pytest.mark.parametrize(("model", "keys"), models().items(), ids=models())
def test_every_key_is_documented(model, keys):
    name = next((name for name, held in ELSEWHERE.items() if model in held), REFERENCE)
    page = pages.read(name)
    named = set(re.findall(r"\w+", " ".join(page.spans)))
    shown = {key for block in page.blocks for key in re.findall(r"(\w+):", block.text)}
    assert not keys - named - shown, f"not in {name}"


def synopsis(path):
    """The code in the rows of docs/commands.md that start with a command."""
    rows = [line.split(" | ") for line in (REPO / "docs/commands.md").read_text().splitlines()]
    starts = re.compile(rf"\| `{path or 'stackgen'}( [A-Z\[][^`]*)?`$")
    return " ".join(" ".join(row) for row in rows if starts.match(row[0]))


@pytest.mark.parametrize(("path", "command"), list(commands()), ids=[path for path, _ in commands()])
def test_every_command_has_a_row_with_exactly_its_options(path, command):
    row = synopsis(path)
    assert row, f"docs/commands.md has no row for `{path}`"
    for shared in re.findall(r"\*(\w+)\*", row):
        row += shared_options(shared)
    listed = set(re.findall(r"`(--?[A-Za-z][\w-]*)", row))
    options = [set(each.opts) for each in command.params if isinstance(each, click.Option)]
    assert not [names for names in options if not names & listed]
    assert not listed - set().union(*options)


def shared_options(name):
    lines = (REPO / "docs/commands.md").read_text().splitlines()
    return " ".join(line.split(" | ")[1] for line in lines if line.startswith(f"| *{name}* |"))
