import itertools
import json
import subprocess

from stackgen.base.versions import parse_range, parse_version

OPERATORS = ["", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^"]
PATTERNS = [
    "*",
    "0",
    "0.0",
    "0.0.0",
    "0.0.3",
    "0.2",
    "0.2.3",
    "1",
    "1.x",
    "1.2",
    "v1.2.X",
    "1.2.3",
    "1.2.3-rc.1",
    "1.2-0",
    "1.x.3",
]
COMPOUND = [">=1.2 <2", ">= 1.2, < 1.3", "1.2 - 1.3.0", "<0.1 || >=2.0.0-0", ">=1.0.0-0 <2", "1 - 2 || ^0.2"]
VERSIONS = [
    "0.0.0",
    "0.0.3",
    "0.0.4",
    "0.1.0",
    "0.2.3",
    "0.3.0",
    "1.0.0",
    "1.2.0",
    "v1.2.3",
    "1.2.3+b",
    "1.2.4",
    "1.3.0",
    "2.0.0",
]
VERSIONS += ["1.2.3-rc.1", "1.2.3-rc.10", "1.2.3-rc.2", "1.2.3-1", "1.2.4-a", "2.0.0-rc.1"]


def test_ranges_mean_what_they_mean_to_helm(helm, tmp_path):
    ranges = [a + b for a in OPERATORS for b in PATTERNS] + COMPOUND
    pairs = list(itertools.product(ranges, VERSIONS))
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: ranges\nversion: 1.0.0\n")
    (tmp_path / "values.yaml").write_text(json.dumps({"pairs": pairs}))
    loop = '{{ range .Values.pairs }}{{ semverCompare (first .) (last .) | ternary "y" "n" }}{{ end }}'
    (tmp_path / "templates/answers.yaml").write_text(f"answers: {loop}\n")
    answers = subprocess.check_output([helm, "template", tmp_path], text=True).split("answers: ")[1].strip()
    ours = ["y" if parse_range(allowed).allows(parse_version(version)) else "n" for allowed, version in pairs]
    assert [pair for pair, a, b in zip(pairs, answers, ours, strict=True) if a != b] == []
