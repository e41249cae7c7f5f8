"""Text that is nearly right finds more than text that is random."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from stackgen.base.errors import InputError

_STRAYS = "\0\t\r\x0b\x1c\x85\xa0\u2028\ufeffé٣²😀%&:@~`"


def soup(*words, most=8):
    """The words of a language in any order, now and then with a stray character."""
    return st.lists(st.sampled_from([*words * (200 // len(words)), *_STRAYS]), max_size=most).map("".join)


def attempt(parse, *arguments):
    """The result, or None for a refusal. Any other exception fails the test."""
    try:
        return parse(*arguments)
    except InputError as error:
        assert all(problem.hint for problem in error.problems)
        return None


def fewer(times):
    """For tests that start a program for each example, and give it many texts at once."""
    return settings(max_examples=settings().max_examples // times, suppress_health_check=list(HealthCheck))


SELECTORS = soup(
    *("a", "b", "x.io/k", "1", "10", "v", "-", "_", ".", "/", "in", "notin", " in ", " notin "),
    *("=", "==", "!=", "!", "<", ">", ",", "(", ")", " ", "a=v", "a in (v,1)", ",b"),
    most=6,
)
RANGES = soup(
    *("0", "1", "2", "1.2", "1.2.3", "0.0.3", ".", ".x", "*", "v", "-rc.1", "-0", "+b", "01"),
    *("=", "!=", ">", "<", ">=", "<=", "~", "~>", "^", " ", ",", "||", " - "),
    most=6,
)
DURATIONS = soup(
    "0", "1", "90", ".", ".5", "ns", "us", "µs", "ms", "s", "m", "h", "d", "-", " ", "1m", most=5
)
SCALARS = st.lists(
    st.sampled_from([*"0178_.+-eExXoObBf", "0x", "99999999999", "7777777777777777777777", "inf", "nan"]),
    min_size=1,
    max_size=5,
).map("".join)
