"""The guard inside charts and sources, with real helm and kustomize."""

import json
import shutil

import pytest

from tests.features.deep.charts import LOCAL, WIDGET, chart, crd, keep, thing

CLAIM = thing("v1", "PersistentVolumeClaim", "data", spec={"accessModes": ["ReadWriteOnce"]})
BALANCER = thing("v1", "Service", "edge", spec={"type": "LoadBalancer"})
SETTINGS = thing("v1", "ConfigMap", "settings")
KEEP = {"helm.sh/resource-policy": "keep"}


def annotated(data, annotations):
    return {**data, "metadata": {**data["metadata"], "annotations": annotations}}


def ship(project, held, settings="", path="templates/held.yaml"):
    keep(project, chart({path: held}))
    project.app(settings, content=LOCAL)
    project.run("render")
    project.commit()


def drop(project, path="templates/held.yaml"):
    (project.root / "stacks/base/chart" / path).unlink()


def refusal(project, code=3):
    """What `render --deep` says, once `plan` has agreed that it refuses."""
    project.run("plan", "--deep", "--require-consent", code=3)
    return project.refused("--deep", code=code)


def passes(project):
    assert project.json("plan", "--deep", "--require-consent")["destructive"] == []
    return project.run("render", "--deep").stderr


@pytest.mark.parametrize(
    ("held", "settings", "effect"),
    [
        (CLAIM, "", "PersistentVolumeClaim app/data leaves the chart; Helm deletes it, and its data"),
        (crd(), "", "Kubernetes deletes all its instances"),
        (BALANCER, "", "address is given up"),
        (thing("apps/v1", "StatefulSet", "db"), "", "empty volumes"),
        (WIDGET, "protect: true", "its operator may delete"),
    ],
)
def test_a_guarded_object_that_leaves_a_chart_needs_consent(project, held, settings, effect):
    ship(project, held, settings)
    drop(project)
    said = refusal(project)
    assert effect in said and "`helm.sh/resource-policy: keep` in an earlier commit" in said
    project.run("render", "--deep", "--allow-removal", "dev/app")
    deep = project.tree()
    project.git("checkout", "rendered")
    project.git("clean", "-fd", "rendered")
    project.run("render")
    assert project.tree() == deep


@pytest.mark.parametrize(
    ("held", "path"),
    [
        (annotated(CLAIM, KEEP), "templates/held.yaml"),
        (annotated(CLAIM, {"helm.sh/hook": "pre-install"}), "templates/held.yaml"),
        (crd(), "crds/held.yaml"),
        (SETTINGS, "templates/held.yaml"),
        (WIDGET, "templates/held.yaml"),
    ],
)
def test_what_helm_keeps_or_nothing_guards_needs_none(project, held, path):
    ship(project, held, path=path)
    drop(project, path)
    passes(project)


def test_the_setting_makes_every_command_deep_and_a_commit_can_consent(project):
    ship(project, SETTINGS)
    project.config("deep: true\nguard: {kinds: [ConfigMap]}")
    keep(project, {"templates/held.yaml": thing("v1", "ConfigMap", "other")})
    assert "ConfigMap app/settings becomes ConfigMap app/other in the chart" in project.refused(code=3)
    assert project.json("plan")["refused"] and not project.json("plan", "--no-deep")["refused"]
    project.config(
        "deep: true\nguard: {kinds: [ConfigMap]}\nallowRemoval: [{target: dev/app, reason: Unused}]"
    )
    assert "Helm deletes it" in project.run("render").stderr


def moved(project, held, depends="dependsOn: [crds], "):
    keep(project, {"held.yaml": held}, ".")
    project.stack(
        f"addons:\n  app: {{namespace: app, {depends}{LOCAL}}}\n"
        "  crds: {namespace: app, manifests: [held.yaml]}"
    )


def test_a_move_out_of_a_chart_is_safe_only_if_the_kept_copy_comes_first(project):
    ship(project, crd())
    drop(project)
    moved(project, crd())
    said = refusal(project)
    assert "moves from the chart of app to the manifests of crds" in said and "annotate the new copy" in said
    moved(project, annotated(crd(), KEEP), depends="")
    refusal(project)
    moved(project, annotated(crd(), KEEP))
    passes(project)


