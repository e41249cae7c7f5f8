"""The keys of `policies` in `stackgen.yaml`."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from stackgen.base.selector import parse_selector
from stackgen.model.inputs.addon import VersionRange
from stackgen.model.inputs.fields import Flag, Input, Name, Text, TextMap, checked


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _named(value: Any) -> Any:
    """A list holds names, and maps for those that need more."""
    if not isinstance(value, list) or not all(isinstance(entry, str | int | dict) for entry in value):
        return value
    entries = (entry if isinstance(entry, dict) else {str(entry): None} for entry in value)
    return {name: more for entry in entries for name, more in entry.items()}


Texts = Annotated[list[Text], BeforeValidator(_listed, json_schema_input_type=Text | list[Text])]
_Allowed = dict[str, Texts | None]
Allowed = Annotated[_Allowed, BeforeValidator(_named, json_schema_input_type=_Allowed | list[str | _Allowed])]


class StackOffer(Input):
    versions: VersionRange | None = Field(None, description="The releases that may be chosen.")
    channels: list[Name] = Field(default_factory=list, description="The channels that may be chosen.")
    working_copy: Flag | None = Field(None, description="By default, only if neither of those is given.")
    optional: Flag = Field(False, description="It may be dropped with !unset.")


_Offers = dict[str, StackOffer | None]
Offers = Annotated[_Offers, BeforeValidator(_named, json_schema_input_type=_Offers | list[str | _Offers])]


class Policy(Input):
    """What the files of one inventory folder may do. Everything else is denied."""

    clusters: Texts | None = Field(None, description="The clusters that they may touch, as globs.")
    selector: Annotated[Text, checked(parse_selector)] | None = Field(
        None, description="The same, by the labels that ungoverned files give."
    )
    stacks: Offers = Field(default_factory=dict, description="The stacks that they may choose.")
    vars: Allowed = Field(default_factory=dict, description="The vars that they may set, and read.")
    labels: Allowed = Field(default_factory=dict, description="The labels that they may set.")
    required_labels: TextMap = Field(default_factory=dict, description="What their clusters must carry.")
    addons: dict[str, Allowed] = Field(
        default_factory=dict, description="By a glob of the provider's addons, the fields that they may set."
    )
    own_addons: dict[str, Allowed] = Field(
        default_factory=dict, description="The same, for addons that they define."
    )
    settings: Allowed = Field(default_factory=dict, description="Other keys of a Cluster or Group.")
    reads: Texts = Field(default_factory=list, description="What else their expressions may read.")
    max_priority: int = Field(0, description="The highest priority of their groups.")
