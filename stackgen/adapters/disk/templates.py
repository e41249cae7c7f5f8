"""The templates that come with stackgen."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from stackgen.yamlio.emit import emit_value

_PACKAGE = Path(__file__).parents[2]
FOLDER = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"


@cache
def _environment() -> jinja2.Environment:
    """Returns the Jinja2 environment of the shipped templates.

    They write files that are full of `${{ }}`, so their own delimiters are `<< >>` and `<% %>`.
    """
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        variable_start_string="<<",
        variable_end_string=">>",
        block_start_string="<%",
        block_end_string="%>",
        comment_start_string="<#",
        comment_end_string="#>",
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html"]),
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["yaml"] = lambda value: emit_value(value).strip()
    return environment


def render_shipped(name: str, /, **values: Any) -> str:
    return _environment().get_template(name).render(values)


def render_folder(name: str, **values: Any) -> dict[str, str]:
    """Renders every shipped template under the folder `name`, by its path in that folder."""
    files = sorted(
        path.relative_to(FOLDER / name).as_posix() for path in (FOLDER / name).rglob("*") if path.is_file()
    )
    return {path: render_shipped(f"{name}/{path}", **values) for path in files}
