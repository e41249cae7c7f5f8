"""The helm program as a chart publisher, and the releases that Helm has recorded in a cluster."""

import base64
import gzip
import json
import os
import tempfile
from pathlib import Path

from tests.bed import files, process, tools
from tests.bed.cluster import Cluster, Object
from tests.bed.webserver import FileServer


def run(*args: str | Path) -> str:
    """Run helm without the user's settings, credentials or cluster."""
    with tempfile.TemporaryDirectory() as home:
        env = {"HOME": home, "PATH": os.environ["PATH"]}
        return process.run(tools.find("helm"), *args, env=env).stdout


def package(chart: files.Tree, folder: Path) -> None:
    """Write a chart's `.tgz` into a folder."""
    with tempfile.TemporaryDirectory() as source:
        files.write(Path(source), chart)
        run("package", source, "--destination", folder)


def releases(cluster: Cluster, name: str, namespace: str) -> list[Object]:
    """Return the stored revisions of a release, oldest first."""
    secrets = cluster.items("Secret", namespace, f"owner=helm,name={name}")
    packed = (base64.b64decode(base64.b64decode(secret["data"]["release"])) for secret in secrets)
    return sorted((json.loads(gzip.decompress(data)) for data in packed), key=lambda entry: entry["version"])


class HelmRepository(FileServer):
    """A classic chart repository, with an `index.yaml`."""

    def publish(self, chart: files.Tree) -> None:
        package(chart, self.folder)
        run("repo", "index", self.folder, "--url", self.url)
