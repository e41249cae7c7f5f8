"""A file that can be read can be edited, and keeps its encoding."""

import pytest

from stackgen.base.errors import InputError, Mark
from stackgen.yamlio.edit import replace_scalar
from stackgen.yamlio.text import decode


@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_an_edit_changes_only_the_scalar(encoding, bom):
    before, after = (f"{bom}tag: {tag}\r\nname: é\r\n".encode(encoding) for tag in ("v1", "v2"))
    assert decode(before, "f") == "tag: v1\nname: é\n"
    assert replace_scalar(before, Mark("f", 1, 6), "v1", "v2") == after


@pytest.mark.parametrize("bom", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("line", [1, 2])
def test_a_bad_byte_is_reported_where_it_is(bom, line):
    with pytest.raises(InputError) as raised:
        decode(bom + b"a: b\n" * (line - 1) + b"c: \xe9\n", "f")
    assert raised.value.problems[0].mark == Mark("f", line, 4)
