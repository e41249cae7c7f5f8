"""A real Prometheus on loopback, which scrapes what a test tells it to."""

import json
import shutil
from pathlib import Path
from typing import Self

import httpx

from tests.bed import waiting
from tests.bed.errors import Unavailable
from tests.bed.process import LOOPBACK, Daemon, answers, free_port
from tests.bed.webserver import FileServer


class Prometheus:
    def __init__(self, folder: Path):
        if not shutil.which("prometheus"):
            raise Unavailable("prometheus is not on PATH")
        self._metrics, self._exporter = folder / "metrics.txt", FileServer(folder)
        self._metrics.touch()
        job = {"job_name": "test", "metrics_path": "/metrics.txt", "scrape_interval": "500ms"}
        job["static_configs"] = [{"targets": [self._exporter.url.removeprefix("http://")]}]
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        address = f"{LOOPBACK}:{free_port()}"
        self.url = f"http://{address}"
        flags = [
            f"--web.listen-address={address}",
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
        ]
        self._daemon = Daemon(["prometheus", *flags], folder / "prometheus.log")

    def __enter__(self) -> Self:
        self._exporter.__enter__()
        self._daemon.start()
        self._daemon.wait_until(lambda: answers(f"{self.url}/-/ready"))
        return self

    def __exit__(self, *_: object) -> None:
        self._daemon.stop()
        self._exporter.__exit__()

    def export(self, series: dict[str, float]) -> None:
        """Replace the exported series, and wait until queries give their values."""
        draft = self._metrics.with_suffix(".new")
        draft.write_text("".join(f"{name} {value}\n" for name, value in series.items()))
        draft.replace(self._metrics)
        waiting.until(lambda: all(self._value(x) == series[x] for x in series), "Prometheus to scrape")

    def _value(self, query: str) -> float | None:
        answer = httpx.get(f"{self.url}/api/v1/query", params={"query": query}, trust_env=False).json()
        return next((float(each["value"][1]) for each in answer["data"]["result"]), None)
