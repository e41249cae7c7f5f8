"""`stackgen build` prints what Flux installs, and `validate --deep` refuses what Flux does."""

import base64
import json
import random

import pytest

from tests.bed import files, git, samples, waiting
from tests.bed.cluster import Object
from tests.bed.fleet import Fleet
from tests.bed.helm import HelmRepository
from tests.bed.registry import Registry
from tests.bed.site import Site

pytestmark = pytest.mark.e2e

INSECURE = {"source": {"spec": {"insecure": True}}}
ASKED = (
    "v1/Service",
    "apps/v1",
    "policy/v1/PodDisruptionBudget",
    "policy/v1beta1",
    "storage.k8s.io/v1alpha1",
    "helm.toolkit.fluxcd.io/v2/HelmRelease",
    "absent.example.com/v1",
)
WITNESS = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  version: {{ .Chart.Version | quote }}
  release: {{ .Release.Namespace }}/{{ .Release.Name }} by {{ .Release.Service }}
  upgrade: {{ .Release.IsUpgrade | quote }}
  minor: {{ .Capabilities.KubeVersion.Minor | quote }}
  values: {{ toJson .Values | quote }}
  {{- range list ASKED }}
  {{ replace "/" "_" . }}: {{ $.Capabilities.APIVersions.Has . | quote }}
  {{- end }}
