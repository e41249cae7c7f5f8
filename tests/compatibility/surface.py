"""What a program offers, as a table of names and their traits, and what one table lacks of another.

As a script it prints the commands of the stackgen that its interpreter has.
"""

import json
from collections import defaultdict

import click
import yaml

from stackgen.cli import main

# The one trait that breaks users by appearing. A name that has it is written "<owner> <own name>".
REQUIRED = "required"
_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


def lost(released, today):
    """Return, in words, what a user of `released` would miss in `today`."""
    found = [f"{name} is gone" for name in released if name not in today]
    for name, traits in today.items():
        before = released.get(name, [])
        found += [f"{name} lost '{trait}'" for trait in before if trait not in (*traits, REQUIRED)]
        if REQUIRED in traits and REQUIRED not in before and name.rpartition(" ")[0] in released:
            found.append(f"{name} is now required")
    return found


def commands(command=main, name="stackgen", parent=None):
    """Return every command, with its arguments by position and its options by each spelling."""
    context = click.Context(command, parent, **command.context_settings)
    table, position = {name: []}, 0
    for parameter in command.get_params(context):
        info = parameter.to_info_dict()
        traits = [f"choice {choice}" for choice in info["type"].get("choices", ())]
        traits += [REQUIRED] * info["required"] + ["repeatable"] * (info["multiple"] or info["nargs"] < 0)
        if isinstance(info["default"], str | int | float) and info["default"] is not False:
            traits.append(f"default {info['default']}")
        if info["envvar"]:
            traits.append(f"env {info['envvar']}")
        if isinstance(parameter, click.Argument):
            position += 1
            table[f"{name} argument-{position}"] = traits
            continue
        first, *others = sorted(info["opts"], key=len, reverse=True)
        table |= {f"{name} {opposite}": ["flag"] for opposite in info["secondary_opts"]}
        table[f"{name} {first}"] = ["flag" if info["is_flag"] else "value", *traits]
        table |= {f"{name} {other}": [f"short for {first}"] for other in others}
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            table |= commands(command.get_command(context, each), f"{name} {each}", context)
    return table


def keys(name, schema):
    """Return every key of a JSON Schema by its path, with its types, choices and default."""
    table = defaultdict(set)

    def walk(node, path, seen):
        traits = table[path]
        if not isinstance(node, dict):
            return
        if (reference := node.get("$ref")) and reference not in seen:
            walk(schema["$defs"][reference.rpartition("/")[2]], path, {*seen, reference})
        for branch in (*node.get("anyOf", ()), *node.get("oneOf", ()), *node.get("allOf", ())):
            walk(branch, path, seen)
        types = node.get("type", [])
        traits.update([types] if isinstance(types, str) else types)
        traits.update(f"choice {choice}" for choice in node.get("enum", ()))
        if "const" in node:
            traits.add(f"choice {node['const']}")
        if node.get("default") not in (None, "", [], {}):
            traits.add(f"default {node['default']}")
        for key, child in node.get("properties", {}).items():
            walk(child, f"{path} {key}", seen)
        for key in node.get("required", ()):
            table[f"{path} {key}"].add(REQUIRED)
        for child in (node.get("additionalProperties"), *node.get("patternProperties", {}).values()):
            if isinstance(child, dict):
                walk(child, f"{path} *", seen)
        if "items" in node:
            walk(node["items"], f"{path} []", seen)

    walk(schema, name, set())
    return {path: sorted(traits) for path, traits in table.items()}


def fields(name, *documents):
    """Return every field of JSON documents by its path, with its types. The document's kind is a trait."""
    table = defaultdict(set)

    def walk(value, path):
        table[path].update([] if value is None else [_JSON_TYPES[type(value)]])
        if isinstance(value, dict):
            for key, child in value.items():
                walk(child, f"{path} {key}")
        elif isinstance(value, list):
            for child in value:
                walk(child, f"{path} []")

    for document in documents:
        walk(document, name)
        table[name].update(f"{key} {document[key]}" for key in ("apiVersion", "kind") if key in document)
    return {path: sorted(traits) for path, traits in table.items()}


def integrations(read):
    """Return the action's inputs and the pre-commit hooks. `read` gives a file of the repository."""
    table = {"action": []}
    for name, given in yaml.safe_load(read("action.yml"))["inputs"].items():
        table[f"action {name}"] = [REQUIRED] if given.get("required") else [f"default {given.get('default')}"]
    for hook in yaml.safe_load(read(".pre-commit-hooks.yaml")):
        table[f"hook {hook['id']}"] = [" ".join([hook["entry"], *hook["args"]])]
    return table


if __name__ == "__main__":
    print(json.dumps(commands()))
