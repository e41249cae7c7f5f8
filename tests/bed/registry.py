"""A real OCI registry: CNCF Distribution, which Debian and Ubuntu package as `docker-registry`."""

import hashlib
import io
import json
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import Any, Self

import httpx

from tests.bed import files, helm, process
from tests.bed.errors import Unavailable
from tests.bed.process import LOOPBACK


class Registry:
    """Serves plain HTTP without authentication for the length of a `with` block."""

    def __init__(self, folder: Path, host: str = LOOPBACK):
        program = shutil.which("docker-registry")
        if not program:
            raise Unavailable("docker-registry is not on PATH; install the package of that name")
        self.address = f"{host}:{process.free_port(host)}"
        config = {
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": str(folder / "data")}},
            "http": {"addr": self.address},
        }
        files.write(folder, {"config.yaml": config})
        self._daemon = process.Daemon([program, "serve", folder / "config.yaml"], folder / "registry.log", {})

    def __enter__(self) -> Self:
        self._daemon.start()
        try:
            self._daemon.wait_until(lambda: process.answers(f"http://{self.address}/v2/"))
        except BaseException:
            self._daemon.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._daemon.stop()

    def push_chart(self, project: str, chart: files.Tree) -> str:
        """Push a chart under its own name and version, and return its URL."""
        with tempfile.TemporaryDirectory() as folder:
            helm.package(chart, Path(folder))
            [archive] = Path(folder).iterdir()
            helm.run("push", "--plain-http", archive, f"oci://{self.address}/{project}")
        return f"oci://{self.address}/{project}/{chart['Chart.yaml']['name']}"

    def tag(self, repository: str, old: str, new: str) -> None:
        """Give an artifact a second tag."""
        kind = "application/vnd.oci.image.manifest.v1+json"
        with httpx.Client(base_url=f"http://{self.address}/v2/{repository}", trust_env=False) as client:
            manifest = client.get(f"manifests/{old}", headers={"Accept": kind}).raise_for_status().content
            client.put(
                f"manifests/{new}", content=manifest, headers={"Content-Type": kind}
            ).raise_for_status()

    def pull(self, repository: str, tag: str = "live") -> tuple[dict[str, Any], dict[str, bytes]] | None:
        """Return an artifact's manifest and the files of its layer, if there is such a tag."""
        with httpx.Client(base_url=f"http://{self.address}/v2/{repository}", trust_env=False) as client:
            answer = client.get(
                f"manifests/{tag}", headers={"Accept": "application/vnd.oci.image.manifest.v1+json"}
            )
            if answer.status_code == 404:
                return None
            manifest = answer.raise_for_status().json()
            layer = client.get(f"blobs/{manifest['layers'][0]['digest']}").raise_for_status().content
        with tarfile.open(fileobj=io.BytesIO(layer)) as archive:
            return manifest, {each.name: archive.extractfile(each).read() for each in archive}

    def push_artifact(self, repository: str, tag: str, tree: files.Tree) -> str:
        """Push files in the format of `flux push artifact`, and return the repository's URL."""
        with httpx.Client(base_url=f"http://{self.address}/v2/{repository}", trust_env=False) as client:
            manifest = {
                "schemaVersion": 2,
                "mediaType": "application/vnd.oci.image.manifest.v1+json",
                "config": _upload(client, "application/vnd.cncf.flux.config.v1+json", b"{}"),
                "layers": [
                    _upload(client, "application/vnd.cncf.flux.content.v1.tar+gzip", files.archive(tree))
                ],
            }
            headers = {"Content-Type": manifest["mediaType"]}
            client.put(f"manifests/{tag}", content=json.dumps(manifest), headers=headers).raise_for_status()
        return f"oci://{self.address}/{repository}"

    def push_images(self, repository: str, tag: str, variants: dict[str, list[files.Tree]]) -> None:
        """Push an image for Linux on each architecture, as layers, and an index of them."""
        image, listed = "application/vnd.oci.image", []
        with httpx.Client(base_url=f"http://{self.address}/v2/{repository}", trust_env=False) as client:

            def put(name: str, kind: str, **fields: Any) -> dict[str, Any]:
                body = json.dumps({"schemaVersion": 2, "mediaType": kind, **fields})
                done = client.put(f"manifests/{name}", content=body, headers={"Content-Type": kind})
                digest = done.raise_for_status().headers["Docker-Content-Digest"]
                return {"mediaType": kind, "digest": digest, "size": len(body)}

            for architecture, trees in variants.items():
                layers = [_upload(client, f"{image}.layer.v1.tar+gzip", files.archive(x)) for x in trees]
                config = _upload(client, f"{image}.config.v1+json", b"{}")
                entry = put(architecture, f"{image}.manifest.v1+json", config=config, layers=layers)
                listed.append(entry | {"platform": {"os": "linux", "architecture": architecture}})
            put(tag, f"{image}.index.v1+json", manifests=listed)


def _upload(client: httpx.Client, media_type: str, blob: bytes) -> dict[str, Any]:
    digest = f"sha256:{hashlib.sha256(blob).hexdigest()}"
    location = httpx.URL(client.post("blobs/uploads/").raise_for_status().headers["Location"])
    client.put(location.copy_add_param("digest", digest), content=blob).raise_for_status()
    return {"mediaType": media_type, "digest": digest, "size": len(blob)}
