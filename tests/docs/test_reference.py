"""The generated reference is current, and describes every key, command and option."""

import json

import click
import pytest

from scripts import reference
from stackgen.model.inputs.schemas import FILES, json_schema

COMMANDS = dict(reference.commands())


def test_the_reference_is_current():
    stale = [file.name for file, text in reference.pages().items() if file.read_text("utf-8") != text]
    assert not stale, "run `make docs`"


@pytest.mark.parametrize("name", FILES)
def test_every_key_has_a_description_that_editors_and_the_reference_both_show(name):
    schema = json.loads(json_schema(name))
    described = [
        (f"{model['title']}.{key}", key, field.get("description"))
        for model in (schema, *schema["$defs"].values())
        for key, field in model.get("properties", {}).items()
    ]
    assert len(described) > 50
    assert not [place for place, _, description in described if not description]
    listed = {
        (key, field.description)
        for model in reference.sections()
        for key, field in reference.keys(model).items()
    }
    assert not [place for place, key, description in described if (key, description) not in listed]


@pytest.mark.parametrize(("path", "command"), COMMANDS.items(), ids=COMMANDS)
def test_every_command_and_option_has_a_description(path, command):
    assert command.help, path
    assert not [each.opts for each in command.params if isinstance(each, click.Option) and not each.help]
