"""`stackgen agent` as a process of its own."""

import json
import subprocess
from pathlib import Path
from typing import Self

import httpx

from tests.bed import git, waiting
from tests.bed.cluster import Object
from tests.bed.errors import BedError
from tests.bed.fleet import STACKGEN


class Agent:
    """Runs in `folder` for the length of a `with` block, on a port of its own choosing."""

    def __init__(self, folder: Path, *options: str | Path, interval: str = "200ms"):
        folder.mkdir(parents=True, exist_ok=True)
        self.log = folder / "agent.log"
        self.errors = folder / "agent.errors"
        self._command = [STACKGEN, "agent", "--listen=:0", f"--interval={interval}", *options]

    def __enter__(self) -> Self:
        with self.log.open("w") as log, self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                self._command, cwd=self.log.parent, env=git.environment(), stdout=log, stderr=errors
            )
        try:
            [started] = waiting.until(lambda: self.events("started"), "the agent to listen")
        except BaseException:
            self.process.kill()
            raise
        self.url = f"http://{started['host']}:{started['port']}"
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        return self

    def __exit__(self, *_: object) -> None:
        self.client.close()
        self.process.kill()
        self.process.wait()

    def events(self, event: str) -> list[Object]:
        if self.process.poll():
            raise BedError(f"the agent exited {self.process.returncode}:\n{self.errors.read_text()}")
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [line for line in lines if line["event"] == event]

    def reaches(self, state: str) -> Object:
        """Wait until the first cluster is in `state`, and return its report."""

        def probe() -> Object | None:
            response = self.client.get("/status")
            clusters = response.json()["clusters"] if response.is_success else []
            return clusters[0] if clusters and clusters[0]["state"] == state else None

        return waiting.until(probe, f"the agent to say {state} (log: {self.log})")
