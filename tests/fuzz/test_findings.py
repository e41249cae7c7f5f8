"""What fuzzing and probing found, each as a test of its own."""

import pytest

from stackgen.base.errors import InputError, Mark, Problems
from stackgen.base.paths import follow, parse_path
from stackgen.base.tree import ABSENT, Template, dotted
from stackgen.base.versions import parse_range, parse_version
from stackgen.compiler.load.formats.table import read_table
from stackgen.compiler.templating.delimiters import split
from stackgen.compiler.templating.expressions import evaluate_template
from stackgen.yamlio.scalars import resolve_plain


def test_a_printed_path_with_a_line_break_is_found_again():
    assert parse_path(r'values["a\nb\u001f"].c\.n') == ("values", "a\nb\x1f", "c.n")


def test_a_key_with_a_backslash_is_printed_so_that_it_can_be_typed():
    assert parse_path(dotted(["values", "C:\\temp"])) == ("values", "C:\\temp")


def test_a_key_in_single_quotes_keeps_them():
    assert parse_path(dotted(["values", "'a'"])) == ("values", "'a'")


def test_a_step_of_thousands_of_digits_is_no_index():
    assert follow({"a": [1]}, parse_path("a." + "9" * 5000))[1] is ABSENT


def test_a_cell_keeps_the_space_between_a_quote_and_a_comma():
    rows = read_table('name,vars.a\none,"a"" ,a"\n"two" ,"b" \n', "t.csv", Problems())
    assert [(row.data["name"], row.data["vars"]["a"]) for row in rows] == [("one", 'a" ,a'), ("two", "b")]


def test_escaped_text_does_not_print_a_python_object():
    template = Template("${{ ('a' | e).replace('a', has) }}", Mark("test"))
    with pytest.raises(InputError, match="not data"):
        evaluate_template(template, {"has": lambda name: True})


def test_hex_beyond_64_bits_is_text_as_in_go():
    for text in ("0x10000000000000000", "0x" + "f" * 5000):
        assert resolve_plain(text) == text


def test_octal_beyond_64_bits_is_a_decimal_float_as_in_go():
    assert resolve_plain("0" + "7" * 22) == float("7" * 22)


def test_a_prerelease_of_thousands_of_digits_can_be_compared():
    assert parse_range(">1.0.0-1").allows(parse_version("1.0.0-" + "1" * 5000))


def test_an_unclosed_quote_is_named():
    with pytest.raises(InputError, match="a quote in this expression is never closed"):
        split("${{ 'a }}")
