"""Sign artifacts with cosign, in the format that every supported Flux reads."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stackgen.adapters.remote.credentials import TOKEN_USER
from stackgen.adapters.remote.pushing import push_login
from stackgen.adapters.tools.find import find_program
from stackgen.base.errors import ExternalError, InputError, redact

KEY = "STACKGEN_SIGNING_KEY"
_SECONDS = 600


@dataclass(frozen=True)
class Cosign:
    program: Path
    key: str | None  # none for keyless signing
    insecure: bool

    @classmethod
    def find(cls, *, keyless: bool, insecure: bool) -> Cosign:
        """Raises if the program or the key is missing."""
        key = os.environ.get(KEY, "").strip()
        if not key and not keyless:
            hint = f"set ${KEY} to the private key, its file or its KMS address, and $COSIGN_PASSWORD"
            raise InputError("no signing key is set, and `repository.oci.verify` needs one", hint=hint)
        key = f"env://{KEY}" if key.startswith("-----BEGIN") else key
        return cls(find_program("cosign"), None if keyless else key, insecure)

    def sign(self, references: Sequence[str]) -> None:
        """Signs artifacts of one registry, each given as `HOST/NAME@DIGEST`."""
        if not references:
            return
        flags = ["--yes", "--new-bundle-format=false", "--use-signing-config=false"]
        # Flux asks no transparency log about a key's signature, so the fleet's names stay out of it.
        flags += [f"--key={self.key}", "--tlog-upload=false"] if self.key else []
        flags += ["--allow-http-registry"] if self.insecure else []
        env = {"COSIGN_PASSWORD": "", **os.environ}
        if (login := push_login(references[0].partition("/")[0])) and login.user != TOKEN_USER:
            env |= {"COSIGN_REGISTRY_USERNAME": login.user, "COSIGN_REGISTRY_PASSWORD": login.secret}
        command = [str(self.program), "sign", *flags, "--", *references]
        try:
            subprocess.run(
                command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True
            )
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            said = (error.stderr or b"").decode(errors="replace").strip().rpartition("\n")[2]
            hint = f"check ${KEY} and $COSIGN_PASSWORD" if self.key else "let the job have an OIDC token"
            raise ExternalError(
                f"cosign could not sign: {redact(said) or 'it timed out'}", hint=hint
            ) from None
