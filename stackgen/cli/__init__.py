"""The command line: options, printing and exit codes.

Commands import their features when they run, so that `--help` and completion stay quick.
"""

from __future__ import annotations

import atexit
import gc as garbage_collector
import warnings
from pathlib import Path
from typing import Any

import click

from stackgen import __version__
from stackgen.adapters.memory import collect_seldom
from stackgen.cli import (
    add,
    adopt,
    agent,
    build,
    comment,
    completion,
    diff,
    explain,
    gc,
    graph,
    images,
    importing,
    init,
    listing,
    lock,
    mirror,
    outdated,
    plan,
    promote,
    rehearse,
    release,
    render,
    report,
    rollout,
    schema,
    test,
    tools,
    update,
    validate,
    values,
    verify,
    where,
)
from stackgen.cli.options import examples

_BY_JOB = {
    "Write": (init, add, importing, adopt, render, test),
    "Understand": (validate, plan, rehearse, diff, explain, values, build, listing, graph),
    "Pin": (lock, outdated, update, images, mirror),
    "Ship": (release, promote, rollout, gc),
    "Watch": (verify, where, report, agent),
    "Integrate": (tools, comment, schema, completion),
}


class _Main(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """By job, in the order of use, and with summaries that wrap where click would cut them short."""
        width = max(map(len, self.commands))
        for job, modules in _BY_JOB.items():
            commands = [module.command for module in modules]
            with formatter.section(job):
                formatter.write_dl([(f"{c.name:{width}}", c.get_short_help_str(limit=200)) for c in commands])

    def invoke(self, ctx: click.Context) -> Any:
        from stackgen.base.errors import ExternalError, StackgenError
        from stackgen.cli.console import show_problems

        try:
            return super().invoke(ctx)
        except StackgenError as error:
            failure = error
        except BrokenPipeError:
            raise
        except OSError as error:
            failure = ExternalError(
                f"{error.filename or 'the disk'}: {error.strerror or error}",
                hint="fix that and run the command again",
            )
        except UnicodeEncodeError as error:
            if error.encoding == "utf-8":
                raise
            failure = ExternalError(
                f"this locale ({error.encoding}) can't spell a name", hint="set PYTHONUTF8=1"
            )
        except KeyboardInterrupt:
            ctx.exit(130)
        show_problems(failure.problems)
        raise SystemExit(failure.exit_code)


@click.group(
    cls=_Main,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples("stackgen init my-fleet", "stackgen -C my-fleet render", "stackgen render --help"),
)
@click.option(
    "-C",
    "directory",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="DIR",
    help="Look for stackgen.yaml from DIR upwards.",
)
@click.version_option(__version__, prog_name="stackgen", message="%(prog)s %(version)s")
@click.pass_context
def main(ctx: click.Context, directory: Path | None) -> None:
    """Render stacks and a cluster inventory into Flux objects in git.

    Exit codes: 0 fine; 1 the answer is no; 2 bad input or usage; 3 refused by a guard; 4 git, a
    registry or the disk failed.
    """
    collect_seldom()
    atexit.register(garbage_collector.freeze)  # or Python frees a large fleet object by object
    warnings.filterwarnings("ignore", "Unverified HTTPS request")  # only a kubeconfig that says so causes it
    ctx.obj = (directory or Path()).resolve()


for _modules in _BY_JOB.values():
    for _module in _modules:
        main.add_command(_module.command)
