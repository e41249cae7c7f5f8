"""`stackgen agent`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from stackgen.cli.options import Duration, examples, listens, reads_clusters, selects_clusters

if TYPE_CHECKING:
    from collections.abc import Callable

    from stackgen.model.report import Report
    from stackgen.model.selection import Selection


@click.command(
    "agent",
    epilog=examples(
        "stackgen agent -l env=prod",
        "stackgen agent --no-checkout --listen 0.0.0.0:8080 --push-url ssh://git@example.com/reports.git",
    ),
)
@listens("Where to serve.")
@click.option("--interval", type=Duration(), default="30s", show_default=True, help="Between checks.")
@click.option(
    "--no-checkout", is_flag=True, help="Judge one cluster by its root, even if there is a fleet here."
)
@click.option(
    "--context", metavar="NAME", help="With no checkout: the kubeconfig context. Default: the current one."
)
@click.option(
    "--root",
    default="flux-system/stackgen",
    show_default=True,
    metavar="NAMESPACE/NAME",
    help="With no checkout: the root Kustomization.",
)
@click.option(
    "--name",
    metavar="NAME",
    help="The cluster's name, and the branch to push to. Default: from the root; beside a checkout, `fleet`.",
)
@click.option(
    "--push-url",
    envvar="STACKGEN_PUSH_URL",
    show_envvar=True,
    metavar="URL",
    help="Push reports to this git repo.",
)
@click.option(
    "--heartbeat", type=Duration(), default="10m", show_default=True, help="Push at least this often."
)
@selects_clusters
@reads_clusters
@click.pass_obj
def command(
    start: Path,
    /,
    selection: Selection,
    listen: tuple[str, int],
    interval: float,
    no_checkout: bool,
    context: str | None,
    root: str,
    name: str | None,
    push_url: str | None,
    heartbeat: float,
    **access: Any,
) -> None:
    """Verify in a loop, and serve the result.

    Beside a checkout it verifies the fleet against the rendered output. With none it judges one
    cluster against what its root applied. It serves /status, /metrics, /healthz, /readyz and the
    fleet page, and logs changes as JSON lines.
    """
    from stackgen.features.verify.agent.loop import AgentOptions, run
    from stackgen.features.verify.agent.probe import OwnCluster, own_kubeconfigs
    from stackgen.model.live import kustomization_key

    seconds = access["request_timeout"]
    probe = None if no_checkout or context else _fleet_probe(start, selection, access)
    lifetime = 2 * (interval + seconds) + (600 if probe or access["spoke_secrets"] else 2 * seconds + 5)
    if probe:
        name = name or "fleet"
    elif selection.narrows or access["output"]:
        raise click.UsageError("--cluster, -l and --output need a checkout; without one, use --context")
    elif not all(root.partition("/")):
        raise click.BadParameter("write NAMESPACE/NAME", param_hint="--root")
    else:
        paths = own_kubeconfigs(access["kubeconfig"])
        reads = {key: access[key] for key in ("workload_health", "spoke_secrets")}
        probe = OwnCluster(name, kustomization_key(root), paths, context, seconds, **reads)
    run(probe, AgentOptions(*listen, interval, lifetime, name, push_url, heartbeat))


def _fleet_probe(start: Path, selection: Selection, access: dict[str, Any]) -> Callable[[], Report] | None:
    from stackgen.adapters.disk.files import find_fleet
    from stackgen.base.errors import InputError

    try:
        root = find_fleet(start)
    except InputError:
        return None
    from stackgen.adapters.kube.reader import Reader
    from stackgen.features.report import with_rollouts
    from stackgen.features.verify.verifier import Verifier, VerifyOptions

    options, reader = VerifyOptions(**access), Reader()
    Verifier.load(root, selection, options)  # fail now if it never can work

    def probe() -> Report:
        verifier = Verifier.load(root, selection, options, reader)  # again each time, as the checkout moves
        return with_rollouts(verifier.explained(verifier.check()), root)

    return probe
