"""Flux's CRDs: the folder `$FLUX_CRDS`, or else those of its published release."""

import os
from pathlib import Path

import httpx
import yaml

from tests.bed import cache
from tests.bed.errors import Unavailable

FLUX_VERSION = "2.9.4"
RELEASE_URL = f"https://github.com/fluxcd/flux2/releases/download/v{FLUX_VERSION}/install.yaml"
GROUPS = {"helm.toolkit.fluxcd.io", "kustomize.toolkit.fluxcd.io", "source.toolkit.fluxcd.io"}


def find() -> Path:
    """Return a folder with one `<group>_<plural>.yaml` per CRD."""
    given = os.environ.get("FLUX_CRDS")
    if not given:
        return cache.folder(f"flux-crds-{FLUX_VERSION}", lambda path: download(RELEASE_URL, path))
    if not any(Path(given).glob("*.yaml")):
        raise Unavailable(f"FLUX_CRDS is {given}, which holds no *.yaml file")
    return Path(given).resolve()


def download(url: str, folder: Path) -> None:
    """Keep the CRDs of the three controllers out of a Flux install manifest."""
    try:
        response = httpx.get(url, follow_redirects=True, timeout=30).raise_for_status()
    except httpx.HTTPError as error:
        raise Unavailable(f"can't download {url} ({error}); set FLUX_CRDS to a folder of CRDs") from None
    for document in yaml.safe_load_all(response.text):
        if not isinstance(document, dict) or document.get("kind") != "CustomResourceDefinition":
            continue
        group, plural = document["spec"]["group"], document["spec"]["names"]["plural"]
        if group in GROUPS:
            (folder / f"{group}_{plural}.yaml").write_text(yaml.safe_dump(document), encoding="utf-8")
    if not any(folder.glob("*.yaml")):
        raise Unavailable(f"{url} holds none of Flux's CRDs")
