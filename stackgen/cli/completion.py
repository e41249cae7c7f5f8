"""`stackgen completion`"""

from __future__ import annotations

import click

from stackgen.cli.options import examples


@click.command(
    "completion",
    epilog=examples(
        'eval "$(stackgen completion bash)"',
        "stackgen completion fish > ~/.config/fish/completions/stackgen.fish",
    ),
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print a script that completes commands, options and cluster names."""
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(ctx.find_root().command, {}, "stackgen", "_STACKGEN_COMPLETE").source())
