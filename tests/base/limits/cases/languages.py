"""Small languages, patterns and tables."""

import json

from tests.base.limits.cases.kit import STACK, case, manifests
from tests.project import manifest


@case("inventory/group-g.yaml:3:", "longer than")
def a_long_selector(project):
    project.group("g", "selector: " + "a," * 1_000_000 + "a")


@case(f"{STACK}:5:", "longer than")
def a_long_range(project):
    project.app("kubernetes: " + "x" * 200_000)


@case(f"{STACK}:5:", "longer than")
def a_long_duration(project):
    project.app(f"flux: {{helmRelease: {{spec: {{timeout: {'1s' * 1_000_000}}}}}}}")


@case(f"{STACK}:", "matches none")
def a_slow_pattern_in_a_target(project):
    patch = "patches: [{target: {name: '(a+)+b'}, patch: [{op: remove, path: /data}]}]"
    manifests(project, manifest(name="a" * 60), more=patch)


@case(f"{STACK}:", "invalid target")
def a_huge_pattern_in_a_target(project):
    patch = "patches: [{target: {name: '" + "(" * 2000 + ")" * 2000 + "'}, patch: [{op: remove, path: /a}]}]"
    manifests(project, manifest(), more=patch)


@case("aaa.yaml:1:", "has no kind")
def a_path_with_many_expressions(project):
    project.write(f"inventory/{'a' * 60}.yaml", "some: value")
    project.app(content='manifests: ["../../inventory/' + "${{ 'a' }}a" * 20 + 'b"]')


def _schema(project, schema, variables):
    project.app(top=f"vars: {json.dumps(variables)}\nvarsSchema: {json.dumps(schema)}")


@case(f"{STACK}:", "vars.a")
def a_slow_pattern_in_a_schema(project):
    _schema(project, {"properties": {"a": {"pattern": "^(a+)+(?=b)\\1$"}}}, {"a": "a" * 60})


@case(f"{STACK}:", "varsSchema does too much work")
def references_that_double_in_a_schema(project):
    levels = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    _schema(project, {"$defs": {**levels, "d40": {"required": ["b"]}}, "$ref": "#/$defs/d0"}, {"a": 1})


@case(f"{STACK}:", "varsSchema does too much work")
def a_schema_that_doubles_with_the_data(project):
    twice = {"$anchor": "top", "allOf": [{"properties": {"a": {"$ref": "#top"}}}] * 2}
    _schema(project, twice, json.loads('{"a":' * 50 + "1" + "}" * 50))


@case(f"{STACK}:", "varsSchema is nested too deeply")
def a_chain_of_references_in_a_schema(project):
    levels = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(20_000)}
    _schema(project, {"$defs": {**levels, "d20000": {}}, "$ref": "#/$defs/d0"}, {"a": 1})


@case("inventory/t.csv:1:", "more than 1,000 columns")
def a_wide_table(project):
    project.write("inventory/t.csv", "name," + ",".join(f"vars.k{n}" for n in range(50_000)))


@case("inventory/t.csv:1:", "nested more than 100 levels")
def a_deep_column(project):
    project.write("inventory/t.csv", "name,vars" + ".a" * 5000 + "\nedge,1")


@case("inventory/t.csv:", "more than 100,000 rows")
def a_long_table(project):
    project.write("inventory/t.csv", b"name\n" + b"a\n" * 5_000_000)
