import pytest
import yaml

from tests.project import CHART


@pytest.fixture
def fleet(project):
    project.write("stacks/base/values.yaml", "image:\n  tag: from-file\n")
    project.stack(f"""
        vars:
          tag: v1
        addons:
          app:
            {CHART}
            dependsOn: [network]
            after: [gpu, metrics]
            valuesFiles: [values.yaml]
            values:
              image:
                tag: ${{{{ vars.tag }}}}-${{{{ cluster.labels['example.com/arch'] }}}}
              annotations:
                example.com/owner: platform
              args: [one]
          network:
            {CHART}
          metrics:
            {CHART}
            dependsOn: [network]
          gpu:
            {CHART}
            when: cluster.labels.get('gpu') == 'true'
    """)
    project.stack(f"description: Not run anywhere.\naddons:\n  extra:\n    {CHART}", "other")
    project.group("prod", "selector: env=prod\npriority: 5\nvars:\n  tag: ${{ vars.pinned }}\n  pinned: v2")
    project.group("lab", "selector: env in (lab, test)")
    project.cluster("labels: {example.com/arch: amd}")
    project.cluster("""
        labels: {env: prod, example.com/arch: arm}
        addons:
          app:
            chart: {version: 1.1.0}
            values:
              args: !append [two]
    """, name="prod")  # fmt: skip
    return project


@pytest.mark.parametrize(
    "command",
    [
        "explain prod",
        "explain prod app",
        "explain prod gpu",
        "explain prod extra",
        "explain prod app values.image.tag",
        "explain prod app values.image.tag -o json",
        "explain prod app values.args[1]",
        "explain prod app chart.version",
        "graph prod",
        "graph --cluster prod -o mermaid",
        "graph prod -o dot",
        "list",
        "list stacks",
        "list addons",
        "list versions",
        "list versions -o json",
    ],
)
def test_output(fleet, snapshot, command):
    assert fleet.run(*command.split()).stdout == snapshot


@pytest.mark.parametrize(
    "key",
    [
        '["example.com/owner"]',
        "['example.com/owner']",
        '."example.com/owner"',
        r".example\.com/owner",
        ".example.com/owner",
    ],
)
def test_keys_with_dots(fleet, key):
    (trace,) = fleet.json("explain", "dev", "app", f"values.annotations{key}")["values"]
    assert (trace["value"], trace["origins"][0]["line"]) == ("platform", 13)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("explain prd", "did you mean 'prod'"),
        ("explain prod ap", "did you mean 'app'"),
        ("explain prod app values.imge.tag", "did you mean 'image'"),
        ("explain prod app vlues", "did you mean 'values'"),
        ("explain prod app values..a", "is not a path"),
        ("values prod gpu", "is false"),
        ("values prod extra", "doesn't run stack other"),
        ("graph", "choose from: dev, prod"),
    ],
)
def test_mistakes(fleet, command, said):
    assert said in fleet.run(*command.split(), code=2).stderr


def test_values_are_those_of_the_release(fleet):
    fleet.config("addons: {app: {flux: {helmRelease: {spec: {values: {late: 'on'}}}}}}")
    printed = yaml.safe_load(fleet.run("values", "prod", "app").stdout)
    assert printed == fleet.values(cluster="prod") == fleet.json("values", "prod", "app")
    assert (printed["image"], printed["late"]) == ({"tag": "v2-arm"}, "on")


def test_a_large_fleets_versions_take_a_row_each(fleet):
    for number in range(9):
        fleet.cluster("labels: {example.com/arch: amd}", name=f"c{number}")
    rows = [
        line.split() for line in fleet.run("list", "versions").stdout.splitlines() if line.startswith("app")
    ]
    assert rows == [
        ["app", "skew", "1.0.0", "10", "clusters", "(example.com/arch=amd)"],
        ["app", "skew", "1.1.0", "prod"],
    ]


def test_a_cluster_by_name_still_sees_what_others_define(project):
    project.cluster(f"addons:\n  own:\n    {CHART}", name="other")
    project.config("addons: {own: {values: {a: 1}}}")
    project.run("explain", "dev")
    project.write("inventory/twin.yaml", "kind: Cluster\nname: dev\n")
    assert "defined twice" in project.run("explain", "dev", code=2).stderr
