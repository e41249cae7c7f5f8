"""Every kind of YAML file, with every kind of bomb."""

import json

from tests.base.limits.cases.kit import (
    CASES,
    MEGABYTE,
    STACK,
    Case,
    case,
    laughs,
    lines,
    manifests,
    values_file,
)
from tests.project import manifest


def _appended(path, text):
    def build(project):
        file = project.root / path
        project.write(path, (file.read_bytes() if file.exists() else b"") + text().encode())
        if path.endswith(("v.yaml", "v.yaml.j2")) and path.startswith("stacks"):
            project.app(f"valuesFiles: [{file.name}]")
        elif file.name == "m.yaml":
            project.app(content="manifests: [m.yaml]")
        elif file.name == "p.yaml":
            project.app("patches: [{path: p.yaml, target: {kind: Deployment}}]")
        elif file.name == "Chart.yaml":
            project.app(content="chart: {path: chart}")

    return build


_FILES = {
    "fleet": "stackgen.yaml",
    "stack": STACK,
    "inventory": "inventory/dev.yaml",
    "values": "stacks/base/v.yaml",
    "template": "stacks/base/v.yaml.j2",
    "manifest": "stacks/base/m.yaml",
    "patch": "stacks/base/p.yaml",
    "chart": "stacks/base/chart/Chart.yaml",
    "lock": "stackgen.lock",
    "rollout": "rollouts/base.yaml",
}
_BOMBS = {
    "aliases": (lambda: laughs(12), "aliases expand"),
    "nesting": (lambda: "deep: " + "[" * 200_000, "nested more than 100 levels"),
}
for _kind, _path in _FILES.items():
    for _bomb, (_text, _said) in _BOMBS.items():
        CASES[f"{_bomb}_in_{_kind}"] = Case(_appended(_path, _text), f"{_path}:", _said)

_VALUES = {
    "merge_keys": (lambda: laughs(12, merge=True), "aliases expand"),
    "aliases_of_long_text": (lambda: f"a: &a {MEGABYTE}\nb: [{'*a, ' * 5000}]", "aliases expand"),
    "aliases_of_long_keys": (lambda: f"a: &a {{? {MEGABYTE} : 1}}\nb: [{'*a, ' * 5000}]", "aliases expand"),
    "aliases_across_documents": (lambda: f"{laughs(3)}---\n" * 2000 + laughs(3) + "[", "aliases expand"),
    "block_nesting": (lambda: "a:\n" + "- " * 200_000 + "x", "nested more than 100 levels"),
    "nesting_for_the_slow_parser": (lambda: "a: {u: http://x}\nb: " + "[" * 100_000, "nested more than"),
    "nesting_that_the_release_adds_to": (lambda: "{a: " * 100 + "1" + "}" * 100, "nested more than"),
    "documents": (lambda: "a: [\n" + "---\n" * 2_000_000, "more than 100,000 documents"),
    "broken_documents": (lambda: "---\n[\n" * 90_000, "invalid YAML"),
    "a_mistake_after_megabytes": (lambda: f"a: [{'xxxxxxxxx, ' * 200_000}]\n]", "invalid YAML"),
    "duplicate_keys": (lambda: "a: 1\n" * 500_000, "duplicate key"),
    "unknown_tags": (lambda: lines("k{n}: !x 1", 200_000), "unknown tag"),
    "megabytes_for_the_slow_parser": (
        lambda: "u: {a: http://x}\na: [" + "1," * 1_000_000 + "]",
        "invalid YAML",
    ),
    "deep_lines": (lambda: "{a: " * 90 + '"' + "x\\n" * 5_000_000 + '"' + "}" * 90, "more than 32 MiB"),
    "unclosed_quotes": (lambda: "a: ${{ " + "\\'" * 200_000, "never closed"),
    "a_long_expression": (lambda: "a: ${{ [" + "1," * 500_000 + "] }}", "too long"),
    "results_in_one_scalar": (lambda: "a: " + "${{ 'x' * 4000000 }}" * 2000, "too big"),
    "results_in_many_scalars": (lambda: lines("k{n}: ${{{{ 'x' * 4000000 }}}}", 2000), "one cluster"),
    "work_in_many_scalars": (
        lambda: lines("k{n}: ${{{{ range(99999) | select('odd') | list | length }}}}", 2000),
        "one cluster",
    ),
}
for _name, (_text, _said) in _VALUES.items():
    CASES[_name] = Case(lambda project, text=_text: values_file(project, text()), "v.yaml:", _said)


@case("stacks/base/v0.yaml:", "aliases expand")
def aliases_across_files(project):
    for n in range(50):
        project.write(f"stacks/base/v{n}.yaml", laughs(5).replace("a", f"f{n}x"))
    project.app(f"valuesFiles: [{', '.join(f'v{n}.yaml' for n in range(50))}]")


@case("inventory/more.json:1", "nested more than 100 levels")
def nesting_in_json(project):
    project.write("inventory/more.json", b'{"a":' * 100_000)


@case("inventory/objects.yaml:", "aliases expand")
def aliases_in_imported_objects(project):
    project.write("inventory/objects.yaml", "apiVersion: v1\nkind: List\n" + laughs(12) + "items: *a12")


@case(f"{STACK}:", "aliases expand")
def aliases_in_an_inline_patch(project):
    manifests(project, manifest(), more=f"patches: [{{target: {{}}, patch: {json.dumps(laughs(12))}}}]")


@case(f"{STACK}:", "over 32 MiB")
def a_big_file(project):
    values_file(project, "#" * (33 << 20))
