"""These models define the keys of `policies` in `stackgen.yaml`."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from stackgen.base.selector import parse_selector
from stackgen.model.inputs.addon import VersionRange
from stackgen.model.inputs.fields import Flag, Input, Name, ObjectName, Text, TextMap, checked


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _named(value: Any) -> Any:
    """Turn a list of names and maps into one map, in which a bare name has the value None."""
    if not isinstance(value, list) or not all(isinstance(entry, str | int | dict) for entry in value):
        return value
    entries = (entry if isinstance(entry, dict) else {str(entry): None} for entry in value)
    return {name: more for entry in entries for name, more in entry.items()}


Texts = Annotated[list[Text], BeforeValidator(_listed, json_schema_input_type=Text | list[Text])]
_Allowed = dict[str, Texts | None]
Allowed = Annotated[_Allowed, BeforeValidator(_named, json_schema_input_type=_Allowed | list[str | _Allowed])]


class StackOffer(Input):
    versions: VersionRange | None = Field(None, description="The range of releases that may be chosen.")
    channels: list[Name] = Field(default_factory=list, description="The channels that may be chosen.")
    working_copy: Flag | None = Field(
        None,
        description="Whether the working copy may be chosen; by default only if neither `versions` nor "
        "`channels` is given.",
    )
    optional: Flag = Field(False, description="Whether the stack may be dropped with `!unset`.")


_Offers = dict[str, StackOffer | None]
Offers = Annotated[_Offers, BeforeValidator(_named, json_schema_input_type=_Offers | list[str | _Offers])]


class Policy(Input):
    """A policy says what the files of one inventory folder may do. Everything else is denied.

    `stacks`, `vars`, `labels`, `settings` and an addon's fields may each be written as a list of names.
    """

    clusters: Texts | None = Field(
        None, description="The folder may change, or create, the clusters whose names match these globs."
    )
    selector: Annotated[Text, checked(parse_selector)] | None = Field(
        None,
        description="It may change the clusters that match by the provider's labels. With `clusters`, both "
        "must match; with neither, no cluster does.",
    )
    stacks: Offers = Field(default_factory=dict, description="The stacks that it may choose.")
    vars: Allowed = Field(default_factory=dict, description="The vars that it may set, and read.")
    labels: Allowed = Field(default_factory=dict, description="The labels that it may set.")
    required_labels: TextMap = Field(
        default_factory=dict,
        description="Labels that each cluster that it describes must carry. Use them to keep the clusters "
        "that a tenant creates in the provider's groups.",
    )
    addons: dict[str, Allowed] = Field(
        default_factory=dict,
        description="The fields that it may set on the provider's addons, by a glob of their names. An "
        "instance goes by its own name, so `ingress` does not cover `ingress-internal`.",
    )
    own_addons: dict[str, Allowed] = Field(
        default_factory=dict,
        description="The addons that it may define, by a glob of their names, and their fields. A name that"
        " the provider defines is never its own.",
    )
    default_service_account: ObjectName | None = Field(
        None, description="The account that applies those of its own addons that name none."
    )
    require_service_account: Flag = Field(
        False, description="Refuse an addon of its own that has no `serviceAccount`."
    )
    settings: Allowed = Field(
        default_factory=dict,
        description="Other keys of a `Cluster` or `Group` that it may set, such as `kubernetes` or "
        "`flux.version`.",
    )
    reads: Texts = Field(
        default_factory=list, description="What else its expressions may read, such as `vars.region`."
    )
    max_priority: int = Field(0, description="The highest priority that it may give its groups.")
