"""Generated clusters, facts in tables, what groups provide, and tenants' accounts."""

import pytest

from tests.project import CHART


def test_a_cluster_adds_to_a_generated_one(project):
    project.app("values: {a: 1, b: 1}")
    project.stack("addons: {more: {" + CHART + "}}", "more")
    project.run("release", "more", "1.0.0")
    project.write(
        "inventory/generated/all.yaml",
        """
        kind: Cluster
        name: dev
        stacks: {more: {version: 1.0.0}}
        addons: {app: {values: {a: 2, name: "${{ cluster.name }}"}}}
        """,
    )
    project.cluster("stacks: [more]\naddons: {app: {values: {a: !unset , c: 3}}}")
    assert project.values() == {"b": 1, "c": 3, "name": "dev"}
    assert project.json("list", "clusters")["clusters"][0]["stacks"]["more"] == "1.0.0"
    project.run("render", "--cluster", "dev", "--check")


def test_two_written_clusters_say_where_a_generated_one_goes(project):
    project.write("inventory/other.yaml", "kind: Cluster\nname: dev")
    assert "inventory/generated/" in project.refused()


def test_facts_in_a_table(project):
    project.write(
        "inventory/a.csv", "name,Facts.endpoint.host,facts.nodes,facts.id,Facts\ndev,api,3,007,a note"
    )
    project.app("values: '${{ cluster.facts }}'")
    assert project.values() == {"endpoint": {"host": "api"}, "nodes": 3, "id": "007"}


def test_a_group_provides(project):
    project.app("dependsOn: [cni, dns]\nvalues: {cni: \"${{ has('cni') }}\"}")
    project.group("eks", "selector: cloud=eks\nprovides: [cni]")
    project.cluster("provides: [dns]")
    assert "depends on 'cni'" in project.refused()
    project.cluster("provides: [dns]\nlabels: {cloud: eks}")
    assert project.values() == {"cni": True}
    project.app("provides: [cni]")
    assert "both 'app' and group eks provide 'cni'" in project.refused()


@pytest.fixture
def tenant(project):
    def write(policy, addon):
        fields = "[chart, charts, each, values, serviceAccount]"
        allowed = f"clusters: [dev], addons: {{app: [values]}}, ownAddons: {{'blue*': {fields}}}"
        project.config(f"policies:\n  inventory/blue: {{{allowed},\n    {policy}}}")
        addons = f"addons: {{app: {{values: {{a: 1}}}}, blue: {{{addon}}}}}"
        project.write("inventory/blue/all.yaml", f"kind: Group\nname: blue\n{addons}")

    return write


@pytest.mark.parametrize(
    ("addon", "name", "account"),
    [
        (CHART, "blue", "team"),
        (f"{CHART}, serviceAccount: !unset ", "blue", "team"),
        (f"{CHART}, serviceAccount: own", "blue", "own"),
        (f"{CHART}, each: {{a: 1}}", "blue-a", "team"),
        (f"charts: {{one: {{{CHART}}}}}", "blue", "team"),
    ],
)
def test_a_default_account_reaches_only_the_tenants_addons(project, tenant, addon, name, account):
    tenant("defaultServiceAccount: team", addon)
    project.run("render")
    assert project.release(name)["spec"]["serviceAccountName"] == account
    assert "serviceAccountName" not in project.release()["spec"]


def test_explain_points_to_the_policy(project, tenant):
    tenant("defaultServiceAccount: team", CHART)
    said = project.run("explain", "dev", "blue", "serviceAccount").stdout
    assert "from policy inventory/blue (stackgen.yaml:6" in said


@pytest.mark.parametrize(
    ("policy", "addon"),
    [
        ("requireServiceAccount: true", CHART),
        ("requireServiceAccount: true", f"{CHART}, each: {{a: 1}}"),
        ("defaultServiceAccount: team", CHART + ", serviceAccount: '${{ none }}'"),
    ],
)
def test_an_account_can_be_required(project, tenant, policy, addon):
    tenant(policy, addon)
    assert "without a serviceAccount" in project.refused()
    tenant(policy, f"{CHART}, serviceAccount: own")
    project.run("render")


def test_a_tenants_group_provides_only_if_that_is_open(project, tenant):
    tenant("maxPriority: 0", CHART)
    project.write("inventory/blue/more.yaml", "kind: Group\nname: more\nprovides: [cni]")
    assert "may not set provides" in project.refused()
