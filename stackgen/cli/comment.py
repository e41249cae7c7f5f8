"""`stackgen comment`"""

from __future__ import annotations

from pathlib import Path

import click

from stackgen.cli.options import examples, formats


@click.command("comment", epilog=examples("stackgen plan -o markdown > plan.md; stackgen comment plan.md"))
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--key", default="stackgen", show_default=True, metavar="NAME", help="Each key has a comment of its own."
)
@click.option(
    "--pull-request", "number", type=click.IntRange(min=1), metavar="N", help="Default: the job's own."
)
@click.option(
    "--rehearsal",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Add this, from `rehearse -o markdown`, below the plan.",
)
@formats("json")
def command(file: Path, key: str, number: int | None, rehearsal: Path | None, form: str) -> None:
    """Keep one comment with the plan on a pull request.

    For jobs of GitHub Actions and GitLab CI, with a token in $STACKGEN_COMMENT_TOKEN. FILE is from
    `plan -o markdown`; if it holds no plan, the comment says so.
    """
    from stackgen.cli.console import Console, show_json
    from stackgen.features.ci.comment import comment

    done = comment(file, key, number, rehearsal)
    if form == "json":
        show_json("Comments", comments=[{"pullRequest": pull, "action": action} for pull, action in done])
    lines = [f"Pull request {pull}: the comment is {action}." for pull, action in done]
    Console().note("\n".join(lines) or "Nothing to do: the pull request is closed, or has newer commits.")
