"""What the API server would refuse in an object of one of Kubernetes' own kinds, or in any metadata."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from stackgen.base.errors import suggest
from stackgen.base.tree import Step
from stackgen.model.kubernetes_apis import built_in_kinds, fields_of, is_built_in, known_minors, nearest_known
from stackgen.model.plan import Object, identify
from stackgen.model.quantities import parse_quantity

Path = tuple[Step, ...]


class Fault(NamedTuple):
    path: Path
    message: str
    hint: str = ""
    warning: bool = False


class _Form(NamedTuple):
    """What a piece of text must look like."""

    pattern: str
    longest: int
    words: str


_WORD = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_TOKEN = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?"
_LABEL = _Form(_WORD, 63, "lower-case letters, digits and '-'")
_SUBDOMAIN = _Form(rf"{_WORD}(?:\.{_WORD})*", 253, "lower-case letters, digits, '-' and '.'")
_VALUE = _Form(f"(?:{_TOKEN})?", 63, "letters, digits, '-', '_' and '.'")
_KEY = _Form(rf"(?:(?i:{_SUBDOMAIN.pattern})/)?(?=.{{1,63}}$){_TOKEN}", 317, "a name like example.com/team")
_IMAGE = _Form(r"[^\s+]*[^\s+:]|", 1024, "an image, whose tag has no '+'")
_NAMES = {
    "Namespace": _LABEL,
    "Service": _LABEL,
    "CronJob": _SUBDOMAIN._replace(longest=52),
    "Job": _SUBDOMAIN._replace(longest=63),
}
_FREE_NAMES = re.compile(
    r"(?:Cluster)?Role(?:Binding)?|APIService|CSIDriver|Certificate.*|ClusterTrustBundle|Event|IPAddress"
    r"|LeaseCandidate|PodDisruptionBudget"
)
_METADATA = "meta.v1.ObjectMeta"
_TEXTS = {
    (_METADATA, "namespace"): _LABEL._replace(pattern=f"(?:{_WORD})?"),
    ("core.v1.Container", "name"): _LABEL,
    ("core.v1.Container", "image"): _IMAGE,
    ("core.v1.Volume", "name"): _LABEL,
    ("core.v1.ContainerPort", "name"): _Form(f"(?:{_WORD})?", 15, _LABEL.words),
}
_LABELS = {
    (_METADATA, "labels"),
    ("meta.v1.LabelSelector", "matchLabels"),
    ("core.v1.ServiceSpec", "selector"),
}
_SCALARS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "int-or-string": "a whole number or text",
    "quantity": "a quantity, like 500m or 2Gi",
    "bytes": "base64",
}
_DIGEST_HINT = "Flux sees a chart's version with a +digest; replace the + in the template, or patch this"


def unserved(data: Object, minor: int | None) -> Fault | None:
    """Returns a fault if the object's API is Kubernetes' own, and that version doesn't serve it."""
    api, kinds = f"{data['apiVersion']}/{data['kind']}", built_in_kinds()
    if not is_built_in(identify(data).group) or (minor and minor < known_minors()[0]):
        return None
    kind, near = kinds.get(api), minor and nearest_known(minor)
    if kind and (not near or near in kind.minors):
        message = f"{data['apiVersion']} is off unless the cluster switches it on"
        return None if kind.by_default else Fault((), message, warning=True)
    served = [
        other.rpartition("/")[0]
        for other, each in kinds.items()
        if other.endswith(f"/{data['kind']}") and each.by_default and (not near or near in each.minors)
    ]
    hint = (
        f"use {served[0]}"
        if served
        else suggest(data["kind"], {x.rpartition("/")[2] for x in kinds}, "drop it")
    )
    message = f"Kubernetes {f'1.{minor} ' if minor else ''}doesn't serve it as {data['apiVersion']}"
    return Fault(("apiVersion",), message, hint, warning=near != minor and not served)


