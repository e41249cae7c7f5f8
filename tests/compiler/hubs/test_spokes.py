"""What is rendered for a spoke."""

import subprocess

import pytest
import yaml

from tests.project import CHART, manifest

EDGE = "mgmt/spokes/edge"
ACCESS = {"secretRef": {"name": "edge-kubeconfig"}}
GIT_SOURCE = "source: {url: 'https://git.example.com/app.git', tag: v1}"


def build(kustomize, project, path):
    done = subprocess.run([kustomize, "build", project.root / path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {
        (d["kind"], d["metadata"].get("namespace"), d["metadata"]["name"]): d
        for d in yaml.safe_load_all(done.stdout)
    }


def test_a_release_lives_on_the_hub_and_installs_on_the_spoke(project):
    project.run("render")
    source, release = project.documents("addons/app/release.yaml", EDGE)
    assert release["metadata"] == {"name": "edge-app", "namespace": "fleet"}
    wanted = {"kubeConfig": ACCESS, "releaseName": "app", "targetNamespace": "app", "storageNamespace": "app"}
    assert wanted.items() <= release["spec"].items()
    assert source["metadata"]["name"] == release["spec"]["chartRef"]["name"]
    assert source["metadata"]["name"].startswith("edge-app-")
    addon = project.kustomizations(EDGE)["edge-app"]
    assert "kubeConfig" not in addon["spec"]
    assert addon["spec"]["dependsOn"] == [
        {"name": "edge-stackgen", "namespace": "flux-system"},
        {"name": "edge-stackgen-link"},
    ]
    assert [d["metadata"]["name"] for d in project.documents("link/objects.yaml", EDGE)] == [
        "app",
        "stackgen-link",
    ]
    assert [d["metadata"]["name"] for d in project.documents("root/addons.yaml", "mgmt")] == [
        "fleet",
        "stackgen-spokes",
    ]


def test_the_hub_applies_only_a_spokes_sync_file(project, kustomize):
    project.run("render")
    assert sorted(build(kustomize, project, f"rendered/{EDGE}")) == [
        ("GitRepository", "flux-system", "edge-stackgen"),
        ("Kustomization", "flux-system", "edge-stackgen"),
    ]


@pytest.mark.parametrize(
    ("text", "namespace", "secret"),
    [
        ("", "flux-system", {"name": "edge-kubeconfig"}),
        ("facts: {namespace: capi}", "capi", {"name": "edge-kubeconfig"}),
        ("kubeconfig: {name: access, key: config, namespace: x}", "x", {"name": "access", "key": "config"}),
    ],
)
def test_where_the_kubeconfig_is(project, text, namespace, secret):
    project.cluster(f"hub: mgmt\n{text}", "edge")
    project.run("render")
    release = project.release(cluster=EDGE)
    assert (release["metadata"]["namespace"], release["spec"]["kubeConfig"]["secretRef"]) == (
        namespace,
        secret,
    )


def test_manifests_and_sources_are_applied_through_the_kubeconfig(project):
    project.write("stacks/base/one.yaml", manifest())
    project.app(content="manifests: [one.yaml]")
    project.group("spokes", f"selector: role=spoke\naddons:\n  far: {{{GIT_SOURCE}, dependsOn: [app]}}")
    project.cluster("hub: mgmt\nlabels: {role: spoke}", "edge")
    project.run("render")
    found = project.kustomizations(EDGE)
    assert found["edge-app"]["spec"]["kubeConfig"] == ACCESS
    assert "kubeConfig" not in found["edge-far"]["spec"]
    assert found["edge-far"]["spec"]["dependsOn"][-1]["name"] == "edge-app"
    nested = project.release("far", EDGE)
    assert (nested["metadata"]["name"], nested["spec"]["kubeConfig"]) == ("edge-far-source", ACCESS)


def test_a_charts_manifests_go_to_the_spoke_and_its_values_also_to_the_hub(project, kustomize):
    project.write("stacks/base/files/other.yaml", manifest(name="other"))
    project.write(
        "stacks/base/files/kustomization.yaml",
        "resources: [other.yaml]\nconfigMapGenerator: [{name: made, literals: [values.yaml=a]}]",
    )
    project.write("stacks/base/plain.yaml", manifest(name="plain"))
    project.app(
        """
        manifests: [files, plain.yaml]
        valuesFrom:
          - {kind: ConfigMap, name: made}
          - {kind: ConfigMap, name: plain}
          - {kind: Secret, name: theirs}
        flux: {kustomization: {spec: {force: true}}}
        """
    )
    project.run("render")
    hub = build(kustomize, project, f"rendered/{EDGE}/addons/app")
    made, plain, theirs, _ = (
        x["name"] for x in hub["HelmRelease", "fleet", "edge-app"]["spec"]["valuesFrom"]
    )
    assert (made[:14], plain, theirs) == ("edge-app-made-", "edge-app-plain", "theirs")
    assert {key[1:] for key in hub if key[0] == "ConfigMap"} == {("fleet", made), ("fleet", plain)}
    nested = hub["Kustomization", "fleet", "edge-app-manifests"]["spec"]
    assert (nested["kubeConfig"], nested["force"]) == (ACCESS, True)
    assert {("ConfigMap", "app", "other"), ("ConfigMap", "app", "plain")} < build(
        kustomize, project, nested["path"]
    ).keys()

    project.write("stacks/base/plain.yaml", manifest(name="plain", rest="data: {a: b}"))
    project.commit()
    project.run("render")
    assert not (project.root / nested["path"]).exists()


@pytest.mark.parametrize("name", ["a", "2024-01", "1e", "a-cluster-with-a-long-name"])
def test_spokes_that_share_their_objects_get_their_own_names(project, name):
    project.stack(f"addons:\n  '02': {{{CHART}}}\n  app: {{{CHART}, dependsOn: ['02'], values: {{a: b}}}}")
    project.cluster("hub: mgmt", f"'{name}'")
    project.run("render")
    shared = project.tree()
    project.config("defaults: {source: {spec: {interval: \"${{ '10m' }}\"}}}")  # no addon is shared now
    project.run("render")
    assert project.tree() == shared
    assert project.release("02", f"mgmt/spokes/{name}")["metadata"]["name"] == f"{name}-02"


@pytest.mark.parametrize("name", ["plain", "Big_One.x", "'on'", "'1.10'", "10m"])
def test_so_do_standalone_clusters(project, name):
    project.app("values: {a: 'x ${{ cluster.name }}'}\nvaluesFrom: [{kind: Secret, name: s}]")
    project.cluster("", name)
    project.run("render")
    shared = project.tree()
    project.config("defaults: {source: {spec: {interval: \"${{ '10m' }}\"}}}")
    project.run("render")
    assert project.tree() == shared


def test_a_name_that_gets_too_long_is_shown_as_it_is(project):
    name = "c" * 45
    project.cluster("hub: mgmt", name)
    project.stack(f"addons:\n  {'a' * 20}: {{{CHART}}}")
    assert f"'{name}-{'a' * 20}' is longer than 63" in project.refused()


def test_a_release_waits_for_the_spokes_own_releases(project):
    def waits(*entries):
        return f"flux: {{helmRelease: {{spec: {{dependsOn: {list(entries)}}}}}}}"

    theirs = {"name": "vault", "namespace": "vault"}
    project.stack(
        f"""
        addons:
          infra:
            namespace: infra
            charts:
              certs: {{{CHART}}}
              proxy: {{{CHART}, {waits({"name": "certs"})}}}
          app: {{{CHART}, {waits({"name": "proxy", "namespace": "infra"}, theirs)}}}
        """
    )
    for name in ("b", "c"):
        project.cluster("hub: mgmt\nkubeconfig: {namespace: fleet}", name)
    project.run("render")
    for name in ("b", "c", "edge"):
        proxy, app = (project.release(x, f"mgmt/spokes/{name}")["spec"] for x in ("infra", "app"))
        assert proxy["dependsOn"] == [{"name": f"{name}-certs", "namespace": "fleet"}]
        assert app["dependsOn"] == [{"name": f"{name}-proxy", "namespace": "fleet"}, theirs]


@pytest.mark.parametrize("options", [(), ("--cluster", "edge"), ("--cluster", "edge-my")])
def test_two_spokes_cannot_name_the_same_object(project, options):
    project.stack(f"addons:\n  app: {{{CHART}}}\n  my-app: {{{CHART}}}")
    project.cluster("hub: mgmt\nkubeconfig: {namespace: fleet}", "edge-my")
    assert "fleet/edge-my-app also belongs to" in project.refused(*options)
    project.cluster("hub: mgmt\nkubeconfig: {namespace: other}", "edge-my")
    project.run("render", *options)


def test_the_hint_for_a_fixed_name_works_and_keeps_the_waits(project):
    waits = "flux: {helmRelease: {spec: {dependsOn: [{name: shop, namespace: app}]}}}"
    named = "flux: {helmRelease: {metadata: {name: shop}}}"
    project.stack(f"addons:\n  app: {{{CHART}, {named}}}\n  web: {{{CHART}, {waits}}}")
    project.cluster("hub: mgmt\nkubeconfig: {namespace: fleet}", "other")
    assert "'${{ cluster.name }}-shop'" in project.refused()
    project.edit("stacks/base/stack.yaml", "{name: shop}", "{name: '${{ cluster.name }}-shop'}")
    project.run("render")
    assert project.release("web", EDGE)["spec"]["dependsOn"] == [{"name": "edge-shop", "namespace": "fleet"}]


def test_a_plan_says_that_a_cluster_moves(project):
    project.run("render")
    project.commit()
    project.cluster("", "edge")
    project.cluster("", "fresh")
    shown = project.run("plan").stdout
    assert "edge: moves, and leaves its old place" in shown
    assert "edge: moves, and is new in this place" in shown
    assert "fresh: new in the fleet" in shown
    assert "gone from the fleet" not in shown


def test_nor_through_an_override_or_with_the_hub(project):
    project.cluster("hub: mgmt\nkubeconfig: {namespace: fleet}", "other")
    project.app("flux: {helmRelease: {metadata: {name: same}}}")
    assert "HelmRelease fleet/same also belongs to other/app" in project.refused("--cluster", "edge")
    project.app()
    project.cluster("hub: mgmt", "edge")
    project.cluster(f"stacks: {{base: !unset }}\naddons:\n  edge-app: {{{CHART}}}", "mgmt")
    assert "also belongs to edge/app" in project.refused("--cluster", "mgmt")


@pytest.mark.parametrize(
    ("edge", "mgmt", "message"),
    [
        ("hub: mgnt", "", "inventory/edge.yaml:3:6: error: there is no cluster 'mgnt'"),
        ("hub: edge", "", "hub cycle: edge -> edge"),
        ("hub: mgmt", "hub: edge", "hub cycle: edge -> mgmt -> edge"),
        ("hub: mgmt", "hub: top", "'mgmt' is a spoke"),
        ("kubeconfig: {name: x}", "", "only a spoke has a kubeconfig"),
        ("hub: mgmt\nflux: {version: '2.8'}", "", "a spoke runs no Flux"),
        ("hub: mgmt", "kubernets: 1.34", "unknown key 'kubernets'"),
    ],
)
@pytest.mark.parametrize("options", [(), ("--cluster", "edge")])
def test_bad_hubs(project, edge, mgmt, message, options):
    project.cluster(edge, "edge")
    project.cluster(mgmt, "mgmt")
    project.cluster("", "top")
    assert message in project.refused(*options)


def test_a_spoke_takes_the_flux_settings_of_its_hub(project):
    project.cluster("flux: {version: '2.7', namespace: flux, root: {source: {spec: {timeout: 2m}}}}", "mgmt")
    project.run("render")
    source, _ = project.documents("sync.yaml", EDGE)
    assert (source["metadata"]["namespace"], source["spec"]["timeout"]) == ("flux", "2m")
    project.cluster(
        "hub: mgmt\naddons: {app: {flux: {helmRelease: {spec: {waitStrategy: {name: legacy}}}}}}", "edge"
    )
    assert "needs Flux 2.8" in project.refused()


def test_shards_hold_all_of_a_spoke_and_few_move_when_one_is_added(project):
    project.app(content="chart: {url: 'https://charts.example.com', name: app, version: 1.0.0}")
    names = [f"s{number}" for number in range(40)]
    project.write(
        "inventory/many.yaml", "---\n".join(f"kind: Cluster\nname: {x}\nhub: mgmt\n" for x in names)
    )

    def shards(keys):
        project.cluster(f"flux: {{shards: {keys}}}", "mgmt")
        project.run("render")
        found = {}
        for name in names:
            files = ("sync.yaml", "root/addons.yaml", "addons/app/release.yaml")
            objects = [d for file in files for d in project.documents(file, f"mgmt/spokes/{name}")]
            objects.append(objects[-1]["spec"]["chart"])
            (found[name],) = {d["metadata"]["labels"]["sharding.fluxcd.io/key"] for d in objects}
        return found

    two, three = shards(["a", "b"]), shards(["c", "b", "a"])
    assert set(two.values()) == {"a", "b"}
    assert {three[name] for name in names if three[name] != two[name]} == {"c"}


def test_spokes_share_a_line_in_the_plan(project):
    project.write("stacks/base/one.yaml", manifest())
    project.app("manifests: [one.yaml]")
    project.cluster("hub: mgmt\nkubeconfig: {namespace: fleet}", "other")
    project.run("render")
    project.commit()
    project.edit("stacks/base/stack.yaml", "1.0.0", "1.1.0")
    project.write("stacks/base/one.yaml", manifest(rest="data: {a: b}"))
    plan = project.json("plan")
    assert len(plan["changes"]) == 1, plan
    project.run("render", "--expect", plan["digest"])


def test_flux_objects_for_a_spoke_get_a_warning(project):
    project.write("stacks/base/one.yaml", manifest("GitRepository", api="source.toolkit.fluxcd.io/v1"))
    project.app(content="manifests: [one.yaml]")
    assert "which runs no Flux" in project.run("render").stderr
    project.cluster("hub: mgmt\nprovides: [flux]", "edge")
    assert "runs no Flux" not in project.run("render", "--allow-removal", "*/*").stderr


def test_overrides_for_manifests_stay_off_the_hub(project):
    project.write("stacks/base/one.yaml", manifest())
    override = "flux: {kustomization: {spec: {targetNamespace: there, wait: false}}}"
    project.app(override)
    assert "targetNamespace would act on the hub" in project.refused()
    project.app(f"{override}\nmanifests: [one.yaml]")
    project.run("render")
    outer = project.kustomizations(EDGE)["edge-app"]["spec"]
    inner = project.documents("addons/app/release.yaml", EDGE)[0]["spec"]
    assert [(x.get("targetNamespace"), x["wait"]) for x in (outer, inner)] == [(None, True), ("there", False)]


def test_what_is_needed_on_the_other_side_gets_a_warning(project):
    project.write("stacks/base/one.yaml", manifest())
    project.stack(
        f"""
        addons:
          app: {{{CHART}, valuesFrom: [{{kind: ConfigMap, name: one}}]}}
          conf: {{namespace: app, manifests: [one.yaml]}}
          dns: {{target: hub, namespace: dns, manifests: [one.yaml]}}
        """
    )
    said = project.run("render").stderr
    assert "'conf' puts ConfigMap one on the spoke" in said
    assert "doesn't create Namespace dns on the hub" in said
