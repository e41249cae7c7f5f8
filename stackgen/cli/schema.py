"""`stackgen schema`"""

from __future__ import annotations

import click

from stackgen.cli.options import examples, fleet_root


@click.command(
    "schema", epilog=examples("stackgen schema stack > stack.schema.json", "stackgen schema --write")
)
@click.argument(
    "name", type=click.Choice(["fleet", "stack", "inventory", "cluster", "group"]), default="fleet"
)
@click.option("--write", is_flag=True, help="Refresh the fleet's schemas/ folder instead of printing one.")
def command(name: str, write: bool) -> None:
    """Print the JSON Schema of an input file, for editors.

    `fleet`, the default, is stackgen.yaml.
    """
    from stackgen.features.ci.init import schema_files, write_files
    from stackgen.model.inputs.schemas import json_schema

    if not write:
        click.echo(json_schema(name), nl=False)
        return
    files = schema_files("schemas")
    write_files(fleet_root(), files)
    click.echo(f"Wrote {', '.join(files)}", err=True)
