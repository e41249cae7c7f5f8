"""Looking inside charts, on spokes and with instances."""

import pytest

from tests.features.deep.charts import LOCAL, chart, keep, thing
from tests.features.deep.test_guard import CLAIM, KEEP, annotated, drop, passes, refusal, ship

OPTIONAL_CLAIM = """\
{{ if .Values.persist }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{ .Release.Name }} }
{{ end }}
"""


@pytest.fixture
def spoke(project):
    project.write("inventory/all.yaml", "kind: Cluster\nname: mgmt\nkubernetes: '1.30'")
    project.cluster("hub: mgmt\nkubernetes: '1.34'\nstacks: [base]")
    return project


def test_a_spoke_is_guarded_and_its_release_waits_only_for_other_addons(spoke):
    ship(spoke, CLAIM)
    drop(spoke)
    assert "dev/app: PersistentVolumeClaim app/data leaves the chart" in refusal(spoke)
    keep(spoke, {"data.yaml": annotated(CLAIM, KEEP)}, ".")
    spoke.app("manifests: [data.yaml]", content=LOCAL)
    assert "and put that in an addon that app depends on" in refusal(spoke)
    data = "  data: {namespace: app, manifests: [data.yaml]}"
    spoke.stack(f"addons:\n  app: {{namespace: app, dependsOn: [data], {LOCAL}}}\n{data}")
    passes(spoke)


def test_a_spoke_is_built_and_checked_for_its_own_kubernetes(spoke):
    policy = thing("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "one")
    old = thing("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", "old")
    keep(spoke, chart({"templates/policy.yaml": policy}, kubeVersion=">=1.34.0-0"))
    spoke.app(content=LOCAL)
    spoke.run("validate", "--deep")
    [workload] = (x for x in spoke.json("build", "dev")["items"] if x["kind"] == "Deployment")
    assert (workload["metadata"]["namespace"], workload["metadata"]["name"]) == ("app", "app")
    keep(spoke, {"templates/old.yaml": old})
    assert "v1beta3" in spoke.run("validate", "--deep", code=2).stderr


def test_a_spokes_namespace_takes_its_neighbours_along(spoke):
    keep(spoke, chart({"templates/held.yaml": thing("v1", "Namespace", "shared")}))
    keep(spoke, chart(), "other")
    other = "  other: {namespace: shared, existingNamespace: true, protect: true, chart: {path: other}}"
    spoke.stack(f"addons:\n  app: {{namespace: app, {LOCAL}}}\n{other}")
    spoke.run("render")
    spoke.commit()
    drop(spoke)
    assert "dev/other" in spoke.refused("--deep", "--allow-removal", "dev/app", code=3)


def test_each_instance_needs_its_own_consent(project):
    def written(one, two):
        each = f"each: {{one: {one}, two: {two}}}\nvalues: {{persist: '${{{{ each.value }}}}'}}"
        project.app(each, content=LOCAL)

    keep(project, chart({"templates/claim.yaml": OPTIONAL_CLAIM}))
    written("true", "true")
    project.run("render")
    project.commit()
    written("true", "false")
    said = refusal(project)
    assert "dev/app-two: PersistentVolumeClaim app/app-two" in said and "app-one" not in said
    project.run("render", "--deep", "--allow-removal", "dev/app-two")


def test_a_narrowed_render_is_guarded_only_for_its_clusters(project):
    project.cluster("kubernetes: '1.34'", "prod")
    ship(project, CLAIM)
    drop(project)
    assert "prod/" not in project.refused("--deep", "--cluster", "dev", code=3)
    project.run("render", "--deep", "--cluster", "dev", "--allow-removal", "dev/app")
    said = project.refused("--deep", code=3)
    assert "prod/app" in said and "dev/" not in said