def test_a_move_to_the_crds_folder_is_a_loss_and_one_of_another_kind_a_warning(project):
    ship(project, [crd(), SETTINGS])
    drop(project)
    moved(project, SETTINGS)
    keep(project, {"crds/held.yaml": crd()})
    assert "moves from the chart of app to the crds/ of app" in refusal(project)
    keep(project, {"crds/held.yaml": annotated(crd(), KEEP)})
    assert "may be deleted after it is applied there: ConfigMap app/settings" in passes(project)


def test_switching_an_addon_off_names_its_data_and_is_no_consent_for_its_neighbours(project):
    keep(project, chart({"templates/held.yaml": [CLAIM, thing("v1", "Namespace", "shared")]}))
    guest = {**SETTINGS, "metadata": {"name": "guest", "namespace": "shared"}}
    keep(project, chart({"templates/guest.yaml": guest}), "other")
    stack = "addons:\n  app: {namespace: app, %s}\n  db: {namespace: db, protect: true, chart: {path: other}}"
    project.stack(stack % LOCAL)
    project.run("render")
    project.commit()
    project.stack(stack % f"{LOCAL}, enabled: false")
    assert "dev/db: its Namespace shared is deleted with the objects of app" in refusal(project)
    said = project.run("render", "--deep", "--allow-removal", "dev/db").stderr
    assert "Flux uninstalls it, including Namespace shared, PersistentVolumeClaim app/data" in said


def test_a_protected_addon_that_goes_deletes_nothing(project):
    ship(project, thing("v1", "Namespace", "shared"), "protect: true")
    project.stack("addons: {}")
    assert "Namespace" not in refusal(project)


def test_a_source_is_guarded_as_flux_prunes_it(project, publish):
    spared = annotated(BALANCER, {"kustomize.toolkit.fluxcd.io/prune": "disabled"})
    url = publish("v1", {"deploy/all.yaml": [CLAIM, spared, SETTINGS]})
    publish("v2", {"deploy/all.yaml": SETTINGS})
    project.app(content=f"source: {{url: '{url}', tag: v1, path: deploy}}")
    project.run("render")
    project.commit()
    project.edit("stacks/base/stack.yaml", "v1", "v2")
    said = refusal(project)
    assert "app/data leaves the source; Flux deletes it" in said and "edge" not in said


def test_force_deletes_a_claim_whose_class_changes_and_refuses_no_job(project):
    job = thing("batch/v1", "Job", "seed", spec={"template": {"metadata": {"labels": {"run": "a"}}}})
    keep(project, {"job.yaml": job, "claim.yaml": CLAIM}, ".")
    project.app("flux: {kustomization: {spec: {force: true}}}", content="manifests: [job.yaml, claim.yaml]")
    project.run("render")
    project.commit()
    keep(project, {"job.yaml": {**job, "spec": {"template": {"metadata": {"labels": {"run": "b"}}}}}}, ".")
    assert "immutable" not in {each["kind"] for each in project.json("plan", "--deep")["inside"]}
    keep(project, {"claim.yaml": {**CLAIM, "spec": {**CLAIM["spec"], "storageClassName": "fast"}}}, ".")
    assert "the immutable spec.storageClassName of PersistentVolumeClaim app/data" in refusal(project)


def test_what_a_chart_makes_only_on_install_goes_with_the_first_upgrade(project):
    claim = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}"
    ship(project, f"{{{{ if .Release.IsInstall }}}}\n{claim}\n{{{{ end }}}}")
    project.app("values: {replicaCount: 2}", content=LOCAL)
    assert "if this is the release's first upgrade" in refusal(project)


def test_a_side_that_cannot_be_built_stops_the_render(project, helm_repository):
    for version in ("1.0.0", "1.1.0"):
        helm_repository.publish(chart(version=version))
    project.app(content=f"chart: {{url: '{helm_repository.url}', name: app, version: 1.0.0}}")
    project.run("render")
    project.commit()
    project.edit("stacks/base/stack.yaml", "1.0.0", "1.2.0")
    assert "there is no" in project.refused("--deep", code=4)
    project.edit("stacks/base/stack.yaml", "1.2.0", "1.1.0")
    (helm_repository.folder / "app-1.0.0.tgz").unlink()
    assert "what it held can't be fetched" in refusal(project, code=4)
    project.run("render", "--deep", "--allow-removal", "dev/app")


