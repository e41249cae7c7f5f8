"""Take what may be a credential out of data whose fields each provider chooses for itself."""

from __future__ import annotations

import re
from typing import Any

from stackgen.base.tree import ABSENT, Step, dotted

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_PART = re.compile(
    "passw|passphrase|passcode|secret|token|credential|apikey|accesskey|privatekey|kubeconfig|userdata"
    "|customdata|cloudinit|cloudconfig|cloudsyaml|connectionstring|authorization|bearer|cookie|licen[cs]e"
)
_SECRET_WORDS = {
    "key",
    "keys",
    "pass",
    "pw",
    "pwd",
    "psk",
    "pin",
    "auth",
    "cred",
    "creds",
    "sas",
    "jwt",
    "pat",
}
_NAMES_ONE = {"ref", "refs", "name", "namespace", "arn"}  # `secretRef`, `sshKeyName`
_REFERENCE = {"apiVersion", "apiGroup", "kind", "name", "namespace", "key"}
_SECRET_TEXT = re.compile(
    r"\n|-----BEGIN|^\s*[{\[]"  # a file, which may hold anything
    r"|://[^/\s]*@|\S:\S+@|\?\S*="  # a URL with a user or a query
    r"|(?i:(?:passw(?:or)?d|pwd|secret|token|key)\S*\s*+[:=]\s*+\S|(?:bearer|basic) \S{8})"
    r"|\beyJ[\w-]{8}|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hvs\.|AGE-SECRET)"
    r"|^[a-z0-9]{6}\.[a-z0-9]{16}$"  # a bootstrap token
)
_LONGEST_FACT = 2048  # anything longer is a file, and slow to search
_LONG_RUN = re.compile(r"[A-Za-z0-9+=_]{24,}|^[A-Za-z0-9+/]{32,}=*$")


def is_secret_key(key: str) -> bool:
    """Tells whether a key's name suggests that its value is a credential."""
    words = [word.lower() for word in _WORDS.findall(key)]
    if not words or (len(words) > 1 and words[-1] in _NAMES_ONE):
        return False
    return bool(_SECRET_PART.search("".join(words))) or not _SECRET_WORDS.isdisjoint(words)


def is_secret_text(text: str) -> bool:
    """Tells whether a text looks like a credential, or like a file that could hold one."""
    if len(text) > _LONGEST_FACT:
        return True
    if text.startswith("arn:") and " " not in text:
        return False
    random = any(re.search("[0-9]", run) and re.search("[A-Za-z]", run) for run in _LONG_RUN.findall(text))
    return random or bool(_SECRET_TEXT.search(text.strip()))


def screened(node: Any, path: tuple[Step, ...], withheld: list[str]) -> Any:
    """Returns the data without what may be a credential, or ABSENT if that is all of it.

    The paths of what was left out are added to `withheld`.
    """
    if isinstance(node, list):
        items = (screened(item, (*path, index), withheld) for index, item in enumerate(node))
        return [item for item in items if item is not ABSENT]
    if isinstance(node, str) and is_secret_text(node):
        withheld.append(dotted(path))
        return ABSENT
    if not isinstance(node, dict):
        return node
    # In `{name: PASSWORD, value: …}` the key is a value, and a taint's or a reference's `key` is a name.
    label = node.get("name", node.get("key"))
    is_pair = "value" in node or "values" in node or "effect" in node or "operator" in node
    is_reference = "name" in node and node.keys() <= _REFERENCE and str(path[-1]).endswith("Ref")
    kept = {}
    for key, value in node.items():
        doubtful = is_secret_key(key) and not (key == "key" and (is_pair or is_reference))
        if key in ("value", "values") and isinstance(label, str):
            doubtful = is_secret_key(label)
        if doubtful and not isinstance(value, bool):
            withheld.append(dotted((*path, key)))
        elif (value := screened(value, (*path, key), withheld)) is not ABSENT:
            kept[key] = value
    return kept
