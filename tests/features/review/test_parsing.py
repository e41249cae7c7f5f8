"""A comparison that shares what it parsed sees what one that parses everything does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stackgen.base.tree import walk
from stackgen.model.masking import masked, masked_at
from stackgen.output.diff import parsing
from stackgen.output.diff.fields import shown
from stackgen.yamlio.emit import emit
from tests.project import CHART

KEYS = st.sampled_from(
    ["a", "b c", "1", "on", "-x", "kind", "name", "value", "data", "stringData", "token", "secretGenerator"]
)
LEAVES = st.sampled_from([1, 1.5, True, None, "", "Secret", "token", "a: b\n- c\n", "x\n\n  y", "- z"])
TREES = st.dictionaries(
    KEYS, st.recursive(LEAVES, lambda x: st.lists(x, max_size=3) | st.dictionaries(KEYS, x, max_size=4))
)


@pytest.fixture(autouse=True)
def split_everything(monkeypatch):
    monkeypatch.setattr(parsing, "_SMALL", 0)


@given(TREES)
def test_what_stackgen_writes(data):
    text = emit(data).removesuffix("\n").encode()
    assert parsing.SharingParser().own_objects(text) == [data]


@pytest.mark.parametrize(
    "text",
    [
        "a: &x {b: 1}\nc: *x",
        'a: "one\nb: two"',
        "a: [1,\nb]",
        "a: 1\na: 2",
        "a:\n  some\n  words",
        "a:\n- b\n- c\nd: 1",
        "a:\n    b: 1\n  c: 2",
        "a:\n  b: 1\n# note\n  c: |+\n    x\n\nd: 2",
        "a: 1\n<<: {b: 2}\nb: 3",
        "a: 1\n--- # next\nb: 2",
        "- a\n- b",
    ],
)
def test_what_a_hand_may_write(text):
    assert parsing.SharingParser().own_objects(text.encode()) == parsing.Parser().own_objects(text.encode())


def test_equal_lines_are_parsed_once_until_they_are_forgotten(monkeypatch):
    monkeypatch.setattr(parsing, "_MOST_KEPT", 100)
    parser = parsing.SharingParser()
    one, two = (parser.own_objects(b"a: [1]\nb: %d" % n)[0] for n in (1, 2))
    assert one["a"] is two["a"]
    parser.objects(b"c: " + b"x" * 100)
    assert parser.own_objects(b"a: [1]\nb: 3")[0]["a"] is not one["a"]


@given(TREES)
def test_masking_one_place_hides_as_much_as_masking_all(data):
    for path, value in walk(data):
        assert shown(masked_at(data, path), (), value) == shown(masked(data), path, value)


def test_the_plan_is_the_same_without_the_cache(project, monkeypatch):
    values = "{rev: 1, own: '${{ cluster.name }}', env: [{name: API_TOKEN, value: one}], gone: {a: 1}}"
    project.stack(f"addons:\n  app:\n    {CHART}\n    values: {values}")
    project.cluster("", "other")
    project.commit()
    project.run("render", "--commit")
    for old, new in (("rev: 1", "rev: 2"), ("value: one", "value: two"), ("{a: 1}", "{}")):
        project.edit("stacks/base/stack.yaml", old, new)
    quick = project.run("plan").stdout
    monkeypatch.setenv("STACKGEN_NO_CACHE", "1")
    assert quick == project.run("plan").stdout
    assert "rev: 1 → 2" in quick and "(masked)" in quick and "two" not in quick
