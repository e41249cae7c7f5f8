"""Real cosign, with keys made for the test."""

import base64
import os
from pathlib import Path

import httpx

from tests.bed import process, tools


class Key:
    def __init__(self, folder: Path):
        folder.mkdir()
        self.cosign, self._env = tools.find("cosign"), os.environ | {"COSIGN_PASSWORD": "secret"}
        process.run(self.cosign, "generate-key-pair", cwd=folder, env=self._env)
        self.public = folder / "cosign.pub"
        self.env = {
            "STACKGEN_SIGNING_KEY": (folder / "cosign.key").read_text(),
            "COSIGN_PASSWORD": "secret",
            "PATH": f"{self.cosign.parent}{os.pathsep}{os.environ['PATH']}",
        }

    def has_signed(self, address: str, repository: str) -> bool:
        """Check the signature of the tag `live` with openssl. cosign would ask Sigstore for its roots."""
        accept = {"Accept": "application/vnd.oci.image.manifest.v1+json"}
        with httpx.Client(
            base_url=f"http://{address}/v2/{repository}", headers=accept, trust_env=False
        ) as web:
            digest = web.get("manifests/live").headers["Docker-Content-Digest"]
            [layer] = web.get(f"manifests/{digest.replace(':', '-')}.sig").json()["layers"]
            payload = web.get(f"blobs/{layer['digest']}").text
        signature = self.public.with_name("signature")
        signature.write_bytes(base64.b64decode(layer["annotations"]["dev.cosignproject.cosign/signature"]))
        check = ("openssl", "dgst", "-sha256", "-verify", self.public, "-signature", signature)
        return digest in payload and not process.run(*check, input=payload, check=False).returncode
