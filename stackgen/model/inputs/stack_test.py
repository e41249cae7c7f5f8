"""This model defines the keys of a stack's test."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from stackgen.model.inputs.fields import Flag, Input, Text


class StackTestDocument(Input):
    """Each document of a `*.test.yaml` in a stack's folder gives the stack to one example cluster."""

    api_version: Literal["stackgen/v1"] | None = Field(None, description="The format's version.")
    name: Text = Field("", description="What the test shows. A file with several tests needs it on each.")
    cluster: dict[str, Any] | None = Field(
        None,
        description="A `Cluster` as in the inventory. It is called `test` unless it has a `name`, and runs "
        "the stack beside any `stacks` that it lists.",
    )
    expect: list[Text] | None = Field(None, description="Expressions that must all be true.")
    fails: Text | None = Field(None, description="Text of an error with which the cluster must be refused.")
    snapshot: Flag = Field(
        False, description="The rendered objects must be those that `stackgen test --update` saved."
    )
    deep: Flag = Field(False, description="Skip the test unless it is run with `--deep`.")
