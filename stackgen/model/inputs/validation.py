"""These functions check data against a model, and report each problem in plain words with its position."""

from __future__ import annotations

import types
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from stackgen.base.errors import InputError, Problem, suggest
from stackgen.base.tree import UNSET, Append, Map, Seq, Step, Template, dotted, kind_of, locate

M = TypeVar("M", bound=BaseModel)

_EXPECTED = {
    "string_type": ("text", "quote it"),
    "bool_type": ("true or false", "yes, no, on and off work too"),
    "int_type": ("a whole number", "write it without quotes"),
    "list_type": ("a list", "write [a, b], or one '- item' per line"),
    "dict_type": ("a map", "write 'key: value' lines"),
    "model_type": ("a map", "write 'key: value' lines"),
}


def validate(model: type[M], tree: Any) -> M:
    """Return data whose expressions have been evaluated as a `model`, or raise InputError."""
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        raise InputError.of(_problems(model, tree, error, None)) from None


def check_layer(model: type[BaseModel], tree: Map, evaluated: tuple[str, ...]) -> list[Problem]:
    """Return the problems of a document whose expressions have not been evaluated yet.

    Expressions are accepted only under the top-level keys in `evaluated`.
    """
    try:
        model.model_validate(_without_appends(tree))
    except ValidationError as error:
        return _problems(model, tree, error, evaluated)
    return []


def _without_appends(tree: Any) -> Any:
    if isinstance(tree, Append):
        return _without_appends(tree.items)
    if isinstance(tree, Map) and tree.dynamic:
        free = ("values", "vars")
        return {k: v if k in free and isinstance(v, Map) else _without_appends(v) for k, v in tree.items()}
    if isinstance(tree, Seq) and tree.dynamic:
        return [_without_appends(item) for item in tree]
    return tree


def _problems(
    model: type[BaseModel], tree: Any, error: ValidationError, evaluated: tuple[str, ...] | None
) -> list[Problem]:
    found: dict[tuple[Step, ...], Problem] = {}
    for detail in error.errors():
        path = _real_path(tree, detail["loc"], detail["type"] == "missing")
        pending = detail["input"] is UNSET or isinstance(detail["input"], Template)
        later = evaluated and path and path[0] in evaluated and (pending or "${{" in str(path[-1]))
        if later and detail["type"] != "extra_forbidden":
            continue
        found.setdefault(path, _describe(model, tree, path, detail))
    return list(found.values())


def _real_path(tree: Any, location: tuple[Step, ...], missing: bool) -> tuple[Step, ...]:
    """Return the path of an error in the user's document.

    Pydantic's location has further steps, which name a union's member or a shorthand's key.
    """
    path: list[Step] = []
    for step in location:
        tree = tree.items if isinstance(tree, Append) else tree
        if (isinstance(tree, dict) and step in tree) or (isinstance(tree, list) and isinstance(step, int)):
            tree = tree[step]  # type: ignore[index]
            path.append(step)
    return (*path, location[-1]) if missing else tuple(path)


def _describe(
    model: type[BaseModel], tree: Any, path: tuple[Step, ...], detail: Mapping[str, Any]
) -> Problem:
    kind, value, where = detail["type"], detail["input"], dotted(path) or "the document"
    inside = f" in {dotted(path[:-1])}" if len(path) > 1 else ""
    addon = str(path[1]) if len(path) > 1 and path[0] == "addons" else ""
    mark = locate(tree, *path, key=kind == "extra_forbidden" or "[key]" in detail["loc"])
    if kind == "extra_forbidden":
        message, hint = f"unknown key '{path[-1]}'{inside}", suggest(str(path[-1]), _keys(model, path[:-1]))
    elif kind == "missing":
        message, hint = f"'{path[-1]}' is missing{inside}", f"add '{path[-1]}:'"
    elif kind == "value_error":
        cause = detail["ctx"]["error"].args[0].problems[0]
        message, hint = f"{where}: {cause.message}", cause.hint
    elif value is UNSET or isinstance(value, Template):
        message, hint = f"{where} can't be an expression or !unset", "write the value itself"
    elif kind in _EXPECTED:
        expected, hint = _EXPECTED[kind]
        message = f"{where} must be {expected}, not {kind_of(value)}"
        if value is None:
            hint = "give it a value, or write !unset to drop an inherited one"
        elif kind == "string_type":
            hint = "write one value"
    else:
        message, hint = f"{where} is not valid", detail["msg"].replace("Input should be", "use")
    return Problem(message, mark, hint, addon=addon)


def _keys(model: Any, path: tuple[Step, ...]) -> list[str]:
    """Return the keys that the model accepts at `path`."""
    while get_origin(model) in (Annotated, Union, types.UnionType):
        model = get_args(model)[0]
    if get_origin(model) in (dict, list):
        return _keys(get_args(model)[-1], path[1:])
    fields = {field.alias: field.annotation for field in getattr(model, "model_fields", {}).values()}
    return _keys(fields.get(path[0]), path[1:]) if path else list(fields)
