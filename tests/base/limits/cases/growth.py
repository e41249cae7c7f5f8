"""Growth and depth through references."""

import json

from tests.base.limits.cases.kit import STACK, case, lines, manifests, with_vars
from tests.project import CHART, manifest


@case(f"{STACK}:", "too big")
def vars_that_double(project):
    with_vars(project, lines("  v{n}: ${{{{ vars.v{next} ~ vars.v{next} }}}}", 40) + "  v40: x", "vars.v0")


@case(f"{STACK}:", "one cluster")
def vars_that_fan_out(project):
    copies = lines("    - ${{{{ vars.big }}}}", 5000)
    with_vars(project, "  big: ${{ [1] * 500000 }}\n  all:\n" + copies, "vars.all")


@case(f"{STACK}:", "'vars.v40' is undefined")
def a_mistake_below_vars_that_double(project):
    with_vars(project, lines("  v{n}: ['${{{{ vars.v{next} }}}}', '${{{{ vars.v{next} }}}}']", 40), "vars.v0")


@case(f"{STACK}:", "more than 50 vars")
def a_chain_of_vars(project):
    with_vars(project, lines("  v{n}: ${{{{ vars.v{next} }}}}", 3000) + "  v3000: x", "vars.v0")


@case(f"{STACK}:", "more than 50 vars")
def a_chain_of_vars_from_its_other_end(project):
    with_vars(project, "  v0: x\n" + lines("  v{next}: ${{{{ vars.v{n} }}}}", 51), "vars.v51")


@case(f"{STACK}:", "nested too deeply")
def a_chain_of_deep_vars(project):
    link = "  v{n}: " + "[" * 90 + "'${{{{ vars.v{next} }}}}'" + "]" * 90
    with_vars(project, lines(link, 40) + "  v40: x", "vars.v0")


def _addons(project, setting, number):
    chart = CHART.replace("{", "{{").replace("}", "}}")
    project.stack("addons:\n" + lines(f"  a{{n}}:\n    {chart}\n    {setting}", number))


@case(f"{STACK}:", "more than 50 conditions")
def a_chain_of_conditions(project):
    _addons(project, "when: has('a{next}')", 300)


@case(f"{STACK}:", "more than 1,000 addons")
def a_chain_of_dependencies(project):
    _addons(project, "after: [a{next}]", 3000)


@case(f"{STACK}:5:", "more than 5,000 addons")
def instances(project):
    project.app("each: ${{ dict(range(99998) | map('string') | batch(2)) }}")


@case(f"{STACK}:", "more than 100 files")
def values_files_from_an_expression(project):
    project.write("stacks/base/v.yaml", "a: !append [1]")
    project.app("""valuesFiles: ["${{ ['v.yaml'] * 100000 }}"]""")


@case("stacks/base/v.yaml:", "more than 1,000,000 items")
def appends(project):
    project.write("stacks/base/v.yaml", "a: !append ${{ [1] * 300000 }}")
    project.app(f"valuesFiles: [{'v.yaml, ' * 40}]")


@case(".yaml:", "too many layers")
def layers_that_build_on_each_other(project):
    group = "---\nkind: Group\nname: g{n}\npriority: {n}\nvars: {{a: !append '${{{{ [1] }}}}'}}"
    project.write("inventory/groups.yaml", lines(group, 1500))
    project.app("values: {v: '${{ vars.a }}'}")


def _bases(project, levels, times):
    for n in range(levels):
        project.write(f"stacks/base/k{n}/kustomization.yaml", f"resources: [{f'../k{n + 1}, ' * times}]")
    project.write(f"stacks/base/k{levels}/kustomization.yaml", "resources: [one.yaml]")
    project.write(f"stacks/base/k{levels}/one.yaml", manifest())
    project.app(content="manifests: [k0]")


@case("kustomization.yaml:1:", "more than 2,000 kustomizations")
def bases_that_double(project):
    _bases(project, 30, 2)


@case("kustomization.yaml:1:", "more than 50 deep")
def a_chain_of_bases(project):
    _bases(project, 400, 1)


@case("kustomization.yaml:1:", "more than 20,000 objects")
def bases_that_repeat_many_objects(project):
    _bases(project, 3, 10)
    project.write("stacks/base/k3/one.yaml", "---\n".join(manifest(name=f"c{n}") for n in range(1000)))


def _linked(project):
    for n in range(30):
        project.write(f"stacks/base/d{n}/.keep", b"")
        for name in "ab":
            (project.root / f"stacks/base/d{n}/{name}").symlink_to(f"../d{n + 1}")
    project.write("stacks/base/d30/.keep", b"")


@case(f"{STACK}:", "symlinks lead to")
def symlinks_that_double_in_manifests(project):
    _linked(project)
    project.app(content="manifests: [d0]")


@case(f"{STACK}:", "symlinks lead to")
def symlinks_that_double_in_a_chart(project):
    _linked(project)
    project.write("stacks/base/d0/Chart.yaml", "{name: app, version: 1.0.0}")
    project.app(content="chart: {path: d0}")


@case(f"{STACK}:", "more than 100 MiB")
def a_big_chart(project):
    project.write("stacks/base/chart/Chart.yaml", "{name: app, version: 1.0.0}")
    project.write("stacks/base/big", b"x" * (8 << 20))
    for n in range(300):
        (project.root / f"stacks/base/chart/f{n}").symlink_to("../big")
    project.app(content="chart: {path: chart}")


@case(f"{STACK}:", "nested more than 100 levels")
def deep_folders(project):
    project.write("stacks/base/" + "d/" * 120 + "m.yaml", manifest())
    project.app(content="manifests: [d]")


@case(f"{STACK}:", "path is longer")
def a_long_path(project):
    project.app(content=f"manifests: [{'d/' * 200_000}m.yaml]")


@case(f"{STACK}:", "nested more than 100 levels")
def a_deep_json_patch(project):
    patch = {"target": {"kind": "ConfigMap"}, "patch": [{"op": "add", "path": "/a" * 5000, "value": 1}]}
    manifests(project, manifest(), more=f"patches: [{json.dumps(patch)}]")