def faults_of(data: Object, minor: int | None) -> Iterator[Fault]:
    """Yields what is wrong with an object on one minor version of Kubernetes, or with None on all of them."""
    if fault := unserved(data, minor):
        yield fault
    kind, name = built_in_kinds().get(f"{data['apiVersion']}/{data['kind']}"), data["metadata"]["name"]
    known = minor if minor in known_minors() else None
    if kind and (not known or known in kind.minors):
        body = {key: value for key, value in data.items() if key not in ("status", "sops")}
        for found in _check(body, kind.type, (), known):
            yield (
                found._replace(warning=True) if minor and not known and found.hint != _DIGEST_HINT else found
            )
    else:
        yield from _check(data["metadata"], _METADATA, ("metadata",), None)
    if name and isinstance(name, str) and not _FREE_NAMES.fullmatch(data["kind"]):
        form = _NAMES.get(data["kind"], _SUBDOMAIN) if kind else _SUBDOMAIN
        # An aggregated API, such as OpenShift's, may take any name.
        yield from (x._replace(warning=not kind) for x in _text(name, form, ("metadata", "name")))


def _check(node: Any, kind: str, path: Path, minor: int | None) -> Iterator[Fault]:
    if node is None or kind == "any" or (isinstance(node, str) and _is_stand_in(node)):
        return
    if kind in _SCALARS:
        if not _fits(node, kind):
            yield Fault(path, f"must be {_SCALARS[kind]}", "quote it" if kind == "string" else "")
    elif kind.startswith("[]"):
        yield from () if isinstance(node, list) else [Fault(path, "must be a list")]
        for index, item in enumerate(node) if isinstance(node, list) else ():
            yield from _check(item, kind[2:], (*path, index), minor)
    elif not isinstance(node, dict):
        yield from () if "JSONSchemaProps" in kind else [Fault(path, "must be a map")]
    elif kind.startswith("{}"):
        for key, value in node.items():
            yield from _check(value, kind[2:], (*path, key), minor)
    elif not kind.endswith("JSONSchemaProps"):  # of a CRD: huge, and written by generators
        yield from _fields(node, kind, path, minor)


def _fields(node: Object, kind: str, path: Path, minor: int | None) -> Iterator[Fault]:
    fields = fields_of(kind, minor) or {}
    for key, value in node.items():
        here = (*path, key)
        if key in fields:
            yield from _check(value, fields[key], here, minor)
            yield from _spelling(kind, key, value, here)
        elif key in (fields_of(kind, None) or ()):
            yield Fault(here, f"is no field in Kubernetes 1.{minor}", "leave it out on these clusters")
        elif key != "status":
            yield Fault(here, "is no such field", suggest(key, fields, "check its indentation"))


def _spelling(kind: str, key: str, value: Any, path: Path) -> Iterator[Fault]:
    if form := _TEXTS.get((kind, key)):
        yield from _text(value, form, path)
    is_labels = (kind, key) in _LABELS
    if isinstance(value, dict) and (is_labels or (kind, key) == (_METADATA, "annotations")):
        for name, text in value.items():
            yield from _text(name, _KEY, path)
            yield from _text(text, _VALUE, (*path, name)) if is_labels else ()


def _text(text: Any, form: _Form, path: Path) -> Iterator[Fault]:
    if not isinstance(text, str) or _is_stand_in(text):
        return
    if len(text) > form.longest:
        yield Fault(path, f"is longer than {form.longest} characters", "shorten it")
    elif not re.fullmatch(form.pattern, text):
        hint = _DIGEST_HINT if re.search(r"\d\+[0-9a-z]", text) else f"it takes {form.words}"
        yield Fault(path, f"can't hold '{text}'", hint)


def _is_stand_in(text: str) -> bool:
    """Tells whether Flux puts something else in the text's place."""
    return "${" in text or text.startswith("ENC[")


def _fits(node: Any, kind: str) -> bool:
    if isinstance(node, bool):
        return kind == "boolean"
    if isinstance(node, int | float):
        return kind in ("number", "quantity") or (kind in ("integer", "int-or-string") and node % 1 == 0)
    if not isinstance(node, str):
        return False
    if kind == "bytes":
        text = re.sub("[\r\n]", "", node)
        return len(text) % 4 == 0 and bool(re.fullmatch("[A-Za-z0-9+/]*={0,2}", text))
    return parse_quantity(node) is not None if kind == "quantity" else kind in ("string", "int-or-string")
