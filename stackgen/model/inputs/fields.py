"""These types check and convert the values of keys, such as names, labels and booleans."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema
from pydantic.alias_generators import to_camel

from stackgen.base.errors import InputError
from stackgen.base.tree import Map, as_text


class Input(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        extra="forbid",
        frozen=True,
        strict=True,
        defer_build=True,
    )


def _spelling(value: Any) -> Any:
    return as_text(value) if isinstance(value, int | float) else value


def _spellings(value: Any) -> Any:
    return {**value, **value.spellings} if isinstance(value, Map) and value.spellings else value


def to_flag(value: Any) -> Any:
    """Turn words such as `yes`, `no`, `on` and `off` into booleans, and return anything else unchanged."""
    if isinstance(value, str):
        word = value.lower()
        if word in ("true", "yes", "y", "on", "false", "no", "n", "off"):
            return word in ("true", "yes", "y", "on")
    return value


def _matching(pattern: str, longest: int, what: str, hint: str) -> Callable[[str], str]:
    compiled = re.compile(pattern, re.A)

    def check(text: str) -> str:
        if len(text) > longest:
            raise InputError(f"'{text}' is too long for {what}", hint=f"use at most {longest} characters")
        if not compiled.fullmatch(text):
            raise InputError(f"'{text}' is not valid as {what}", hint=hint)
        return text

    return check


def checked(check: Callable[[Any], object]) -> AfterValidator:
    """Wrap a check that raises InputError as a validator, so that pydantic goes on to find other errors."""

    def validate(value: Any) -> Any:
        try:
            check(value)
        except InputError as error:
            raise ValueError(error) from None
        return value

    return AfterValidator(validate)


_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_LABEL}(?:\.{_LABEL})*"
_LABEL_VALUE = r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?"
_LOWER = "use lower-case letters, digits and '-', with a letter or digit at each end"
_ANY_CASE = "use letters, digits, '-', '_' and '.', with a letter or digit at each end"

check_namespace = _matching(_LABEL, 63, "a namespace", _LOWER)
check_object_name = _matching(_SUBDOMAIN, 253, "an object's name", _LOWER)
check_addon_name = _matching(_SUBDOMAIN, 63, "an addon's name", _LOWER)
check_name = _matching(_LABEL_VALUE, 63, "a name", _ANY_CASE)
check_label_key = _matching(
    rf"(?:{_SUBDOMAIN}/)?(?=.{{1,63}}$){_LABEL_VALUE}", 317, "a label's key", _ANY_CASE
)
check_label_value = _matching(f"(?:{_LABEL_VALUE})?", 63, "a label's value", _ANY_CASE)

_SCALAR = WithJsonSchema({"type": ["string", "number", "boolean"]})
_FLAG = WithJsonSchema({"enum": [True, False, "yes", "no", "on", "off"]})

Text = Annotated[str, BeforeValidator(_spelling), _SCALAR]
Flag = Annotated[bool, BeforeValidator(to_flag), _FLAG]
TextMap = Annotated[dict[str, Text], BeforeValidator(_spellings)]
Name = Annotated[Text, checked(check_name)]
Namespace = Annotated[Text, checked(check_namespace)]
ObjectName = Annotated[Text, checked(check_object_name)]
LabelKey = Annotated[str, checked(check_label_key)]
Labels = Annotated[dict[LabelKey, Annotated[Text, checked(check_label_value)]], BeforeValidator(_spellings)]
Annotations = Annotated[dict[LabelKey, Text], BeforeValidator(_spellings)]
