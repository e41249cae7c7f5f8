"""Expressions and templates that cost too much."""

import json

from tests.base.limits.cases.kit import CASES, STACK, Case, case, lines, values_file

_BIG, _WORK, _DEEP = "too big", "too much work", "nested too deeply"
_EXPRESSIONS = {
    "power": ("9**(9**9)", _BIG),
    "power_from_the_left": ("9**9**9", "beyond 2^53"),
    "range": ("range(10**12) | list", "range is too big"),
    "repeated_text": ("'x' * 10**10", _BIG),
    "repeated_numbers": ("([2**2000] * 1000000) | string", _BIG),
    "repeated_keys": ("([{'x' * 1000000: 1}] * 100000) | upper", _BIG),
    "format_width": ("'%9999999999d' % 1", _BIG),
    "format_width_after_a_key": ("'%(a(b))9999999999d' % {'a(b)': 1}", _BIG),
    "format_repeats": ("('%(a)s' * 100000) % {'a': 'x' * 1000000}", _BIG),
    "format_filter_repeats": ("('%(a)s' * 100000) | format(a='x' * 1000000)", _BIG),
    "format_of_zeros": ("('%(' * 1000000) % 1", "the expression"),
    "replace_by_keyword": ("('x' * 1000000) | replace(new='y' * 1000000, old='x')", _BIG),
    "join_by_keyword": ("([[1]] * 100000) | join(attribute=0, d='y' * 1000000)", _BIG),
    "indent_other_line_ends": ("('x\\r' * 1000000) | indent(4000)", _BIG),
    "indented_json": ("[" * 40 + "[1] * 900000" + "]" * 40 + " | tojson(8)", _BIG),
    "center": ("'x' | center(10**10)", _BIG),
    "sum_of_lists": ("([[1] * 3] * 90000) | sum(start=[])", _WORK),
    "tests_that_search": ("range(99999) | select('in', [-1] * 900000) | list", _WORK),
    "strip": ("('x' * 2000000).strip('ž' * 2000000 ~ 'x')", _WORK),
    "search_from_the_right": ("('x' * 2000000).rfind('xy' ~ 'x' * 1000000)", _WORK),
    "long_attribute": ("(['x'] * 99999) | map(attribute='0.' * 99999 ~ '0') | list", _WORK),
    "slow_filters": ("('x ' * 2000000)" + " | title" * 15, _WORK),
    "brackets": ("(" * 5000 + "1" + ")" * 5000, _DEEP),
    "operators": ("1" + " + 1" * 250, _DEEP),
    "digits": ("9" * 5000, _BIG),
    "hex_digits": ("0x" + "f" * 5000, _BIG),
}
for _name, (_source, _said) in _EXPRESSIONS.items():
    _values = "values: {v: " + json.dumps("${{ " + _source + " }}", ensure_ascii=False) + "}"
    CASES[f"expression_{_name}"] = Case(lambda project, text=_values: project.app(text), f"{STACK}:5:", _said)


def _looped(body):
    return (
        "{% set s = 'x' * 2000000 %}{% set l = [1] * 500000 %}"
        f"{{% for a in range(999) %}}{{% for b in range(999) %}}{body}{{% endfor %}}{{% endfor %}}"
    )


_TEMPLATES = {
    "searches": (lambda: _looped("{% if 0 in l %}{% endif %}"), _WORK),
    "slices": (lambda: _looped("{% if s[::-1] %}{% endif %}"), _WORK),
    "methods": (lambda: _looped("{% if s.count('xy') %}{% endif %}"), _WORK),
    "filters": (lambda: _looped("{% if l | max %}{% endif %}"), _WORK),
    "long_body": (lambda: _looped("{% if a %}{% endif %}" * 2000), _WORK),
    "results": (lambda: _looped("${{ l }}"), "one cluster"),
    "tuples": (
        lambda: "{% macro m(x, n) %}${{ m((x, x), n - 1) if n else {x: 1} }}{% endmacro %}${{ m(1, 50) }}",
        _BIG,
    ),
    "recursion": (lambda: "{% macro m() %}${{ m() }}{% endmacro %}${{ m() }}", _DEEP),
    "blocks": (lambda: "{% if 1 %}" * 150 + "{% endif %}" * 150, _DEEP),
    "tags": (lambda: "a: " + "${{ 1 }}" * 400_000, "too long"),
    "unclosed_raw": (lambda: "{% raw %}" * 100_000, "invalid expression"),
    "aliased_results": (lambda: "a: &a x${{ 'x' * 4000000 }}\nb: [" + "*a, " * 2000 + "]", "one cluster"),
}
for _name, (_text, _said) in _TEMPLATES.items():
    CASES[f"template_{_name}"] = Case(
        lambda project, text=_text: values_file(project, text(), "v.yaml.j2"), "v.yaml.j2:", _said
    )


@case(f"{STACK}:", "one cluster")
def the_same_bomb_on_many_clusters(project):
    project.write("inventory/many.yaml", lines("---\nkind: Cluster\nname: c{n}", 60))
    project.app("values:\n" + lines("  k{n}: ${{{{ [cluster.name | length] * 500000 }}}}", 100))
