"""No input raises anything but InputError, and what is written can be read back."""

import csv
import io
import json

from hypothesis import given
from hypothesis import strategies as st

from stackgen.base.durations import format_duration, parse_duration
from stackgen.base.errors import Mark, Problems
from stackgen.base.paths import follow, parse_path
from stackgen.base.patterns import fits, whole_match
from stackgen.base.selector import parse_selector
from stackgen.base.tree import Template, dotted
from stackgen.base.versions import parse_range, parse_version
from stackgen.compiler.load.formats.table import read_table
from stackgen.compiler.templating.delimiters import Expression, split
from stackgen.compiler.templating.expressions import evaluate_template
from stackgen.compiler.templating.whole_file import render_documents
from stackgen.yamlio.emit import emit
from stackgen.yamlio.read import Dialect, read_all, read_documents
from stackgen.yamlio.scalars import resolve_plain
from tests.fuzz.strategies import DURATIONS, RANGES, SCALARS, SELECTORS, attempt, soup

TEXTS = st.text(max_size=6) | soup(*"a0 \n\t\r#:-'\"\\.[]{}$|>", "---", "...", "${{", "}}")
DATA = st.recursive(
    TEXTS | SCALARS | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)
NAMES = {"vars": {"a": "x", "n": 3, "l": [1, "b"], "m": {"k": None}}, "has": lambda name: True}


@given(SELECTORS)
def test_a_selector_means_what_it_prints(text):
    if selector := attempt(parse_selector, text):
        assert parse_selector(str(selector)) == selector


@given(RANGES, RANGES)
def test_either_of_two_ranges(first, second):
    parsed = [attempt(parse_range, text) for text in (first, second)]
    if all(parsed):
        for version in map(parse_version, ("0.0.3", "1.2.3", "1.2.3-rc.1", "2.0.0")):
            either = parse_range(f"{first} || {second}").allows(version)
            assert either == any(each.allows(version) for each in parsed)


@given(DURATIONS, st.integers(0, 10**9))
def test_durations_round_trip(text, seconds):
    assert parse_duration(format_duration(seconds)) == seconds
    if (parsed := parse_duration(text)) is not None:
        assert parse_duration(format_duration(parsed)) == round(parsed)


@given(soup("${{", "$${{", "}}", "{", "}", "$", "'", '"', "\\", " ", "a", "\n", most=10))
def test_delimiters_lose_no_letter(text):
    if parts := attempt(split, text):
        kept = "".join(part.source if isinstance(part, Expression) else part for part in parts)
        assert kept.count("a") == text.count("a")


@given(TEXTS)
def test_any_text_can_be_escaped_or_quoted(text):
    assert "".join(split(text.replace("${{", "$${{"))) == text
    source = f"{{'k': {{'k': {json.dumps(text)}}}}}"
    assert split(f"a${{{{ {source} }}}}b") == ("a", Expression(source), "b")


_OPERANDS = st.sampled_from(
    ["vars", "vars.a", "vars.n", "vars.l", "vars.m", "vars.no", "has", "range", "dict", "self", "'%s'", "-1"]
)
_FILTERS = "upper|string|tojson|toyaml|list|first|e|trim|map('upper')|items|reverse|urlencode|int|batch(2)"
_FORMS = [
    *(f"({{0}} | {name})" for name in _FILTERS.split("|")),
    *(f"({{0}} | {name}({{1}}))" for name in ("join", "format", "default", "indent", "truncate", "split")),
    *(f"({{0}} {sign} {{1}})" for sign in ("~", "+", "*", "%", "**", "in", "==", "<")),
    *("[{0}, {1}]", "{{ {0}: {1} }}", "{0}[{1}]", "{0}({1})", "{0}[{1}:]", "('a' | replace('a', {0}))"),
    *("{0}.items", "namespace(a={0})", "('a' | e).join([{0}])", "('a' | e).replace('a', {0})"),
]
EXPRESSIONS = st.recursive(
    _OPERANDS, lambda inner: st.builds(str.format, st.sampled_from(_FORMS), inner, inner), max_leaves=5
)


