"""Start a fleet."""

from __future__ import annotations

import re
from pathlib import Path

from stackgen.errors import InputError, some
from stackgen.gitrepo.checkout import Checkout, find_checkout
from stackgen.model.documents import Repository
from stackgen.model.schemas import FILES, json_schema
from stackgen.model.validation import validate
from stackgen.templating.shipped import render_folder

PLACEHOLDER_URL = "https://git.example.com/acme/fleet.git"


def init(folder: Path, url: str | None, branch: str | None) -> tuple[list[str], str]:
    """The files written, and the URL in them. Nothing is overwritten."""
    checkout = find_checkout(folder)
    path = f"{checkout.relative(folder)}rendered" if checkout else "rendered"
    if checkout:
        url = url or _origin(checkout)
        branch = (
            branch or checkout.attempt("symbolic-ref", "--quiet", "--short", "HEAD").output.decode().strip()
        )
    repository = validate(
        Repository, {"url": url or PLACEHOLDER_URL, "branch": branch or "main", "path": path}
    )
    files = render_folder("init", repository=repository) | schema_files("schemas")
    if taken := [name for name in files if (folder / name).exists() or (folder / name).is_symlink()]:
        raise InputError(
            f"init would overwrite {some(taken)}", hint="choose another folder; nothing was written"
        )
    write_files(folder, files)
    return list(files), repository.url


def schema_files(folder: str) -> dict[str, str]:
    return {f"{folder}/{name}.json": json_schema(name) for name in FILES}


def write_files(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def _origin(checkout: Checkout) -> str | None:
    """The checkout's origin, in a form that Flux takes and without credentials."""
    url = checkout.attempt("remote", "get-url", "origin").output.decode(errors="replace").strip()
    url = re.sub(r"^([\w.-]+@[\w.-]+):(?!//)/?", r"ssh://\1/", url)
    url = re.sub(r"^(https?://).*@|^(ssh://[^:@/]*):.*(?=@)", lambda m: m[1] or m[2], url).partition("?")[0]
    return url if url.startswith(("http://", "https://", "ssh://")) else None