def test_output_that_is_broken_or_missing_hides_no_loss(project):
    ship(project, "{{ fail `broken` }}")
    drop(project)
    assert "what it held can't be built" in refusal(project, code=2)
    ship(project, CLAIM)
    shutil.rmtree(project.root / "rendered/dev")
    project.run("render", "--deep")
    shutil.rmtree(project.root / "rendered/dev")
    drop(project)
    assert "what it held can't be built" in project.refused("--deep", code=2)


def test_a_chart_that_goes_out_of_sight_is_said(project):
    ship(project, CLAIM)
    hidden = "chart: {sourceRef: {kind: HelmRepository, name: theirs}, name: app, version: %s}"
    project.app(content=hidden % "1.0.0")
    assert "it held PersistentVolumeClaim app/data, and can't be looked into" in refusal(project)
    project.run("render")
    project.app(content=hidden % "1.1.0")
    assert "the guard can't see all of it" in project.run("render", "--deep").stderr


def test_only_the_changed_addon_is_built_and_a_dependency_if_it_is_asked_about(project, programs):
    keep(project, chart({"crds/crd.yaml": crd()}), "operator")
    keep(project, chart())
    stack = "addons:\n  operator: {chart: {path: operator}}\n  other: {chart: {path: operator}}\n"
    stack += "  app: {dependsOn: [operator], %s, values: {replicaCount: %d}}"
    project.stack(stack % (LOCAL, 1))
    project.run("render")
    project.stack(stack % (LOCAL, 2))
    project.run("render", "--deep")
    assert programs.runs("helm") == 2
    asks = '{{ if not (.Capabilities.APIVersions.Has "example.com/v1") }}{{ fail "no" }}{{ end }}'
    keep(project, {"templates/asks.yaml": asks})
    project.run("render", "--deep")
    assert programs.runs("helm") == 4


def test_a_rollout_is_guarded_in_its_plan_and_in_its_step(project):
    waves = "deep: true\nrollout: {waves: [{name: all}]}"
    project.config(waves)
    project.edit("inventory/all.yaml", "[base]", "{base: {channel: stable}}")
    keep(project, chart({"templates/held.yaml": CLAIM}))
    project.app(content=LOCAL)
    for version in ("1.0.0", "2.0.0"):
        project.run("release", "base", version)
        project.run("promote", "base", version, "--channel", "stable")
        if version == "1.0.0":
            project.run("render")
            project.commit()
            drop(project)
    [loss] = project.json("plan", "--require-consent", code=3)["afterRollouts"]["destructive"]
    assert "app/data leaves the chart" in loss["message"]
    project.write(
        "none.json",
        json.dumps(
            {"apiVersion": "stackgen/v1", "kind": "Report", "time": "2020-01-01T00:00:00Z", "clusters": []}
        ),
    )
    step = "rollout", "step", "--reports", project.root / "none.json"
    assert "app/data leaves the chart" in project.run(*step, code=3).stderr
    project.config(f"{waves}\nallowRemoval: [{{target: '*/app', release: base/2.0.0, reason: Unused}}]")
    project.run("plan", "--require-consent")
    assert "dev moved" in project.run(*step).stderr


def test_an_annotation_from_a_pause_keeps_an_object_only_after_the_release_is_resumed(project):
    ship(project, annotated(crd(), KEEP), "paused: true")
    drop(project)
    project.app(content=LOCAL)
    said = refusal(project)
    assert "annotated to stay before the pause" in said and "resume the addon in an earlier commit" in said
    assert "stays in the cluster" not in project.run("plan", "--deep").stdout
    ship(project, annotated(crd(), KEEP))
    drop(project)
    passes(project)


def test_a_pause_changes_nothing_for_what_helm_never_deletes(project):
    ship(project, crd(), "paused: true", path="crds/held.yaml")
    drop(project, "crds/held.yaml")
    passes(project)
