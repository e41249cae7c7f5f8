"""The same text, given to stackgen and to the program whose language it is."""

import base64
import json
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackgen.base.durations import parse_duration
from stackgen.base.selector import parse_selector
from stackgen.base.versions import parse_range, parse_version
from stackgen.yamlio.read import read_all
from stackgen.yamlio.scalars import resolve_plain
from tests.fuzz.strategies import DURATIONS, RANGES, SCALARS, SELECTORS, attempt, fewer

VERSIONS = ["0.0.0", "0.0.3", "0.2.0", "1.0.0", "1.2.0", "1.2.3", "1.2.3-rc.1", "1.3.0", "2.0.0", "12.0.0"]
LABELS = [{}, {"a": "v"}, {"a": "1", "b": "10"}, {"a": "", "b": "v"}, {"x.io/k": "v", "in": "in"}]


def many(texts, wanted):
    return st.lists(texts, min_size=150, max_size=150).map(lambda found: sorted(set(filter(wanted, found))))


def is_strict_range(text):
    """stackgen also takes the odd spaces of pasted text, and leading zeros in a prerelease."""
    return text.isprintable() and not re.search(r"-(?:\S*\.)?0[0-9]", text) and attempt(parse_range, text)


@pytest.fixture(scope="module")
def ask_helm(helm, tmp_path_factory):
    """Evaluates a template's expression for each `.` of the values' `spec.asked`."""
    chart = tmp_path_factory.mktemp("chart")
    (chart / "templates").mkdir()
    (chart / "Chart.yaml").write_text("apiVersion: v2\nname: ask\nversion: 1.0.0\n")

    def ask(expression, values):
        each = f"{{{{ range .Values.spec.asked }}}}{{{{ {expression} | toJson | b64enc }}}}_{{{{ end }}}}"
        (chart / "templates/answers.yaml").write_text(f"answers: _{each}\n")
        command = [helm, "template", chart, "-f", "-"]
        done = subprocess.run(command, input=values, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        answers = done.stdout.split("answers: ")[1].split("_")[1:-1]
        return [json.loads(base64.b64decode(answer), parse_int=float) for answer in answers]

    return ask


def asking(items):
    return json.dumps({"spec": {"asked": items}})


@fewer(25)
@given(many(RANGES, is_strict_range))
def test_ranges_mean_what_they_mean_to_helm(ask_helm, ranges):
    pairs = [(allowed, version) for allowed in ranges for version in VERSIONS]
    theirs = ask_helm("semverCompare (first .) (last .)", asking(pairs))
    ours = [parse_range(allowed).allows(parse_version(version)) for allowed, version in pairs]
    assert [pair for pair, a, b in zip(pairs, theirs, ours, strict=True) if a != b] == []


@fewer(25)
@given(many(DURATIONS, lambda text: 0 < (parse_duration(text) or 0) < 10**9))
def test_durations_last_as_long_as_in_go(ask_helm, durations):
    theirs = ask_helm(
        '(mustDateModify . (toDate "2006-01-02Z07" "1970-01-01Z")).UnixMilli', asking(durations)
    )
    assert theirs == pytest.approx([parse_duration(text) * 1000 for text in durations], abs=1)


@fewer(25)
@given(many(SCALARS, lambda text: text != "-" and json.dumps(resolve_plain(text))[-1] not in "yN"))
def test_scalars_read_as_kustomize_reads_them(ask_helm, kustomize, tmp_path_factory, scalars):
    """All but infinity and NaN, which both refuse."""
    folder, scalars = tmp_path_factory.mktemp("scalars"), ["a", *scalars]
    text = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\nspec:\n  asked:\n"
    (folder / "thing.yaml").write_text(text := text + "".join(f"    - {scalar}\n" for scalar in scalars))
    (folder / "kustomization.yaml").write_text("resources: [thing.yaml]\n")
    ours = [x if isinstance(x, str) else float(x) for x in read_all(text, "test")[0]["spec"]["asked"]]
    theirs = ask_helm(".", subprocess.check_output([kustomize, "build", folder], text=True))
    assert [x for x in zip(scalars, ours, theirs, strict=True) if x[1] != x[2]] == []


@pytest.fixture(scope="module")
def labelled(apiserver):
    path = "/api/v1/namespaces/selectors/configmaps"
    apiserver.client.post("/api/v1/namespaces", json={"metadata": {"name": "selectors"}}).raise_for_status()
    for number, labels in enumerate(LABELS):
        metadata = {"name": f"n{number}", "labels": labels}
        apiserver.client.post(path, json={"metadata": metadata}).raise_for_status()
    return lambda selector: apiserver.client.get(path, params={"labelSelector": selector})


@given(SELECTORS)
def test_selectors_choose_what_the_api_server_chooses(labelled, text):
    """stackgen also takes some keys and values that no label can have."""
    answer, selector = labelled(text), attempt(parse_selector, text)
    if answer.status_code == 200 and "\0" not in text:  # where Go stops reading
        assert selector
        chosen = [f"n{number}" for number, labels in enumerate(LABELS) if selector.matches(labels)]
        assert [item["metadata"]["name"] for item in answer.json()["items"]] == chosen
