"""`images`, and the gate on scan reports."""

import json

import pytest

from tests.features.deep.charts import LOCAL, WIDGET, chart, grype, keep, pod, trivy

DIGEST = "sha256:" + "ab" * 32
APP = "example.com/app:1.0"


@pytest.fixture
def fleet(project):
    keep(project, chart())
    keep(project, {"pod.yaml": pod("web", f"nginx:1.27@{DIGEST}")}, ".")
    project.app(content=LOCAL)
    project.cluster("addons: {web: {namespace: web, manifests: [../stacks/base/pod.yaml]}}", "prod")
    return project


def gate(fleet, reports, *options, code):
    file = fleet.root / "scan.json"
    file.write_text(reports if isinstance(reports, str) else "\n".join(map(json.dumps, reports)))
    return fleet.json("validate", "--scan-report", file, *options, code=code)["problems"]


def test_images_and_charts_are_listed_with_their_users(fleet):
    listed = fleet.json("images")
    assert listed["complete"] is True
    assert listed["images"][1] == {
        "image": f"nginx:1.27@{DIGEST}",
        "repository": "docker.io/library/nginx",
        "tag": "1.27",
        "digest": DIGEST,
        "addons": ["web"],
        "clusters": ["prod"],
    }
    assert [(each["name"], each["url"], each["clusters"]) for each in listed["charts"]] == [
        ("app", None, ["dev", "prod"])
    ]
    rows = [line.split() for line in fleet.run("images", "--cluster", "dev").stdout.splitlines()]
    assert rows[1] == ["image", APP, "app", "dev"] and [row[0] for row in rows] == ["KIND", "image", "chart"]


def test_images_that_an_operator_is_told_to_run_are_listed(project):
    operator = pod("operator", "operator:1")
    operator["spec"]["containers"][0] |= {
        "args": ["--solver-image=example.com/solver:1", "--peer=example.com/not:1", "--image-policy=Always"],
        "env": [{"name": "RELATED_IMAGE_DB", "value": f"example.com/db@{DIGEST}"}],
    }
    keep(project, {"all.yaml": [operator, {**WIDGET, "spec": {"image": "example.com/widget:1"}}]}, ".")
    project.app(content="manifests: [all.yaml]")
    listed = project.run("images", "-o", "name").stdout.split()
    assert listed == [
        f"example.com/db@{DIGEST}",
        "example.com/solver:1",
        "example.com/widget:1",
        "operator:1",
    ]


def test_cyclonedx(fleet):
    bom = json.loads(fleet.run("images", "-o", "cyclonedx").stdout)
    assert (bom["bomFormat"], bom["specVersion"]) == ("CycloneDX", "1.5")
    assert [each["type"] for each in bom["components"]] == ["container", "container", "application"]
    assert bom["components"][1]["purl"] == (
        f"pkg:oci/nginx@sha256%3A{'ab' * 32}?repository_url=docker.io%2Flibrary%2Fnginx&tag=1.27"
    )
    assert {"name": "stackgen:cluster", "value": "prod"} in bom["components"][1]["properties"]


@pytest.mark.parametrize("report", [trivy(APP, "LOW", "HIGH"), grype(APP, "Negligible", "High")])
def test_the_gate_fails_from_the_level_up(fleet, report):
    error, warning = gate(fleet, [report], code=1)
    assert error["message"] == f"{APP} has 1 finding at high or above: CVE-2024-1 (high, libc, fixed in 2.0)"
    assert (error["addons"], error["clusters"]) == (["app"], ["dev", "prod"])
    assert "no report covers 1 image: nginx" in warning["message"]
    assert gate(fleet, [report], "--fail-on", "CRITICAL", code=0) == [warning]


def test_a_digest_decides_which_image_a_report_is_of(fleet):
    same = trivy("index.docker.io/library/nginx", "CRITICAL", RepoDigests=[f"nginx@{DIGEST}"])
    assert gate(fleet, [trivy(APP), same], code=1)[0]["clusters"] == ["prod"]
    moved = trivy("nginx:1.27", "CRITICAL", RepoDigests=[f"nginx@sha256:{'cd' * 32}"])
    left_out = gate(fleet, [trivy(APP), moved], code=0)[1]
    assert "no cluster runs nginx:1.27" in left_out["message"] and left_out["line"] == 2


@pytest.mark.parametrize(
    ("reports", "words"),
    [
        ("", "holds no report"),
        ('{"matches":\n[', "invalid JSON"),
        ([{"runs": []}], "not a Trivy or Grype report"),
        ([{**trivy(APP), "Results": "none"}], "Results must be a list"),
        ([{**trivy("."), "ArtifactType": "filesystem"}], "not of an image"),
        ([trivy("other:1")], "no report covers 2 images"),
    ],
)
def test_a_useless_report_never_passes(fleet, reports, words):
    problem = gate(fleet, reports, code=2)[0]
    assert words in problem["message"] and problem["hint"]


def test_fail_on_needs_a_report(fleet):
    assert "--scan-report" in fleet.run("validate", "--fail-on", "high", code=2).stderr
