"""Flux's controllers and CRDs, taken from a release's manifest and the images that it names."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import shutil
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from stackgen.adapters.disk.atomic import write_file
from stackgen.adapters.disk.lock import locked
from stackgen.adapters.remote.registry import Registry
from stackgen.adapters.remote.web import Web
from stackgen.adapters.tools.find import MissingProgramError, tools_folder
from stackgen.adapters.tools.install import RECORD, checksums, is_whole
from stackgen.base.errors import ExternalError, InputError
from stackgen.base.tree import dig
from stackgen.base.versions import parse_version
from stackgen.model.flux_versions import CONTROLLERS, LAST_PATCHES, FluxVersion, dotted
from stackgen.model.plan import Object
from stackgen.yamlio.read import read_all
from stackgen.yamlio.text import decode

DIGESTS_FILE = "flux-digests.json"

_RELEASES = "https://github.com/fluxcd/flux2/releases/download"
_GROUPS = [f"{name.removesuffix('-controller')}.toolkit.fluxcd.io" for name in CONTROLLERS]
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class Flux(NamedTuple):
    version: str  # or where it is from
    folder: Path  # of the controllers
    crd_folder: Path

    def crds(self) -> list[Object]:
        files = sorted(self.crd_folder.glob("*.yaml"))
        if not (found := [crd for file in files for crd in crds_in(file.read_bytes(), str(file))]):
            hint = "set FLUX_CRDS to a folder with their *.yaml files"
            raise ExternalError(f"{self.crd_folder} holds none of Flux's CRDs", hint=hint)
        return found


def release_of(version: FluxVersion) -> str:
    """Returns the release that a version stands for: without a patch level, the last that is known."""
    patch = LAST_PATCHES.get(version.minor, 0) if version.patch is None else version.patch
    return dotted((*version.minor, patch))


def is_overridden() -> bool:
    return bool(os.environ.get("FLUX_BIN") and os.environ.get("FLUX_CRDS"))


def installed_releases() -> dict[str, Path]:
    """Returns the folder of each installed release, oldest first."""
    found = {x.name.removeprefix("flux-"): x for x in tools_folder().glob("flux-*") if x.is_dir()}
    return {name: found[name] for name in sorted(found, key=_numbers)}


def find_flux(wanted: FluxVersion) -> Flux:
    """Returns what FLUX_BIN and FLUX_CRDS name, or else the installed release that is nearest."""
    binaries, crds = (os.environ.get(name) for name in ("FLUX_BIN", "FLUX_CRDS"))
    installed, (_, minor, patch) = installed_releases(), _numbers(release_of(wanted))
    if not installed and not is_overridden():
        hint = "run `stackgen tools install rehearse`, or set both FLUX_BIN and FLUX_CRDS"
        raise MissingProgramError(
            "this needs Flux's controllers and CRDs, which are not installed", hint=hint
        )
    release = min(
        installed, key=lambda x: (abs(_numbers(x)[1] - minor), abs(_numbers(x)[2] - patch)), default=""
    )
    folder = Path(binaries or installed[release] / "bin")
    if missing := [name for name in CONTROLLERS if not os.access(folder / name, os.X_OK)]:
        hint = "check FLUX_BIN" if binaries else "run `stackgen tools install rehearse`"
        raise MissingProgramError(f"{folder} has no {', '.join(missing)}", hint=hint)
    return Flux("from FLUX_BIN" if binaries else release, folder, Path(crds or installed[release] / "crds"))


def crds_in(manifest: bytes, name: str) -> list[Object]:
    """Returns the CRDs of the three controllers that a file holds."""
    return [
        document
        for document in read_all(decode(manifest, name), name)
        if dig(document, "kind") == "CustomResourceDefinition" and dig(document, "spec", "group") in _GROUPS
    ]


def install_flux(release: str, folder: Path) -> bool:
    """Installs a release below `folder`, unless it is there and whole. Returns whether it had to.

    The digests of its manifest and images are recorded the first time, and later installations keep to them.
    """
    prefix, record = folder / f"flux-{release}", folder / DIGESTS_FILE
    if is_whole(CONTROLLERS, prefix):
        return False
    folder.mkdir(parents=True, exist_ok=True)
    with (
        locked(folder, note=lambda _: None),
        tempfile.TemporaryDirectory(dir=folder, prefix=".new-") as scratch,
        closing(Web()) as web,
    ):
        digests, staged = _read_digests(record), Path(scratch, "prefix")
        manifest = _manifest(web, release, digests)
        write_file(staged / "crds" / "install.yaml", manifest)
        for name in CONTROLLERS:
            write_file(
                staged / "bin" / name, _program(web, _image_of(name, manifest, release), name, digests)
            )
            (staged / "bin" / name).chmod(0o755)
        (staged / RECORD).write_text(checksums(CONTROLLERS, staged))
        write_file(record, (json.dumps(digests, indent=2, sort_keys=True) + "\n").encode())
        shutil.rmtree(prefix, ignore_errors=True)
        staged.rename(prefix)
    return True


def _numbers(release: str) -> tuple[int, ...]:
    version = parse_version(release)
    return version.numbers if version else (0, 0, 0)


def _read_digests(record: Path) -> dict[str, str]:
    try:
        return dict(json.loads(record.read_bytes())) if record.exists() else {}
    except (ValueError, TypeError):
        hint = "restore it, or delete it to trust the next download"
        raise ExternalError(f"{record} is damaged", hint=hint) from None


def _manifest(web: Web, release: str, digests: dict[str, str]) -> bytes:
    path = f"v{release}/install.yaml"
    url = f"{(os.environ.get('STACKGEN_FLUX_MIRROR') or _RELEASES).rstrip('/')}/{path}"
    content = web.get(url).require(f"Flux's {path}").body
    found = f"sha256:{hashlib.sha256(content).hexdigest()}"
    if digests.setdefault(path, found) != found:
        raise ExternalError(
            f"Flux's {path} has the digest {found}, and had {digests[path]}; it was not installed",
            hint=f"if you trust the change, remove its line from {DIGESTS_FILE}",
        )
    return content


def _image_of(name: str, manifest: bytes, release: str) -> str:
    try:
        for document in read_all(decode(manifest, "install.yaml"), "install.yaml"):
            if (dig(document, "kind"), dig(document, "metadata", "name")) == ("Deployment", name):
                return str(dig(document, "spec", "template", "spec", "containers")[0]["image"])
    except (InputError, LookupError, TypeError):
        pass
    raise ExternalError(f"Flux {release} names no image of {name}", hint="check STACKGEN_FLUX_MIRROR")


def _program(web: Web, image: str, name: str, digests: dict[str, str]) -> bytes:
    reference, _, named = image.partition("@")
    repository, _, tag = (
        reference.rpartition(":") if ":" in reference.rpartition("/")[2] else (reference, "", "")
    )
    registry = Registry(web, f"oci://{repository}", insecure=False)
    if not (digest := digests.get(image) or named or registry.digest(tag or "latest")):
        raise ExternalError(f"there is no image {image}", hint="check flux.version")
    digests[image] = digest
    files = registry.files(digest, image=True, architecture=_ARCHITECTURES.get(platform.machine(), "unknown"))
    if (path := f"usr/local/bin/{name}") not in files:
        raise ExternalError(f"{image} has no /{path}", hint="set FLUX_BIN and FLUX_CRDS")
    return files[path]
