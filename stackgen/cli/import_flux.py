"""`stackgen import flux`"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stackgen.cli.options import examples, formats

if TYPE_CHECKING:
    from stackgen.features.importers.flux.importer import ClusterResult, Result
    from stackgen.features.importers.flux.old import Skip


def reads_old_repository(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `repository`, `paths` and `sources`."""
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    paths = click.option(
        "--cluster-path",
        "paths",
        multiple=True,
        required=True,
        metavar="[NAME=]PATH",
        help="The folder in REPO that a cluster's Flux applies, and by default the cluster's name. "
        "Repeatable.",
    )
    sources = click.option(
        "--source", "sources", multiple=True, metavar="NAME", help="Another Flux source that holds REPO."
    )
    return click.argument("repository", metavar="REPO", type=folder)(paths(sources(command)))


@click.command(
    "flux",
    epilog=examples(
        "stackgen import flux . --cluster-path clusters/prod --cluster-path clusters/staging",
        "stackgen import flux ../old --cluster-path prod=kubernetes/flux --only podinfo --stack apps",
        "stackgen import flux . --cluster-path clusters/prod --check",
    ),
)
@reads_old_repository
@click.option(
    "--only",
    multiple=True,
    metavar="GLOB",
    help="Only these Kustomizations, as NAME or NAMESPACE/NAME, and those that they hold. Repeatable.",
)
@click.option("--stack", metavar="NAME", help="The new stack. Default: imported, then imported-2 and so on.")
@click.option("--url", metavar="URL", help="For a new fleet: where Flux will pull the output from.")
@click.option("--branch", metavar="NAME", help="For a new fleet: the branch that Flux will follow.")
@click.option("--check", is_flag=True, help="Write nothing; exit 1 unless the fleet applies what REPO does.")
@formats("json")
@click.pass_obj
def command(
    start: Path,
    repository: Path,
    paths: tuple[str, ...],
    only: tuple[str, ...],
    sources: tuple[str, ...],
    stack: str | None,
    url: str | None,
    branch: str | None,
    check: bool,
    form: str,
) -> None:
    """Turn a Flux repository into stacks and an inventory.

    Each Kustomization becomes an addon that applies the same objects under the same names, so nothing is
    reinstalled. Starts a fleet if there is none, and never overwrites a file. REPO is a checkout on disk.
    Needs kustomize.
    """
    from stackgen.cli.console import printable, show_json, show_problems
    from stackgen.features.importers.flux.importer import check_flux, import_flux
    from stackgen.features.importers.flux.repository import Request

    if check and (stack or url or branch):
        raise click.UsageError("--check writes nothing, so it takes no --stack, --url or --branch")
    request = Request(repository, paths, only, sources)
    result = check_flux(start, request) if check else import_flux(start, request, stack, url, branch)
    click.get_current_context().meta["root"] = result.root
    show_problems(result.warnings)
    equal = not any(each.comparison.differences for each in result.clusters.values())
    if form == "json":
        clusters = [_as_json(name, each) for name, each in result.clusters.items()]
        show_json(
            "FluxImport",
            equal=equal,
            written=result.written,
            clusters=clusters,
            beside=_remarks(result.beside),
        )
    else:
        for name, each in result.clusters.items():
            click.echo(printable("\n".join(_as_text(name, each, check))))
    for name, each in result.clusters.items():
        for notice in each.notices:
            click.echo(
                f"{click.style('warning:', fg='yellow')} {printable(f'{name}: {_line(notice)}')}", err=True
            )
    for notice in result.beside:
        click.echo(f"{click.style('warning:', fg='yellow')} {printable(_line(notice))}", err=True)
    click.echo(_verdict(equal) if check else _next_steps(result), err=True)
    if not (equal if check else result.written):
        raise SystemExit(1)


def _line(skip: Skip) -> str:
    where = f" ({skip.mark.file}:{skip.mark.line})" if skip.mark else ""
    return f"{skip.subject}{where}: {skip.reason}"


def _as_text(name: str, result: ClusterResult, check: bool) -> Iterator[str]:
    from stackgen.base.errors import count, join_names
    from stackgen.features.importers.flux.rules import RULES

    choice, comparison = result.choice, result.comparison
    done = f"{count(len(choice.taken), 'Kustomization')} {'compared' if check else 'imported'}"
    yield f"{name}: {done}, {count(comparison.objects, 'object')} in all"
    found, managed, charts = comparison.releases
    if found:
        yield f"  HelmReleases: {found} found, {managed} in addons, {charts} as charts"
    on_purpose = [
        f"{rule}: {RULES[rule]}\n      {join_names(subjects)}"
        for rule, subjects in sorted(comparison.deliberate.items())
    ]
    sections = {
        "Skipped": map(_line, choice.skipped),
        "Replaced by the root": (f"Kustomization {unit.key}" for unit in choice.replaced),
        "From other repositories, kept among an addon's manifests": [
            join_names([str(x.key) for x in choice.held], 10)
        ]
        if choice.held
        else [],
        "Addons that are not from this repository": [join_names(comparison.others, 10)]
        if comparison.others
        else [],
        "Different on purpose": on_purpose if check else [],
        "Different": (f"{each.subject}: {each.message}" for each in comparison.differences),
    }
    for title, entries in sections.items():
        if lines := [f"    {entry}" for entry in entries]:
            yield from (f"  {title}:", *lines)


def _verdict(equal: bool) -> str:
    if not equal:
        return "The fleet does not apply what the repository does."
    return "No unexplained difference.\nNext: `stackgen adopt`, which says when to render."


def _next_steps(result: Result) -> str:
    from stackgen.base.errors import count, join_names

    if not result.written:
        return "Nothing was imported."
    tops = sorted(
        {"/".join(path.split("/")[: 2 if path.startswith("stacks/") else 1]) for path in result.written}
    )
    lines = [f"Created {count(len(result.written), 'file')}: {join_names(tops, 8)}"]
    if result.lacks_url:
        lines.append("Set repository.url in stackgen.yaml to the repository that Flux will pull.")
    lines.append("Next: run this again with --check, then hand over with `stackgen adopt`.")
    return "\n".join(lines)


def _remarks(skips: list[Skip]) -> list[dict[str, object]]:
    from stackgen.base.errors import mark_json

    return [{"subject": each.subject, "reason": each.reason, **mark_json(each.mark)} for each in skips]


def _as_json(name: str, result: ClusterResult) -> dict[str, Any]:
    from stackgen.base.errors import mark_json
    from stackgen.features.importers.flux.rules import RULES

    choice, comparison = result.choice, result.comparison
    return {
        "name": name,
        "kustomizations": [
            {**unit.key._asdict(), "pruneDisabled": unit.is_released, **mark_json(unit.mark)}
            for unit in choice.taken
        ],
        "replaced": [{**unit.key._asdict(), **mark_json(unit.mark)} for unit in choice.replaced],
        "otherSources": [{**unit.key._asdict(), **mark_json(unit.mark)} for unit in choice.held],
        "releases": comparison.releases._asdict(),
        "objects": comparison.objects,
        "otherAddons": comparison.others,
        "skipped": _remarks(choice.skipped),
        "warnings": _remarks(result.notices),
        "deliberate": [
            {"rule": rule, "meaning": RULES[rule], "objects": subjects}
            for rule, subjects in sorted(comparison.deliberate.items())
        ],
        "differences": [{"object": each.subject, "message": each.message} for each in comparison.differences],
    }