""".replace("ASKED", " ".join(map(json.dumps, ASKED)))
HOOK = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: hook, annotations: {helm.sh/hook: pre-install}}\n"


def witness(more: files.Tree | None = None) -> files.Tree:
    """Return a chart whose ConfigMap shows all that Helm told it."""
    return {**samples.chart(), "templates/configmap.yaml": WITNESS, **(more or {})}


@pytest.fixture(autouse=True)
def known_version(site: Site, fleet: Fleet) -> None:
    version = site.cluster.client.get("/version").json()
    fleet.clusters["prod"]["kubernetes"] = f"1.{version['minor']}"


def built(fleet: Fleet) -> dict[str, Object]:
    fleet.save()
    items = json.loads(fleet.stackgen("build", "prod", "-o", "json").stdout)["items"]
    return {each["metadata"]["name"]: _shown(each) for each in items if each["kind"] == "ConfigMap"}


def installed(site: Site) -> dict[str, Object]:
    items = site.cluster.items("ConfigMap", site.namespace)
    return {x["metadata"]["name"]: _shown(x) for x in items if x["metadata"]["name"] != "kube-root-ca.crt"}


def _shown(data: Object) -> Object:
    metadata = {key: data["metadata"].get(key) for key in ("namespace", "labels", "annotations")}
    return {**metadata, "data": data.get("data")}


def deploy_as_built(site: Site) -> dict[str, Object]:
    expected = built(site.fleet)
    site.deploy()
    assert installed(site) == expected
    return {name: each["data"] for name, each in expected.items()}


def test_every_kind_of_chart_on_install_and_upgrade(
    site: Site, fleet: Fleet, registry: Registry, helm_repository: HelmRepository, upstream: git.Checkout
) -> None:
    helm_repository.publish(witness())
    files.write(upstream.folder / "chart", witness())
    upstream.commit()
    upstream.push()
    fleet.write(witness(), under="chart")
    oci = registry.push_chart("charts", witness())
    listed = {"url": helm_repository.url, "name": "app", "version": "1.0.0"}
    addons = {
        "local": {"chart": {"path": "chart"}},
        "oci": {"chart": {"url": oci, "version": "1.0.0"}, "flux": INSECURE},
        "listed": {"chart": listed},
        "vendored": {"chart": listed, "vendor": True},
        "git": {"chart": {"url": upstream.url, "branch": "main", "path": "chart"}},
    }
    fleet.addons |= {name: {"namespace": site.namespace, **rest} for name, rest in addons.items()}
    fleet.save()
    fleet.stackgen("lock")

    first = deploy_as_built(site)
    assert {name for name, data in first.items() if "+" not in data["version"]} == {"listed"}
    assert [api for api in ASKED if first["oci"][api.replace("/", "_")] == "true"] == [*ASKED[:3], ASKED[5]]

    for name in ("local", "oci"):
        fleet.addons[name]["values"] = {"changed": True}
    second = deploy_as_built(site)
    assert {name for name, data in second.items() if data["upgrade"] == "true"} == {"local", "oci"}


def test_variables_values_patches_and_hooks(site: Site, fleet: Fleet) -> None:
    fleet.write(witness({"templates/hook.yaml": HOOK, "values.yaml": {"dropped": 1}}), under="chart")
    fleet.write(
        {
            "variables.yaml": samples.config_map("variables", site.flux_namespace, REGION="north"),
            "held.yaml": samples.config_map("held", **{"values.yaml": "from: held\nregion: lost"}),
            "plain.yaml": samples.config_map("plain", where="in ${REGION}", other="${NONE:=none} $${KEPT}"),
        }
    )
    post_build = {
        "substitute": {"ZONES": "[a, b]"},
        "substituteFrom": [{"kind": "ConfigMap", "name": "variables"}],
    }
    label = [{"op": "add", "path": "/metadata/labels", "value": {"patched": "here"}}]
    fleet.addons["variables"] = {"manifests": ["variables.yaml"]}
    fleet.addons["app"] = {
        "namespace": site.namespace,
        "dependsOn": ["variables"],
        "chart": {"path": "chart"},
        "manifests": ["held.yaml", "plain.yaml"],
        "values": {"zones": "${ZONES}", "region": "${REGION}", "dropped": None},
        "valuesFrom": [{"kind": "ConfigMap", "name": "held"}],
        "patches": [{"target": {"kind": "ConfigMap", "name": "app|hook|plain"}, "patch": json.dumps(label)}],
        "flux": {
            "kustomization": {"spec": {"postBuild": post_build}},
            "helmRelease": {"spec": {"commonMetadata": {"labels": {"team": "a"}}}},
        },
    }

    expected = built(fleet)
    site.deploy()

    assert expected.pop("variables")["namespace"] == site.flux_namespace
    assert installed(site) == expected
    assert json.loads(site.data("app")["values"]) == {"from": "held", "region": "north", "zones": ["a", "b"]}
    assert site.data("plain") == {"where": "in north", "other": "none ${KEPT}"}


def test_a_source_is_built_as_its_kustomization_does(
    site: Site, fleet: Fleet, upstream: git.Checkout
) -> None:
    files.write(upstream.folder, {"deploy/one.yaml": samples.config_map("one", site.namespace, a="b")})
    upstream.commit()
    upstream.push()
    patch = [{"op": "replace", "path": "/data/a", "value": "c"}]
    fleet.addons["app"] = {
        "namespace": site.namespace,
        "source": {"url": upstream.url, "branch": "main", "path": "deploy"},
        "patches": [{"target": {"kind": "ConfigMap"}, "patch": json.dumps(patch)}],
    }
    fleet.save()
    fleet.stackgen("lock")

    assert deploy_as_built(site) == {"one": {"a": "c"}}


def noise(size: int) -> str:
    return base64.b64encode(random.Random(0).randbytes(size)).decode()


def labelled(labels: str) -> files.Tree:
    text = f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: other\n  labels:\n    {labels}\n"
    return {"templates/other.yaml": text}


@pytest.mark.parametrize(
    ("more", "ours", "theirs"),
    [
        (labelled("team: a\n    team: b"), "duplicate key", 'key "team" already defined'),
        (labelled("version: {{ .Chart.Version }}"), "+digest", "metadata.labels: Invalid value"),
        ({"big.txt": noise(660_000)}, "its Secret may hold 1 MiB", "Too long"),
    ],
    ids=["duplicate-key", "digest-in-label", "too-big"],
)
def test_both_refuse_what_helm_template_takes(
    site: Site, fleet: Fleet, registry: Registry, more: files.Tree, ours: str, theirs: str
) -> None:
    chart = {"url": registry.push_chart("charts", witness(more)), "version": "1.0.0"}
    fleet.addons["app"] = {"namespace": site.namespace, "chart": chart, "flux": INSECURE}
    site.push()

    done = fleet.stackgen("validate", "--deep", check=False)
    assert done.returncode == 2 and ours in done.stderr
    waiting.until(lambda: theirs in site.describe(), "Flux to refuse the chart")


def test_a_release_that_is_nearly_too_big_is_installed(site: Site, fleet: Fleet, registry: Registry) -> None:
    chart = {"url": registry.push_chart("charts", witness({"big.txt": noise(530_000)})), "version": "1.0.0"}
    fleet.addons["app"] = {"namespace": site.namespace, "chart": chart, "flux": INSECURE}
    deploy_as_built(site)

    assert "MiB" not in fleet.stackgen("validate", "--deep").stderr
    [stored] = site.cluster.items("Secret", site.namespace, "owner=helm")
    assert len(base64.b64decode(stored["data"]["release"])) > 0.8 * 2**20


@pytest.fixture
def mistagged(site: Site, fleet: Fleet, registry: Registry) -> None:
    url = registry.push_chart("charts", witness())
    registry.tag("charts/app", "1.0.0", "2.0.0")
    chart = {"url": url, "version": "2.0.0"}
    fleet.addons["app"] = {"namespace": site.namespace, "chart": chart, "flux": INSECURE}
    fleet.save()


@pytest.mark.usefixtures("mistagged")
def test_both_refuse_a_tag_that_is_not_the_charts_version(site: Site, fleet: Fleet) -> None:
    assert "Flux refuses that" in fleet.stackgen("validate", "--deep", check=False).stderr
    site.push()
    waiting.until(lambda: "does not match chart version" in site.describe(), "Flux to refuse the tag")


@pytest.mark.usefixtures("mistagged")
def test_once_that_tag_is_locked_the_charts_own_version_is_installed(site: Site, fleet: Fleet) -> None:
    fleet.stackgen("lock")
    assert "Flux installs that version" in fleet.stackgen("validate", "--deep").stderr
    assert deploy_as_built(site)["app"]["version"].startswith("1.0.0+")
