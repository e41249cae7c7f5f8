"""What commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def examples(*commands: str) -> str:
    return "\n".join(["\b", "Examples:", *(f"  {command}" for command in commands)])


def formats(*others: str) -> Decorator:
    choices = click.Choice(["text", *others])
    return click.option(
        "-o", "--format", "form", type=choices, default="text", help="How to print the result."
    )


looks_inside = click.option(
    "--deep/--no-deep",
    default=None,
    help="Build both sides of each changed chart and source, and guard their objects too. "
    "Needs helm and kustomize.  [default: `deep` in stackgen.yaml]",
)


samples = click.option(
    "--sample",
    type=click.IntRange(min=1),
    metavar="N",
    help="Build at most N clusters, odd ones first, and say which are left out. Implies --deep.",
)


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        from stackgen.base.durations import parse_duration

        seconds = parse_duration(f"{value}s" if str(value).replace(".", "", 1).isdigit() else value)
        if not seconds:
            self.fail(f"'{value}' is not a duration above zero, like 90s or 10m", param, ctx)
        return seconds


def connects(command: Callable[..., Any]) -> Callable[..., Any]:
    timeout = click.option(
        "--request-timeout",
        type=Duration(),
        default="20s",
        show_default=True,
        help="For one look at one cluster.",
    )
    kubeconfig = click.option(
        "--kubeconfig", metavar="FILE", help="Default: $KUBECONFIG, then ~/.kube/config."
    )
    return kubeconfig(timeout(command))


def reads_workloads(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options `workload_health` and `spoke_secrets` of VerifyOptions."""
    health = click.option(
        "--no-workload-health",
        "workload_health",
        flag_value=False,
        default=True,
        help="Go by Flux's status alone, and read no workloads.",
    )
    secrets = click.option(
        "--spoke-secrets",
        is_flag=True,
        help="Read the workloads of a spoke that has no context through its kubeconfig Secret on the hub.",
    )
    return health(secrets(command))


def reads_clusters(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that make up VerifyOptions."""
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    output = click.option(
        "--output", type=folder, metavar="DIR", help="The rendered output, if `render` was given --output."
    )
    return connects(output(reads_workloads(command)))


def reads_reports(command: Callable[..., Any]) -> Callable[..., Any]:
    age = click.option(
        "--max-age",
        type=Duration(),
        default="30m",
        show_default=True,
        help="Older reports count as unreachable.",
    )
    sources = (
        "Instead of live clusters: a file, a folder, an agent's URL or the agents' git repo. Repeatable."
    )
    return click.option("--reports", multiple=True, metavar="SOURCE", help=sources)(age(command))


def listens(purpose: str) -> Callable[..., Any]:
    """Add `--listen`, as a host and a port."""
    return click.option(
        "--listen",
        default="127.0.0.1:8080",
        show_default=True,
        metavar="HOST:PORT",
        callback=_parse_address,
        help=purpose,
    )


def _parse_address(_ctx: click.Context, _parameter: click.Parameter, text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter("write HOST:PORT, like 0.0.0.0:8080")
    return host.strip("[]") or "127.0.0.1", int(port)


def fleet_root() -> Path:
    from stackgen.adapters.disk.files import find_fleet

    context = click.get_current_context()
    root = context.meta["root"] = find_fleet(context.obj)
    return root


def cluster_names(ctx: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    """List the clusters for shell completion, staying quiet whatever is wrong."""
    from stackgen.adapters.disk.files import DiskFiles, find_fleet
    from stackgen.base.errors import Problems, StackgenError
    from stackgen.compiler.load.inventory import read_inventory

    try:
        root = find_fleet(Path(ctx.find_root().params.get("directory") or ".").resolve())
        return [
            name for name in read_inventory(DiskFiles(root), Problems()).clusters if name.startswith(typed)
        ]
    except StackgenError:
        return []


def selects_clusters(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--cluster` and `-l`, and pass them on as one `selection`."""

    @click.option(
        "--cluster",
        "globs",
        multiple=True,
        metavar="GLOB",
        shell_complete=cluster_names,
        help="Only these clusters. Repeatable.",
    )
    @click.option(
        "-l",
        "--selector",
        "selectors",
        multiple=True,
        metavar="SELECTOR",
        help="Only clusters with these labels.",
    )
    @functools.wraps(command)
    def narrowed(globs: tuple[str, ...], selectors: tuple[str, ...], **others: Any) -> Any:
        from stackgen.base.selector import parse_selector
        from stackgen.model.selection import Selection

        if any(not selector.strip() for selector in selectors):
            raise click.BadParameter("it is empty, which would select every cluster", param_hint="-l")
        return command(selection=Selection(globs, parse_selector(",".join(selectors))), **others)

    return narrowed
