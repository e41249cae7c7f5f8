"""Every value that stackgen accepts reaches a chart unchanged."""

import base64
import json
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from stackgen.base.errors import InputError
from stackgen.yamlio.emit import emit
from stackgen.yamlio.read import read_all

TRAPS = [
    *(
        "y",
        "N",
        "on",
        "Off",
        "yes",
        "~",
        "null",
        "NULL",
        "True",
        "",
        " ",
        "=",
        "<<",
        "-",
        "?",
        ":",
        "- a",
        "a: b",
        "a #b",
    ),
    *(
        "0755",
        "0o755",
        "089",
        "1e3",
        "1_000",
        "1.10",
        "1234e56",
        "12:30",
        "0x1F",
        "0b1",
        "+1",
        ".5",
        ".inf",
        ".NaN",
        "1m",
    ),
    *(
        "2024-01-02",
        "2024-01-02T03:04:05Z",
        "2001-12-14 21:59:43.10 -5",
        "*a",
        "&a",
        "!a",
        "%a",
        "@a",
        "`a",
        "|",
        ">",
    ),
    *(
        "a\n",
        "a\n\n",
        "\na",
        " a\nb",
        "a\n b",
        "a \nb",
        "a\n\tb",
        "a\r\nb",
        "a\n---\nb",
        "a\n...\n",
        "a\n#b",
        "\t",
        "\\n",
    ),
    *(
        "\x00",
        "\x7f",
        "\x85",
        "\xa0",
        "\u2028",
        "\u2029",
        "\ufeff",
        "\ufffe",
        "😀",
        "é",
        "{a}",
        "[a]",
        "'",
        '"',
        "a" * 300,
    ),
    *("${{ a }}", "${A}", "$patch", "word " * 40),
]
texts = st.sampled_from(TRAPS) | st.text(max_size=12) | st.text("01eExob_.+-:ny \n#", max_size=6)
scalars = texts | st.none() | st.booleans() | st.integers(-(2**54), 2**54) | st.floats()
data = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=8,
)


def accepted(value):
    try:
        emit({"values": [value]})
    except InputError:
        return False
    return True


def strict(value):
    """So that `true` differs from `1`."""
    if isinstance(value, dict):
        return {key: strict(item) for key, item in value.items()}
    return [*map(strict, value)] if isinstance(value, list) else (isinstance(value, bool), value)


def run(*command, text=None):
    done = subprocess.run(command, input=text, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survive")
    (folder / "kustomization.yaml").write_text("resources: [release.yaml]\n")
    (folder / "chart/templates").mkdir(parents=True)
    (folder / "chart/Chart.yaml").write_text("apiVersion: v2\nname: echo\nversion: 1.0.0\n")
    template = "echo: {{ toJson .Values.spec.values | b64enc }}\n"
    (folder / "chart/templates/echo.yaml").write_text(template)
    return folder


@settings(max_examples=25)
@given(st.lists(data, min_size=30, max_size=30))
@example([*TRAPS, *({trap: trap} for trap in TRAPS), 2**53, 2**53 + 1, 2**63 - 1, 1e21, 1e-7, 2.0**63, -0.0])
def test_values_survive_kustomize_and_helm(folder, kustomize, helm, values):
    values = list(filter(accepted, values))
    release = {
        "apiVersion": "example.com/v1",
        "kind": "Release",
        "metadata": {"name": "a"},
        "spec": {"values": values},
    }
    (folder / "release.yaml").write_text(emit(release))
    built = run(kustomize, "build", folder)
    for text in (built, emit(release).encode()):
        echoed = run(helm, "template", folder / "chart", "-f", "-", text=text).split(b"echo: ")[1]
        assert strict(json.loads(base64.b64decode(echoed), parse_int=float)) == strict(values)


@given(data.filter(accepted))
def test_stackgen_reads_what_it_writes(value):
    assert strict(read_all(emit({"v": value}), "test")[0]["v"]) == strict(value)


def test_plain_scalars_read_as_kustomize_reads_them(folder, kustomize, helm):
    plain = [
        "0755",
        "0o755",
        "089",
        "1e3",
        "1_000",
        "1.10",
        "12e56",
        "12:30",
        "0x1F",
        "0b11",
        "+1",
        ".5",
        "1.",
        "-0",
        "1__0",
    ]
    plain += [
        "~",
        "Null",
        "TRUE",
        "tRUE",
        "on",
        "n",
        "0x",
        "1e",
        "_1",
        "0_7",
        "1e999",
        "0X1f",
        "1_0.5",
        "+.5e-1",
        "00",
    ]
    text = "apiVersion: example.com/v1\nkind: Release\nmetadata: {name: a}\nspec:\n  values:\n"
    (folder / "release.yaml").write_text(text := text + "".join(f"    - {scalar}\n" for scalar in plain))
    echoed = run(helm, "template", folder / "chart", "-f", "-", text=run(kustomize, "build", folder)).split(
        b"echo: "
    )[1]
    theirs = json.loads(base64.b64decode(echoed), parse_int=float)
    assert dict(zip(plain, strict(read_all(text, "test")[0]["spec"]["values"]), strict=True)) == dict(
        zip(plain, strict(theirs), strict=True)
    )
