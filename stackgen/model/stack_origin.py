"""Where a stack that `stackgen add` copied came from."""

from __future__ import annotations

from typing import Literal

from stackgen.model.inputs.fields import Input, Name, Text

ORIGIN_FILE = ".stackgen-origin.yaml"


class Origin(Input):
    """The catalogue's stack as it was when it was last taken, which is the base of the next merge."""

    api_version: Literal["stackgen/v1"] = "stackgen/v1"
    stack: Name  # in the catalogue
    stackgen: Text  # the version whose catalogue that was
    files: dict[str, str]
