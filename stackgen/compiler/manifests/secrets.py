"""Tell encrypted Secrets from plaintext ones."""

from __future__ import annotations

from typing import Any

from stackgen.base.tree import dig


def is_encrypted(document: Any) -> bool:
    """Tells whether SOPS has encrypted the document."""
    return bool(dig(document, "sops", "mac"))


def is_encrypted_file(content: bytes) -> bool:
    """Tells whether SOPS has encrypted a generator's file, be it YAML, JSON, INI or dotenv."""
    return b"ENC[" in content and b"sops" in content and b"mac" in content


def patches_in_plaintext(patch: Any, target: Any) -> bool:
    """Tells whether a patch would put unencrypted data into a Secret.

    With a target, a patch need not say that it is for a Secret.
    """
    if dig(target, "kind") != "Secret":
        return holds_plaintext(patch)
    if isinstance(patch, dict):
        return holds_plaintext({**patch, "apiVersion": "v1", "kind": "Secret"})
    steps = patch if isinstance(patch, list) else ()
    return any(
        str(dig(step, "path")).startswith(("/data", "/stringData")) and dig(step, "value") for step in steps
    )


def holds_plaintext(document: Any) -> bool:
    """Tells whether the document is a Secret with a value that is not encrypted.

    A Secret that SOPS has seen can still have keys that its rules left readable.
    """
    if dig(document, "kind") != "Secret" or document.get("apiVersion") != "v1":
        return False
    sections = [section for key in ("data", "stringData") if isinstance(section := document.get(key), dict)]
    sealed = is_encrypted(document)
    return any(
        value not in (None, "") and not (sealed and str(value).startswith("ENC["))
        for section in sections
        for value in section.values()
    )
