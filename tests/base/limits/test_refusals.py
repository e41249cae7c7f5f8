import pytest

from tests.base.limits.cases import CASES


@pytest.mark.parametrize("name", CASES)
def test_refused_with_a_place_and_a_hint(project, name):
    build, place, said = CASES[name]
    build(project)
    shown = project.refused()
    assert any(place in line and said in line for line in shown.splitlines()), shown
    assert "hint:" in shown
    assert len(shown) < 30_000
