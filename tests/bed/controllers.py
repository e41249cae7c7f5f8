"""Flux's controllers as local processes."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from stackgen.adapters.control_plane import flux
from stackgen.model.flux_versions import CONTROLLERS as NAMES
from tests.bed.cluster import Cluster
from tests.bed.errors import Unavailable

REQUEUE_SECONDS = 1
HEALTH_POLL_SECONDS = 5  # Fixed in kustomize-controller.
HELD = "bed.example.com/held"

# .github/workflows/e2e.yaml reads these for the controllers in kind.
FLAGS = (f"--requeue-dependency={REQUEUE_SECONDS}s", f"--watch-label-selector=!{HELD}", "--concurrent=8")

LOCKDOWN = ("--no-cross-namespace-refs=true", "--default-service-account=default")


class Controllers(flux.Controllers):
    """Runs the binaries of one folder against a cluster for the length of a `with` block.

    `flags` are by controller, and win over FLAGS.
    """

    def __init__(
        self,
        binaries: Path,
        cluster: Cluster,
        folder: Path,
        *,
        lockdown: bool = False,
        flags: Mapping[str, list[str]] | None = None,
    ):
        if missing := [name for name in NAMES if not os.access(binaries / name, os.X_OK)]:
            raise Unavailable(f"{binaries} has no {', '.join(missing)}")
        locked = {name: LOCKDOWN if lockdown and name != "source-controller" else () for name in NAMES}
        merged = {name: [*FLAGS, *locked[name], *(flags or {}).get(name, ())] for name in NAMES}
        super().__init__(binaries, cluster.kubeconfig, folder, merged)


@contextmanager
def held(cluster: Cluster, kind: str, name: str, namespace: str) -> Iterator[None]:
    """Hide one object from its controller, as if all of that controller's workers were busy."""
    cluster.patch(kind, name, namespace, {"metadata": {"labels": {HELD: "true"}}})
    try:
        yield
    finally:
        cluster.patch(kind, name, namespace, {"metadata": {"labels": {HELD: None}}})
