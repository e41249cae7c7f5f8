"""A stack's `varsSchema`."""

from __future__ import annotations

import json
from functools import lru_cache
from itertools import islice
from typing import Any

from stackgen.base.errors import InputError, Problems
from stackgen.base.tree import Map, dotted, locate
from stackgen.compiler.resolve.schema_cost import SchemaCost
from stackgen.compiler.resolve.variables import Variables
from stackgen.model.fleet import Stack

_MOST_ERRORS = 1000


def check_vars(stack: Stack, variables: Variables, problems: Problems) -> None:
    """Reports where a cluster's vars break the stack's `varsSchema`, or contradict themselves."""
    schema = stack.document.get("varsSchema")
    if not schema:
        variables.settled(problems, set())
        return
    cost = _cost(stack)
    validator = _validator(stack)
    before = len(problems)
    values = variables.settled(problems, {*schema.get("properties", ()), *schema.get("required", ())})
    if len(problems) > before:
        return
    cost.check(values)
    for error in islice(validator.iter_errors(_plain(values)), _MOST_ERRORS):
        rule = locate(schema, *error.schema_path)
        path = dotted(["vars", *error.instance_path])
        if error.instance_path:
            hint = f"stack '{stack.name}' asks for this at {rule}"
            problems.error(f"{path}: {error.message}", locate(values, *error.instance_path) or rule, hint)
        else:
            hint = "set it under `vars` in stackgen.yaml, a group or the cluster"
            problems.error(f"{path} of stack '{stack.name}': {error.message}", rule, hint)


def _plain(tree: Map) -> Any:
    return json.loads(json.dumps(tree))


@lru_cache(maxsize=256)
def _cost(stack: Stack) -> SchemaCost:
    cost = SchemaCost(stack.document["varsSchema"], locate(stack.document, "varsSchema"))
    cost.check({})  # before the schema is compiled, which follows references too
    return cost


@lru_cache(maxsize=256)
def _validator(stack: Stack) -> Any:
    import jsonschema_rs

    schema = stack.document["varsSchema"]
    mark = locate(stack.document, "varsSchema")
    if schema.dynamic:
        raise InputError("varsSchema can't hold expressions or tags", mark, "write plain JSON Schema")
    try:
        return jsonschema_rs.validator_for(_plain(schema), retriever=_offline, validate_formats=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        where = locate(schema, *getattr(error, "instance_path", ())) or mark
        reason = str(getattr(error, "message", error)).splitlines()[0]
        raise InputError(
            f"varsSchema is not valid: {reason}", where, "write JSON Schema, 2020-12 by default"
        ) from None


def _offline(uri: str) -> Any:
    raise ValueError("a $ref must stay inside the schema")
