"""CSV as spreadsheets save it."""

import pytest

TABLE = """\
name,kubernetes,labels.Env,vars.storeId,vars.ingress.replicas,Notes
0042,1.30,prod,007,3,"north, by the ""dock""
second line"
shop-b,1.34,,1.10,,
"""
SAVED = {
    "plain": str.encode,
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 with tabs": lambda text: text.replace(",", "\t").encode("utf-16"),
    "semicolons": lambda text: text.replace(",", ";").replace("1.34", "1,34").encode(),
    "pipes": lambda text: text.replace(",", "|").encode(),
    "spaces after commas": lambda text: text.replace(",", " , ").encode(),
    "sep line": lambda text: f"sep=~\n{text.replace(',', '~')}".encode(),
    "header case": lambda text: text.replace(
        "name,kubernetes,labels.", " NAME ,Kubernetes,Labels. "
    ).encode(),
    "title rows": lambda text: f"Shops; by name,,,\nName\n,,,\n{text}".encode(),
    "empty rows": lambda text: text.replace("shop-b", ",,,,,\n\nshop-b").encode() + b" ,,\n",
    "joined files": lambda text: text.replace("shop-b", text.split("\n")[0] + "\nshop-b").encode(),
    "short and long rows": lambda text: text.replace("1.10,,", "1.10").replace('line"', 'line",,').encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_as_saved(project, clusters, form):
    project.write("inventory/Shops.CSV", SAVED[form](TABLE))
    found = {name: dict(cluster.document) for name, cluster in clusters().items() if name != "dev"}
    assert found == {
        "0042": {
            "kind": "Cluster",
            "name": "0042",
            "kubernetes": "1.30",
            "labels": {"Env": "prod"},
            "vars": {"storeId": "007", "ingress": {"replicas": 3}},
        },
        "shop-b": {"kind": "Cluster", "name": "shop-b", "kubernetes": "1.34", "vars": {"storeId": "1.10"}},
    }


def test_cells_keep_what_they_say(project):
    cells = {
        "3": 3,
        "0.5": 0.5,
        "TRUE": True,
        "no": "no",
        "1e3": "1e3",
        "${{ 1 }}": "${{ 1 }}",
        "9" * 18: "9" * 18,
    }
    header = ",".join(f"vars.v.k{index}" for index in range(len(cells)))
    project.write("inventory/t.csv", f"name,{header}\ndev,{','.join(cells)}")
    project.app("values: '${{ vars.v }}'")
    assert typed(project.values().values()) == typed(cells.values())


def typed(values):
    return [(type(value), value) for value in values]


def test_hub_context_and_stacks(project, clusters):
    project.stack("addons: {}", name="extra")
    project.stack("addons: {}", name="more")
    project.write("inventory/t.csv", 'Name,Hub,Context,Stacks,labels.gpu\na,dev,admin@a,"base, extra",TRUE')
    project.cluster("stacks: {base: !unset , more: {}}", name="a")
    a = clusters()["a"]
    assert (a.hub, a.context, a.labels) == ("dev", "admin@a", {"gpu": "true"})
    assert [name for name, entry in a.layer.stacks.items() if hasattr(entry, "version")] == ["extra", "more"]


def test_unset_reaches_below_the_row(project):
    project.config("vars: {v: {a: 1, b: 1}}")
    project.write("inventory/t.csv", "name,vars.v.a,vars.v.c\ndev,2,2")
    project.cluster("vars: {v: {a: !unset }}")
    project.app("values: '${{ vars.v }}'")
    assert project.values() == {"b": 1, "c": 2}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('Shops\nhub,name\n"a\nb",a\n\ndev,', "t.csv:6:2: error: this row has no name"),
        ("cluster,kubernetes\na,1.34", "t.csv:1:1: error: this table has no 'name' column"),
        ("name,lables.env\na,b", "did you mean 'labels.env'?"),
        ("name,Kubernetes version\na,1.34", "did you mean 'kubernetes'?"),
        ("name,addons.app.enabled\na,false", "t.csv:1:2: error: a table can't set addons"),
        ("name,vars.a,VARS.a.b\na,1,2", "t.csv:1:3: error: the columns 'vars.a' and 'VARS.a.b' overlap"),
        ("name,vars.a\na,1,2", "t.csv:2:3: error: this row has more cells than the header"),
        ('name,vars.a\na,"1\nb,2', "t.csv:2:1: error: this row can't be read"),
        ("name,kubernetes\na,1.3", "write v1.30"),
        ("name,vars.a\na,#DIV/0!", "t.csv:2:2: error: the spreadsheet has put '#DIV/0!'"),
        ("name,vars.a\na,1.23457E+11", "t.csv:2:2: error: the spreadsheet has put"),
        ("name,vars.a\na,1\nTotal,1", "t.csv:3:1: error: this row looks like a total"),
        ("name\na\na", "t.csv:3:1: error: cluster 'a' is imported twice"),
        ("name\nTotal: 4 shops", "t.csv:2:1: error: name: 'Total: 4 shops' is not valid"),
        ("name,stacks\na,bsae", "t.csv:2:2: error: there is no stack 'bsae'"),
    ],
)
def test_errors(project, text, said):
    project.write("inventory/t.csv", text)
    assert said in project.refused()


def test_a_bad_row_spoils_only_its_cluster(project):
    project.write("inventory/t.csv", "name,kubernetes\na,1.3\nb,1.34")
    project.run("render", "--cluster", "b")


def test_a_table_among_manifests_is_no_inventory(project, clusters):
    project.write("inventory/data/people.csv", "name\nAda")
    project.write("inventory/empty.csv", b"")
    project.cluster("addons: {people: {manifests: [data]}}")
    assert list(clusters()) == ["dev"]
