"""Expressions see only data, and the limits leave real use alone."""

import json

import pytest

from tests.base.limits.cases import CASES
from tests.base.limits.cases.kit import STACK, laughs, lines, values_file, with_vars
from tests.project import manifest


def expression(project, source):
    values = json.dumps({"v": f"${{{{ {source} }}}}"})
    project.app(f"values: {values}", top="vars: {a: 1, b: '${{ vars.a }}'}")


@pytest.mark.parametrize(
    "source",
    [
        *("has | upper", "'%r' % has", "'%s' | format(range)", "[has] | trim", "{has: 1}", "dict | lower"),
        *("'a' | replace('a', has)", "[1, 2] | join(has)", "namespace() | title", "self | center"),
        *(
            "has.__globals__",
            "has['__globals__']",
            "vars._evaluator",
            "cluster.labels.path",
            "range.__code__",
        ),
        *("[has] | map(attribute='__closure__') | list", "''.__class__", "'{0.__class__}'.format(1)"),
        *("([1] | map('abs')).gi_frame", "dict.mro()", "has | attr('__code__')", "lipsum", "open('x')"),
    ],
)
def test_nothing_of_python_can_be_read(project, source):
    expression(project, source)
    assert f"{STACK}:5:" in project.refused()


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("vars | upper", "{'A': 1, 'B': 1}"),
        ("[1] | map('abs') | lower", "[1]"),
        ("'%s-%03d' % ('a', 7)", "a-007"),
        ("'%(a)s 100%%' % vars", "1 100%"),
        ("'ab'.startswith(('x', 'a'))", True),
        ("[[1], [2]] | sum(start=[])", [1, 2]),
        ("range(100000) | sum", 4_999_950_000),
        ("('x' * 1000000) | b64encode | b64decode | length", 1_000_000),
        ("range(1000) | select('in', range(0, 1000, 2) | list) | list | length", 500),
    ],
)
def test_what_stays_possible(project, source, result):
    expression(project, source)
    assert project.values() == {"v": result}


def test_a_template_may_loop_over_thousands_of_objects(project):
    body = manifest(name="'c${{ n }}'", rest="data: {a: '${{ n ~ cluster.name | upper }}'}\n")
    project.write("stacks/base/m.yaml.j2", f"{{% for n in range(2000) %}}\n---\n{body}{{% endfor %}}")
    project.app(content="manifests: [m.yaml.j2]")
    project.run("render")
    assert project.tree()["dev/addons/app/manifests/m.yaml"].count(b"kind: ConfigMap") == 2000


def test_the_longest_chain_of_vars(project):
    with_vars(project, lines("  v{n}: ${{{{ vars.v{next} | default(0) + 1 }}}}", 50), "vars.v0")
    assert project.values() == {"v": 50}


def test_an_anchor_may_be_used_by_every_entry(project):
    shared = ", ".join(f"k{n}: {n}" for n in range(100))
    values_file(project, f"shared: &shared {{{shared}}}\n" + lines("e{n}: {{<<: *shared, own: {n}}}", 300))
    project.run("render")
    assert project.tree()["dev/addons/app/release.yaml"].count(b"k99: 99") == 301


def test_a_schema_may_refer_to_itself(project):
    tree = {"properties": {"n": {"type": "integer"}, "left": {"$ref": "#"}, "right": {"$ref": "#"}}}
    project.app(top=f"varsSchema: {json.dumps(tree)}\nvars: {'{left: ' * 30}{{n: x}}{'}' * 30}")
    assert 'left.n: "x" is not of type "integer"' in project.refused()


def test_a_file_of_too_many_values(project, monkeypatch):
    monkeypatch.setattr("stackgen.base.limits.FILE_VALUES", 1000)
    values_file(project, "a: 1\n---\n" + f"b: [{'1, ' * 600}]\n---\n" * 2)
    assert "v.yaml:5:1187: error: this file holds more than 1,000 values" in project.refused()


def test_a_file_of_too_many_maps(project, monkeypatch):
    monkeypatch.setattr("stackgen.base.limits.FILE_COLLECTIONS", 100)
    values_file(project, f"a: [{'{}, ' * 100}]")
    assert "v.yaml:1:397: error: this file holds more than 100 maps and lists" in project.refused()


def test_too_many_different_expressions(project, monkeypatch):
    monkeypatch.setattr("stackgen.base.limits.CLUSTER_STEPS", 10_000)
    values_file(project, lines("k{n}: ${{{{ 1 + 1 }}}}", 100))
    project.run("render")
    values_file(project, lines("k{n}: ${{{{ 1 + {n} }}}}", 100))
    assert "the expressions of one cluster do too much work" in project.refused()


def test_clusters_after_one_past_a_limit_are_named_as_not_checked(project):
    project.cluster(name="later")
    expression(project, "'x' * 10**10")
    assert "not checked, since another cluster is past a limit\n  in cluster later" in project.refused()


@pytest.mark.parametrize(
    "command", ["validate", "values dev app", "explain dev app", "list addons", "graph dev"]
)
@pytest.mark.parametrize("name", ["a_chain_of_vars", "layers_that_build_on_each_other"])
def test_other_commands_refuse_too(project, command, name):
    CASES[name].build(project)
    shown = project.run(*command.split(), code=2).output
    assert CASES[name].said in shown or "nested too deeply" in shown  # whichever meets the end of the stack


@pytest.mark.parametrize("bomb", ["[" * 100_000, laughs(12)], ids=["nesting", "aliases"])
def test_a_bomb_in_place_of_the_output_leaves_the_guard_on(project, bomb):
    project.run("render")
    project.write("rendered/dev/.stackgen.json", bomb.encode())
    project.write("rendered/dev/addons/app/release.yaml", bomb.encode())
    project.stack("addons: {}")
    assert "are damaged" in project.refused(code=3)


@pytest.mark.parametrize("source", ["5[1:]", "none[:2]"])
def test_pythons_compiler_adds_no_warning(project, recwarn, source):
    project.app(f"values: {{a: '${{{{ {source} }}}}'}}")
    assert "not subscriptable" in project.refused()
    assert not [each for each in recwarn if each.category is SyntaxWarning]
