import pytest

from tests.project import FLEETS, manifest

CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [size, mode]
              properties:
                size: {type: integer, minimum: 1}
                mode: {type: string, enum: [fast, safe], default: safe}
                port: {x-kubernetes-int-or-string: true}
                free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                parts:
                  type: array
                  items: {type: object, properties: {name: {type: string}}}
"""


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("{size: 1, port: http, free: {a: 1}, mode: null}", None),
        ("{size: 0}", "spec.size"),
        ("{size: '1'}", "spec.size"),
        ("{mode: fast}", '"size" is a required property'),
        ("{size: 1, parts: [{nmae: a}]}", "did you mean 'name'"),
        ("{size: 1, port: [1]}", "spec.port"),
    ],
)
def test_custom_resources_fare_as_on_the_api_server(project, apiserver, spec, said):
    text = manifest("Widget", api="example.com/v1", namespace="default", rest=f"spec: {spec}")
    project.write("crds/widget.yaml", CRD)
    project.write("stacks/base/widget.yaml", text)
    project.app(content="manifests: [widget.yaml]")
    apiserver.kubectl("apply", "-f", project.root / "crds")
    apiserver.kubectl("wait", "--for=condition=Established", "crd/widgets.example.com")
    server = apiserver.kubectl(
        "create", "--dry-run=server", "--validate=strict", "-f", "-", input=text, check=False
    )
    result = project.run("validate", "--crds", project.root / "crds", code=2 if said else 0)
    assert bool(server.returncode) == bool(said)
    assert not said or (said in result.stderr and "widget.yaml:4:" in result.stderr)


@pytest.mark.parametrize("fleet", FLEETS)
def test_real_fleets_pass_fluxs_crds(copy_of, flux_crds, fleet):
    assert "warning" not in copy_of(fleet).run("validate", "--crds", flux_crds).stderr


def test_an_older_flux_is_seen_in_its_crds(project, flux_crds):
    text = next(flux_crds.glob("*helmreleases*"), None) or next(flux_crds.glob("*.yaml"))
    project.write("old.yaml", text.read_text().replace("driftDetection:", "somethingElse:").encode())
    project.app("flux: {helmRelease: {spec: {driftDetection: {mode: warn}}}}")
    assert (
        "spec.driftDetection: no such field"
        in project.run("validate", "--crds", project.root / "old.yaml", code=2).stderr
    )


def test_what_nothing_uses(project):
    project.write("shared/one.yaml.j2", manifest(rest="data: {a: '${{ vars['in-template'] }}'}"))
    project.app(
        "manifests: [../../shared/one.yaml.j2]\nwhen: vars.get('flag', true)", top="vars: {replicas: 1}"
    )
    project.stack(
        "addons: {off: {enabled: false, manifests: ['${{ vars.later }}${{ vars.replicas }}']}}", "other"
    )
    project.cluster("labels: {env: dev}\nvars: {in-template: a, flag: true, later: 1, flga: 2}")
    project.group("idle", "selector: env=deb")
    found = {problem["message"]: problem["hint"] for problem in project.json("validate")["problems"]}
    assert found == {
        "group 'idle' matches no cluster": "did you mean 'env=dev'?",
        "nothing reads vars.flga": "did you mean 'flag'?",
        "nothing reads vars.replicas": "remove it",
    }


def test_github_annotations(project, tmp_path):
    (tmp_path / ".git").mkdir()
    project.write("inventory/a,b.yaml", 'kind: Cluster\nname: x\n"100%\\n::stop": 1')
    (line,) = project.run("validate", "-o", "github", code=2).stdout.splitlines()
    assert line.startswith(
        "::error file=fleet/inventory/a%2Cb.yaml,line=3,col=1::unknown key '100%25%0A::stop'"
    )