@given(EXPRESSIONS)
def test_an_expression_gives_data_and_nothing_of_python(source):
    result = attempt(evaluate_template, Template(f"${{{{ {source} }}}}", Mark("test")), NAMES)
    text = json.dumps(result).lower()
    assert not any(
        word in text for word in ("at 0x", "class ", "function", "object", "undefined", "reference")
    )


@given(
    soup(
        *("a: ", "\n", "  ", "- ", "&x ", "*x", '"', "${{ vars.l }}", "${{ vars.a }}", "${{", "$${{", "#}}"),
        *("{% if 1 %}", "{% endif -%}", "{% raw %}", "{% endraw %}", "{%", "${{#", '"\\ue0007\\ue001"'),
    )
)
def test_templates_leave_no_marks(text):
    documents = attempt(render_documents, text, "t.j2", NAMES, Dialect.MANIFEST)
    assert not set(json.dumps(documents, ensure_ascii=False)) & set("\ue000\ue001\ue002\ue003\ue004")


@given(DATA)
def test_the_emitter_round_trips(value):
    if text := attempt(emit, {"v": value}):
        assert json.dumps(read_all(text, "test"), sort_keys=True) == json.dumps(
            [{"v": value}], sort_keys=True
        )


@given(SCALARS | TEXTS)
def test_a_scalar_keeps_its_spelling(text):
    value = resolve_plain(text)
    is_word = value is None or isinstance(value, bool) or text.lower().endswith((".inf", ".nan"))
    assert is_word or str(value) == text


@given(
    soup(
        *("a", ": ", "\n", "  ", "- ", "[", "]", "{", "}", ",", "&x ", "*x", "<<: ", "? ", "|", '"', "'"),
        *("!unset", "!append ", "!!int ", "!!null ", "!", "---\n", "...\n", "%YAML 1.3\n", "%TAG ", "0x"),
        *("${{", "\\", "!%ff "),
        most=10,
    ),
    st.sampled_from(Dialect),
)
def test_yaml_is_read_or_has_a_place(text, dialect):
    for document in read_documents(text, "test.yaml", dialect):
        assert all(problem.mark and problem.hint for problem in document.problems)


@given(st.lists(TEXTS | st.integers(0, 99), min_size=1, max_size=4))
def test_a_path_means_what_it_prints(steps):
    assert parse_path(dotted(steps)) == tuple(steps)


@given(soup("a", "a.", "0", ".", "[", "]", '"', "'", "\\", "\\u00", "9" * 5000))
def test_any_path_can_be_followed(text):
    if path := attempt(parse_path, text):
        assert follow({"a": [{"a.a": 1}], "0": {}}, path)[0]


@given(
    soup(
        *("name", "name,", "vars.a", "vars.a.b", "labels.x", "stacks", "kubernetes", "sep=", "\n", "\nedge"),
        *(",", ";", "\t", '"', " ", "1,3", "#REF!", "\\", "^", "]"),
        most=10,
    )
)
def test_every_row_of_a_table_has_a_name(text):
    for document in attempt(read_table, text, "t.csv", Problems()) or ():
        assert document.data["name"]


@given(
    st.lists(st.text('a,;" \n\t|', max_size=6).map("a{}a".format), min_size=1, max_size=3),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_table_keeps_its_cells(cells, separator, quoting):
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows([("name", "vars.a"), *(("edge", cell) for cell in cells)])
    assert [row.data["vars"]["a"] for row in read_table(saved.getvalue(), "t.csv", Problems())] == cells


@given(st.text("ab", max_size=6), st.lists(st.text("ab", max_size=2), min_size=1, max_size=4))
def test_pieces_fit_as_their_pattern_would(text, pieces):
    assert fits(text, pieces) == whole_match(".*".join(pieces))(text)
