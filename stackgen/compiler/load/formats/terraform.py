"""The conversion of `terraform output -json` to Cluster documents."""

from __future__ import annotations

import json
import re
from typing import Any

from stackgen.base import limits
from stackgen.base.errors import InputError, Mark, Problems, suggest
from stackgen.base.tree import ABSENT, Step, as_text, dotted, kind_of
from stackgen.compiler.load.formats.records import DocumentRecord
from stackgen.model.inputs.documents import API_VERSION, ClusterDocument
from stackgen.model.inputs.validation import validate
from stackgen.yamlio.tally import too_deep

# Terraform marks what is sensitive. Ids and endpoints look like tokens, so only plain cases are added.
_SECRET_KEY = re.compile(
    r"(?:password|token|secret|kube_?config(?:_?raw)?|(?:private|client|secret|access|api)_?key)$", re.I
)
_SECRET_TEXT = re.compile(r"PRIVATE KEY-----|://[^/\s@:]*:[^/\s@]+@")


def read_clusters(text: str, file: str, output: str) -> list[DocumentRecord]:
    """Returns a record for each entry of one output, which maps the clusters' names to objects."""
    mark, problems, records = Mark(file), Problems(), []
    for name, given in _value(text, mark, output).items():
        try:
            records.append(_record(name, given))
        except InputError as error:
            for problem in error.problems:
                problems.error(f"{dotted([output, name])}: {problem.message}", mark, problem.hint)
    problems.raise_errors()
    return records


def _value(text: str, mark: Mark, name: str) -> dict[str, Any]:
    whole = "give it all that `terraform output -json` prints, with no output's name after that"
    try:
        outputs = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"this is not JSON: {error.msg}", Mark(mark.file, error.lineno, error.colno), whole
        ) from None
    except (RecursionError, ValueError):
        raise InputError("this JSON is too deep, or has too long a number", mark, whole) from None
    if not isinstance(outputs, dict) or not all(
        isinstance(each, dict) and isinstance(each.get("sensitive"), bool) for each in outputs.values()
    ):
        raise InputError("this doesn't say which outputs are sensitive", mark, whole)
    if name not in outputs:
        choices = suggest(name, outputs)
        hint = f"name it with --terraform-output; {choices}" if outputs else "run `terraform apply` first"
        raise InputError(f"there is no output '{name}'", mark, hint)
    if outputs[name]["sensitive"]:
        hint = "make an output that holds only what may be committed"
        raise InputError(f"the output '{name}' is sensitive, so it is not written", mark, hint)
    if not isinstance(value := outputs[name].get("value"), dict):
        hint = "map each cluster's name to an object, as in { for c in LIST : c.name => c }"
        raise InputError(f"the output '{name}' is {kind_of(value)}, not a map", mark, hint)
    return value


def _record(name: str, given: Any) -> DocumentRecord:
    if not isinstance(given, dict):
        raise InputError(f"this is {kind_of(given)}, not an object", hint="write { labels = { … }, … }")
    record = DocumentRecord({"apiVersion": API_VERSION, "kind": "Cluster", "name": name})
    facts = _screened(given, (), record.withheld)
    version, labels, provides = (facts.pop(key, None) for key in ("kubernetes", "labels", "provides"))
    if isinstance(version, float):
        raise InputError("kubernetes is a number, which turns 1.30 into 1.3", hint="quote it in Terraform")
    if isinstance(labels, dict):
        labels = {key: x if isinstance(x, dict | list) else as_text(x) for key, x in labels.items()}
    for key, value in {"kubernetes": version, "labels": labels, "provides": provides, "facts": facts}.items():
        record.put(value, key)
    validate(ClusterDocument, record.data)
    return record


def _screened(node: Any, path: tuple[Step, ...], withheld: list[str]) -> Any:
    """Returns the data with sorted keys, and without nulls and credentials, whose paths go to `withheld`."""
    if len(path) >= limits.NESTING - 1:
        raise too_deep(Mark(""))
    if isinstance(node, list):
        items = (_screened(item, (*path, index), withheld) for index, item in enumerate(node))
        return [item for item in items if item is not ABSENT]
    if isinstance(node, dict):
        pairs = ((key, _screened(x, (*path, key), withheld)) for key, x in sorted(node.items()))
        return {key: value for key, value in pairs if value is not ABSENT and value is not None}
    if isinstance(node, str) and node and (_SECRET_KEY.search(str(path[-1])) or _SECRET_TEXT.search(node)):
        withheld.append(dotted(path))
        return ABSENT
    return node
