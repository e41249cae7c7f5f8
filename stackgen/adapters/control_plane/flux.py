"""Flux's controllers as local processes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Self

from stackgen.adapters.control_plane.process import LOOPBACK, Daemon, answers, free_port, sealed_environment
from stackgen.model.flux_versions import CONTROLLERS


class Controllers:
    """Runs the three programs of one folder for the length of a `with` block. `flags` are by controller."""

    def __init__(
        self, binaries: Path, kubeconfig: Path, folder: Path, flags: Mapping[str, Sequence[str]]
    ) -> None:
        self._artifacts = folder / "artifacts"
        env = sealed_environment(folder) | {"KUBECONFIG": str(kubeconfig), "RUNTIME_NAMESPACE": "flux-system"}
        storage = f"{LOOPBACK}:{free_port()}"
        self._health = {name: f"{LOOPBACK}:{free_port()}" for name in CONTROLLERS}
        self.daemons: dict[str, Daemon] = {}
        for name, health in self._health.items():
            command = [str(binaries.resolve() / name), f"--health-addr={health}", "--metrics-addr=0"]
            if name == "source-controller":
                command += [f"--storage-addr={storage}", f"--storage-adv-addr={storage}"]
                command += [f"--storage-path={self._artifacts}"]
            self.daemons[name] = Daemon([*command, *flags.get(name, ())], folder / f"{name}.log", env)

    def __enter__(self) -> Self:
        self._artifacts.mkdir(parents=True, exist_ok=True)
        try:
            self._start(CONTROLLERS)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for daemon in self.daemons.values():
            daemon.stop()

    def restart(self, *names: str) -> None:
        """Kills some controllers and starts them again, which ends whatever they were waiting for."""
        for name in names:
            self.daemons[name].stop()
        self._start(names)

    def _start(self, names: Sequence[str]) -> None:
        for name in names:
            self.daemons[name].start()
        for name in names:
            self.daemons[name].wait_until(partial(answers, f"http://{self._health[name]}/readyz"))
