"""The names that operator-controller gives to what it makes, and the names that Kubernetes takes."""

from __future__ import annotations

import hashlib
import json
import re
import string
from typing import Any

LONGEST_LABEL = 63
DNS_HINT = "use lower-case letters, digits, '-' and '.', with a letter or digit at each end"

_LABEL = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_BASE36 = string.digits + string.ascii_lowercase
_GO_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}


def is_label(name: str) -> bool:
    """Tells whether `name` is a DNS label, as a namespace's name must be."""
    return len(name) <= LONGEST_LABEL and bool(re.fullmatch(_LABEL, name))


def is_subdomain(name: str) -> bool:
    """Tells whether `name` is a DNS subdomain, as most objects' names must be."""
    return len(name) <= 253 and bool(re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*", name))


def go_json(data: Any) -> str:
    """Writes JSON as Go does, with the keys in the order given."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).translate(_GO_ESCAPES)


def digest(data: Any) -> str:
    """Returns the SHA-224 of the data as a line of JSON, in base 36."""
    number = int.from_bytes(hashlib.sha224(f"{go_json(data)}\n".encode(errors="replace")).digest())
    text = ""
    while number:
        number, digit = divmod(number, 36)
        text = _BASE36[digit] + text
    return text


def suffixed(base: str, suffix: str) -> str:
    """Returns `base-suffix`, with `base` shortened as operator-controller shortens it.

    Its rule leaves the dash out of the count, so a name may have 64 characters.
    """
    if len(base) + len(suffix) > LONGEST_LABEL:
        base = base[: LONGEST_LABEL - len(suffix) - 1]
    return f"{base}-{suffix}"


def service_name(deployment: str) -> str:
    """Returns the name of a deployment's webhook Service.

    It must be a DNS label, so the dash counts towards its 63 characters.
    """
    return deployment.replace(".", "-")[: LONGEST_LABEL - len("-service")] + "-service"


def certificate_name(deployment: str) -> str:
    """Returns the name of a deployment's Certificate, which is also that of its Secret."""
    return suffixed(service_name(deployment), "cert")
