"""`import clusters --from terraform`"""

import json

import pytest
from click.testing import CliRunner

from stackgen.cli import main

FILE = "inventory/imported/terraform.yaml"
ENDPOINT = "https://0123456789ABCDEF0123456789ABCDEF.gr7.eu-west-1.eks.example.com"
EU = {
    "kubernetes": "1.30",
    "labels": {"env": "prod", "gpu": True, "tier": 1, "unset": None},
    "provides": ["cni"],
    "endpoint": ENDPOINT,
    "account": "012345678901",
    "network": {"subnets": ["a", "b"], "kms_key_id": "k-1", "ipv6": False},
    "note": "${{ 1 + 1 }}",
    "pending": None,
}


def printed(clusters, name="clusters", sensitive=False):
    others = {"database": {"sensitive": True, "type": "string", "value": "hunter2"}}
    return json.dumps({name: {"sensitive": sensitive, "type": ["object", {}], "value": clusters}, **others})


def run(project, text, *options, code=0):
    project.write("outputs.json", text if isinstance(text, bytes) else text.encode())
    source = ("--from", "terraform", "--input", project.root / "outputs.json")
    return project.run("import", "clusters", *source, *options, code=code)


def test_objects_become_clusters_whose_text_is_data(project):
    project.stack("addons: {app: {dependsOn: [cni], chart: {url: 'oci://example.com/a', version: 1.0.0}}}")
    project.cluster("provides: [cni]")
    project.group("prod", "selector: env=prod,gpu=true,tier=1\naddons: {app: {values: '${{ cluster }}'}}")
    assert "added    eu (terraform)" in run(project, printed({"eu": EU})).stdout
    values = project.values(cluster="eu")
    assert values["kubernetes"] == "1.30"
    assert values["facts"] == {key: EU[key] for key in ("endpoint", "account", "network", "note")}
    assert "hunter2" not in (project.root / FILE).read_text()
    assert "No change" in run(project, printed({"eu": dict(reversed(EU.items()))})).stderr


def test_a_cluster_of_ones_own_adds_to_it(project):
    run(project, printed({"eu": EU}), "--hub", "dev")
    project.cluster("facts: {account: other}\nlabels: {gpu: !unset }\nprovides: !append [dns]", name="eu")
    project.app("dependsOn: [dns, cni]\nvalues: '${{ cluster }}'")
    project.cluster("provides: [cni, dns]")
    run(project, printed({"eu": EU | {"kubernetes": "1.31"}}))
    values = json.loads(project.run("values", "eu", "app", "-o", "json").stdout)
    values = values.get("values", values)
    assert (values["hub"], values["kubernetes"], values["facts"]["account"]) == ("dev", "1.31", "other")
    assert values["labels"] == {"env": "prod", "tier": "1"}


def test_a_cluster_goes_only_with_prune(project):
    run(project, printed({"eu": EU, "us": {}}))
    assert "missing  us" in run(project, printed({"eu": EU})).stdout
    run(project, printed({}), "--prune", code=3)
    assert "name: us" in (project.root / FILE).read_text()
    run(project, printed({"eu": EU}), "--prune")
    assert "name: us" not in (project.root / FILE).read_text()


def test_another_output_from_stdin_as_powershell_writes_it(project):
    options = ["import", "clusters", "--from", "terraform", "--input", "-", "--terraform-output", "eks"]
    text = printed({"eu": EU}, "eks").encode("utf-16")
    assert CliRunner().invoke(main, ["-C", str(project.root), *options], input=text).exit_code == 0
    assert "eu" in project.run("list", "clusters").stdout


def test_credentials_that_terraform_does_not_mark_stay_out(project):
    facts = {"admin_password": "hunter3", "db": ["postgres://me:hunter4@db"], "token_ttl": "1h"}
    assert "admin_password, db[0]" in run(project, printed({"eu": facts})).stderr
    text = (project.root / FILE).read_text()
    assert "hunter" not in text and "token_ttl" in text


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (printed({"eu": EU}, sensitive=True), "the output 'clusters' is sensitive"),
        (json.dumps({"eu": EU}), "doesn't say which outputs are sensitive"),
        (printed({"eu": EU}, "cluster"), "did you mean 'cluster'?"),
        ("{}", "terraform apply"),
        ("clusters = {\n}", "outputs.json:1:1: error: this is not JSON"),
        ("[" * 100_000, "too deep"),
        (printed([EU]), "is a list, not a map"),
        (printed({"eu": "x"}), "clusters.eu: this is text, not an object"),
        (printed({"eu": {"kubernetes": 1.3}}), "turns 1.30 into 1.3"),
        (printed({"eu": {"labels": ["a"]}}), "labels must be a map"),
        (printed({"eu/1": {}}), "'eu/1' is not valid as a name"),
        (printed({"eu": {}, "EU": {}}), "two clusters named"),
    ],
    ids=lambda text: text[:30],
)
def test_what_is_refused(project, text, error):
    assert error in run(project, text, code=2).stderr
    assert not (project.root / FILE).exists()
