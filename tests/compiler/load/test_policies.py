"""A provider, the tenant `blue`, and its neighbour `red`."""

import json

import jsonschema_rs
import pytest
import yaml

from tests.project import CHART, block, manifest

BLUE = "inventory/tenants/blue"
POLICIES = """
vars: {password: hunter2, region: north, size: small, net: {mtu: 1400, key: k}}
policies:
  inventory/tenants:
  inventory/tenants/blue:
    clusters: ['blue-*']
    stacks:
      base: {optional: true}
      paid: {versions: '>=1.0 <2', channels: [stable]}
    vars: [domain, size, net.mtu]
    reads: [vars.region]
    labels: [team, gpu, {env: [dev, prod]}]
    addons:
      app: [values.replicas, values.pod.*.note, when, flux.helmRelease.spec.timeout]
    ownAddons:
      blue-*: [manifests, patches, chart, values, {namespace: ['blue-*']}]
    settings: [kubernetes, {context: ['blue-*']}]
    maxPriority: 10
  inventory/tenants/red:
    selector: tenant=red
    vars: [domain]
"""


@pytest.fixture
def fleet(project):
    project.config(POLICIES)
    project.stack("addons: {}", name="paid")
    project.stack(f"addons: {{blue-quota: {{{CHART}}}}}", name="private")
    project.write("inventory/list.csv", "name,labels.tenant\nblue-1,blue\nred-1,red")
    project.group("gpu", "selector: gpu=true\nstacks: [private]")
    project.group("prod", "selector: env=prod\nvars: {region: south}")
    project.write("inventory/tenants/red/c.yaml", "kind: Cluster\nname: red-1\nvars: {domain: red.example}")
    project.write("inventory/tenants/red/m.yaml", manifest())
    project.write(f"{BLUE}/m.yaml", manifest())
    return project


def tenant(fleet, text, head="kind: Cluster\nname: blue-1"):
    fleet.write(f"{BLUE}/c.yaml", f"{head}\n{block(text)}")


def test_what_is_allowed_renders(fleet):
    fleet.write(f"{BLUE}/v.yaml", "pod: {web: {note: '${{ vars.get(\"domain\") }}'}}")
    fleet.write(f"{BLUE}/k/kustomization.yaml", "resources: [../m.yaml]")
    fleet.write(f"{BLUE}/more.csv", "name,kubernetes,labels.env,stacks\nblue-2,1.34,dev,base")
    fleet.write(
        f"{BLUE}/g.yaml", "kind: Group\nname: b\nselector: tenant=blue\npriority: 10\nvars: {domain: b}"
    )
    tenant(
        fleet,
        """
        labels: {env: prod, team: shop, tenant: blue}
        context: blue-admin
        vars: {net: {mtu: 9000}}
        addons:
          app:
            when: cluster.labels.env == 'prod' and has('blue-web')
            valuesFiles: [v.yaml]
            values: {replicas: '${{ vars.region }}-${{ vars["net"].mtu }}'}
            flux: {helmRelease: {spec: {timeout: 9m}}}
          blue-web: {namespace: blue-web, manifests: [k]}
        """,
    )
    assert fleet.values(cluster="blue-1") == {"replicas": "south-9000", "pod": {"web": {"note": "b"}}}
    assert list(fleet.kustomizations("blue-1")) == ["app", "blue-web"]
    fleet.run("render", "--check", "--cluster", "blue-1")
    assert "nothing reads vars.password" in fleet.run("validate").stderr


DENIED = {
    "vars: {password: x}": "set vars.password",
    "vars: {net: {key: x}}": "set vars.net.key",
    "vars: {net: !unset }": "replace all of vars.net",
    "vars: {net: null}": "replace all of vars.net",
    "vars: {net: \"${{ {'key': 1} }}\"}": "replace all of vars.net",
    "vars: !unset": "replace all vars",
    "vars: {net: {'${{ cluster.name }}': 1}}": "use an expression as a key",
    "vars: {domain: '${{ vars.password }}'}": "read vars.password",
    "vars: {domain: '${{ vars }}'}": "read all of vars",
    "vars: {domain: '${{ vars.net }}'}": "read all of vars.net",
    "vars: {domain: '${{ vars[vars.size] }}'}": "read all of vars",
    "vars: {domain: '${{ vars.net.values() | list }}'}": "read all of vars.net",
    "vars: {domain: \"${{ vars.get('size', vars.password) }}\"}": "read vars.password",
    "vars: {domain: \"${{ vars.get('size', vars).password }}\"}": "read all of vars",
    "vars: {domain: [{a: 'x ${{ [vars.password][0] | b64encode }}'}]}": "read vars.password",
    "labels: {tier: gold}": "set the label tier",
    "labels: {env: test}": "give the label env this value",
    "labels: {tenant: red}": "change the label tenant",
    "labels: {tenant: !unset }": "change the label tenant",
    "labels: !unset": "replace all labels",
    "labels: {gpu: true}": "join the provider's group 'gpu' by the label gpu",
    "stacks: [private]": "choose the stack 'private'",
    "stacks: !append [private]": "choose the stack 'private'",
    "stacks: [paid]": "choose 'paid' without a version or channel",
    "stacks: {paid: {channel: stable, version: !unset }, base: {channel: x}}": "follow channel x of 'base'",
    "stacks: {paid: {version: 2.0.0}}": "choose version 2.0.0 of 'paid'",
    "stacks: {paid: {version: !unset }}": "choose 'paid' without a version or channel",
    "stacks: {paid: !unset }": "drop the stack 'paid'",
    "stacks: !unset": "drop all stacks",
    "addons: {app: !unset }": "replace all of the addon 'app'",
    "addons: {app: {enabled: false}}": "set enabled of addon 'app'",
    "addons: {app: {values: {image: x}}}": "set values.image of addon 'app'",
    "addons: {app: {values: '${{ vars.domain }}'}}": "replace all of values of addon 'app'",
    "addons: {app: {values: {pod: {web: !append [1]}}}}": "replace all of values.pod.web",
    "addons: {app: {valuesFiles: !unset }}": "set valuesFiles of addon 'app'",
    "addons: {app: {when: vars.password < 'i'}}": "read vars.password",
    "addons: {app: {flux: {helmRelease: {spec: {values: {}}}}}}": "set flux.helmRelease.spec.values",
    "addons: {app: {flux: !unset }}": "replace all of flux",
    "addons: {app: {chart: {version: 2.0.0}}}": "set chart of addon 'app'",
    "addons: {app-x: {values: {replicas: 1}}}": "define an addon 'app-x'",
    "addons: {mine: {manifests: [m.yaml]}}": "define an addon 'mine'",
    "addons: {blue-quota: {manifests: [m.yaml]}}": "change the provider's addon 'blue-quota'",
    "addons: {blue-a: {manifests: [m.yaml], namespace: kube-system}}": "give namespace of addon 'blue-a'",
    "addons: {blue-a: {manifests: [m.yaml], namespace: 'blue-${{ 1 }}'}}": "give namespace",
    "addons: {blue-a: {manifests: [../red/m.yaml]}}": "name inventory/tenants/red/m.yaml",
    "addons: {blue-a: {manifests: !append [{path: ..}]}}": "name inventory/tenants",
    "addons: {blue-a: {manifests: ['${{ vars.domain }}']}}": "use an expression for manifests",
    "addons: {blue-a: {manifests: [m.yaml], patches: [{path: ../red/m.yaml}]}}": "name inventory/tenants/red",
    "addons: {blue-a: {chart: {url: 'https://example.com/r', path: ../../../stacks}}}": "name stacks",
    "addons: {blue-a: {chart: '${{ vars.domain }}'}}": "use an expression for chart",
    "addons: {app: {valuesFiles: [../../../stackgen.yaml]}}": "name stackgen.yaml",
    "addons: {app: {valuesFiles: [v.yaml.j2]}}": "use the template",
    "context: red-1": "give context this value",
    **{
        f"{key}: {value}": f"set {key}"
        for key, value in {
            "provides": "[cni]",
            "retired": "true",
            "mirrors": "{docker.io: example.com}",
            "floating": "true",
            "hub": "dev",
            "kubeconfig": "{name: red-1-kubeconfig}",
            "facts": "{namespace: red}",
            "prepare": "{base: []}",
            "workloads": "{}",
            "flux": "{lockdown: false}",
            "addedLater": "1",
        }.items()
    },
    **{
        f"addons: {{blue-a: {{manifests: [m.yaml], {key}: {value}}}}}": f"set {key} of addon 'blue-a'"
        for key, value in {"target": "hub", "each": "{a: 1}", "serviceAccount": "x", "waitFor": "[a]"}.items()
    },
}


@pytest.mark.parametrize("text", DENIED)
def test_denied(fleet, text):
    tenant(fleet, text)
    lines = fleet.refused("--cluster", "blue-1").splitlines()
    assert [x for x in lines if x.startswith(f"{BLUE}/c.yaml:3:") and f"{BLUE} may not {DENIED[text]}" in x]
    fleet.run("validate", "--cluster", "red-1")


@pytest.mark.parametrize(
    "command",
    ["render", "validate", "list clusters", "verify", "graph", "values blue-1 app", "explain blue-1", "gc"],
)
def test_every_command_refuses(fleet, command):
    tenant(fleet, "retired: true")
    said = fleet.run(*command.split(), code=2).stderr
    assert f"{BLUE}/c.yaml:3:1: error: {BLUE} may not set retired" in said
    assert "hint: allowed here: kubernetes, context (the policy is at stackgen.yaml:7:3)" in said


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        ("c.yaml", "kind: Group\nname: g", "may not touch red-1, which this group matches"),
        ("c.yaml", "kind: Group\nname: g\nselector: tenant!=blue", "may not touch red-1"),
        ("deep/er/c.yaml", "kind: Group\nname: g\nselector: tenant=red", "may not touch red-1"),
        ("c.yaml", "kind: Cluster\nname: red-1", "may not touch the cluster 'red-1'"),
        ("c.csv", "name\nred-1", "may not touch the cluster 'red-1'"),
        (
            "c.yaml",
            manifest("ManagedCluster", "red-1", api="cluster.open-cluster-management.io/v1"),
            "may not touch the cluster 'red-1'",
        ),
    ],
)
@pytest.mark.parametrize("narrowed", [("--cluster", "red-1"), ("-l", "tenant=red")])
def test_another_tenants_cluster(fleet, file, text, said, narrowed):
    fleet.write(f"{BLUE}/{file}", text)
    assert said in fleet.refused(*narrowed)


def test_priority(fleet):
    tenant(fleet, "selector: tenant=blue\npriority: 11", head="kind: Group\nname: g")
    assert f"{BLUE}/c.yaml:4:11: error: {BLUE} may not give a group the priority 11" in fleet.refused()
    fleet.run("render", "--cluster", "red-1")


def test_a_selector_goes_by_the_providers_labels(fleet):
    fleet.write("inventory/tenants/red/new.yaml", "kind: Cluster\nname: new\nlabels: {tenant: red}")
    assert "may not touch the cluster 'new'" in fleet.refused()


def test_the_nearest_policy_applies(fleet):
    fleet.write("inventory/tenants/blue-ish/c.yaml", "kind: Cluster\nname: blue-9")
    assert "inventory/tenants may not touch the cluster 'blue-9'" in fleet.refused()


def test_required_labels(fleet):
    fleet.edit("stackgen.yaml", "    maxPriority", "    requiredLabels: {tenant: blue}\n    maxPriority")
    tenant(fleet, "", head="kind: Cluster\nname: blue-2")
    assert "may not leave 'blue-2' without the label tenant=blue" in fleet.refused()
    tenant(fleet, "labels: {tenant: blue}", head="kind: Cluster\nname: blue-2")
    fleet.run("render")


def test_offered_releases(fleet):
    fleet.stack(f"addons: {{paid: {{{CHART}}}}}", name="paid")
    fleet.run("release", "paid", "1.2.0")
    fleet.run("promote", "paid", "1.2.0", "--channel", "stable")
    for choice in ("version: 1.2.0", "channel: stable"):
        tenant(fleet, f"stacks: {{base: !unset , paid: {{{choice}}}}}")
        fleet.run("render")
        assert list(fleet.kustomizations("blue-1")) == ["paid"]


def test_instances_are_the_providers(fleet):
    fleet.stack(f"addons: {{blue: {{each: {{a: 1}}, {CHART}}}}}", name="private")
    tenant(fleet, "addons: {blue-a: {manifests: [m.yaml]}}")
    assert "may not change the provider's addon 'blue-a'" in fleet.refused()


@pytest.mark.parametrize(
    ("file", "text", "addon", "said"),
    [
        (
            "v.yaml",
            "image: x",
            "app: {valuesFiles: [v.yaml]}",
            "v.yaml:1:1: error: {} may not set values.image",
        ),
        ("v.yaml", "replicas: ${{ vars.password }}", "app: {valuesFiles: [v.yaml]}", "read vars.password"),
        ("k/kustomization.yaml", "resources: [../../red/m.yaml]", "blue-a: {manifests: [k]}", "may not name"),
        ("k/t.yaml.j2", "a: ${{ vars.password }}", "blue-a: {manifests: [k]}", "may not use the template"),
        ("t.yaml.j2", "a: ${{ vars.password }}", "blue-a: {manifests: [t.yaml]}", "may not use the template"),
    ],
)
def test_what_its_files_hold(fleet, file, text, addon, said):
    fleet.write(f"{BLUE}/{file}", text)
    tenant(fleet, f"addons: {{{addon}}}")
    assert said.format(BLUE) in fleet.refused()


def test_an_expression_hidden_in_a_patchs_text(fleet):
    tenant(
        fleet,
        r"""
        addons:
          blue-a:
            manifests: [m.yaml]
            patches:
              - target: {kind: ConfigMap}
                patch: |
                  - {op: add, path: /data, value: {a: "${{ 1 }}", b: "\x24{{ vars.password }}"}}
        """,
    )
    assert "may not read vars.password" in fleet.refused()


@pytest.mark.parametrize(
    ("link", "target", "text"),
    [
        (f"{BLUE}/k/x.yaml", "../../red/m.yaml", "addons: {blue-a: {manifests: [k]}}"),
        (f"{BLUE}/k/x.txt", "../../../../stackgen.yaml", "addons: {blue-a: {chart: {path: k}}}"),
        (f"{BLUE}/k/x.txt", "../../../../stackgen.yaml", "addons: {blue-a: {valuesFiles: [k/x.txt]}}"),
        ("inventory/x.yaml", "tenants/blue/.hidden.yaml", ""),
    ],
)
def test_symlinks(fleet, link, target, text):
    fleet.write(f"{BLUE}/.hidden.yaml", "kind: Group\nname: g")
    (fleet.root / link).parent.mkdir(exist_ok=True)
    (fleet.root / link).symlink_to(target)
    tenant(fleet, text)
    assert f"{BLUE} may not" in (said := fleet.refused())
    assert "symlink" in said


@pytest.mark.parametrize(
    "fields",
    [
        f"valuesFiles: [../../{BLUE}/v.txt]",
        f"manifests: [../../{BLUE}/m.yaml]",
        "manifests: ['../../inventory/tenants/${{ cluster.labels.tenant }}/m.yaml']",
        "manifests: [k]",
        "manifests: [link.yaml]",
        "manifests: \"${{ ['../../inventory/tenants/blue/m.yaml'] }}\"",
    ],
)
def test_the_provider_includes_no_tenants_file(fleet, fields):
    fleet.write(f"{BLUE}/v.txt", "image: x")
    fleet.write("stacks/base/k/kustomization.yaml", f"resources: [../../../{BLUE}/m.yaml]")
    (fleet.root / "stacks/base/link.yaml").symlink_to(f"../../{BLUE}/m.yaml")
    fleet.app(fields)
    assert "is a tenant's file" in fleet.refused("--cluster", "red-1")


def test_a_charts_dependency_stays_in_its_folder(fleet):
    fleet.edit("stackgen.yaml", "blue-*: [manifests,", "blue-*: [chart.path, manifests,")
    for folder in ("stacks/base/lib", f"{BLUE}/.lib"):
        fleet.write(f"{folder}/Chart.yaml", "{apiVersion: v2, name: lib, version: 1.0.0}")
    needs = "dependencies: [{name: lib, repository: 'file://../.lib'}]"
    fleet.write(f"{BLUE}/chart/Chart.yaml", f"{{apiVersion: v2, name: a, version: 1.0.0, {needs}}}")
    tenant(fleet, "addons: {blue-web: {chart: {path: chart}, namespace: blue-web}}")
    fleet.run("render")
    fleet.edit(f"{BLUE}/chart/Chart.yaml", "../.lib", "../" * (BLUE.count("/") + 2) + "stacks/base/lib")
    assert "stacks/base/lib/Chart.yaml" in fleet.refused()


def test_a_var_that_the_provider_puts_in_a_path(fleet):
    fleet.write("stacks/base/big.yaml", "replicas: 9")
    fleet.write("stacks/base/small.yaml", "replicas: 1")
    fleet.app("valuesFiles: ['${{ vars.file }}']", top="vars: {file: '${{ vars.size }}.yaml'}")
    tenant(fleet, "vars: {size: big, domain: a/b}")
    assert fleet.values(cluster="blue-1") == {"replicas": 9}
    for value in ("../../stackgen", "${{ 'big' }}"):
        tenant(fleet, f'vars: {{size: "{value}"}}')
        assert "may not put a path or an expression in vars.size" in fleet.refused()


def test_a_tenant_neither_hides_nor_describes_an_imported_cluster(fleet):
    reference = "spec: {infrastructureRef: {apiGroup: example.com, kind: Metal, name: one}}"
    fleet.write(
        "inventory/capi.yaml", manifest("Cluster", "red-2", api="cluster.x-k8s.io/v1beta2", rest=reference)
    )
    tenant(fleet, "addons: {blue-a: {manifests: [../../capi.yaml]}}")
    assert [each["name"] for each in fleet.json("render", "--cluster", "red-2")["clusters"]] == ["red-2"]
    fleet.write(f"{BLUE}/c.yaml", manifest("Metal", api="example.com/v1", rest="spec: {vlan: 1}"))
    assert f"{BLUE} may not touch the cluster 'red-2'" in fleet.refused("--cluster", "red-2")


def test_its_instances_take_no_name_of_the_providers(fleet):
    fleet.edit("stackgen.yaml", "blue-*: [manifests,", "blue*: [each, manifests,")
    tenant(fleet, "addons: {blue-web: {each: {a: 1}, manifests: [m.yaml], namespace: blue-web}}")
    fleet.run("render")
    assert "blue-web-a" in fleet.kustomizations("blue-1")
    tenant(fleet, "addons: {blue: {each: {quota: 1}, manifests: [m.yaml]}}")
    assert "may not make instances that could take the name 'blue-quota'" in fleet.refused()


def test_one_spoke_is_still_compared_with_a_tenants(fleet):
    fleet.write("inventory/spokes.csv", "name,hub\nblue-2,dev\nblue-2-blue,dev")
    addon = "{manifests: [m.yaml], namespace: blue-a}"
    tenant(fleet, f"addons: {{blue-app: {addon}}}", head="kind: Cluster\nname: blue-2")
    assert "also belongs to blue-2/blue-app" in fleet.refused("--cluster", "blue-2-blue")


def test_a_spokes_violation_bears_on_its_hub(fleet):
    tenant(fleet, "hub: red-1")
    assert "may not set hub" in fleet.refused("--cluster", "red-1")


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ("tenants/blue: {}", "'tenants/blue' is not a folder under inventory/"),
        ("inventory/tenants/bleu: {}", "did you mean 'blue'?"),
        ("inventory/tenants/blue: {var: [a]}", "did you mean 'vars'?"),
        ("inventory/tenants/blue: {vars: ['${{ 1 }}']}", "stackgen.yaml:5:"),
        ("inventory/tenants/blue: {addons: {app: ['*']}}", "there is no key '*' to allow"),
        ("inventory/tenants/blue: {addons: {app: [flux.helmRelease.spec]}}", "would undo the rest"),
        ("inventory/tenants/blue: {addons: {app: [flux.helmRelease.spec.*]}}", "would undo the rest"),
        ("inventory/tenants/blue: {settings: [flux]}", "would undo the rest"),
        ("inventory/tenants/blue: {settings: [contxt]}", "did you mean 'context'?"),
        ("inventory/tenants/blue: {selector: ''}", "the selector is empty"),
        ("{inventory/tenants/blue: {}, inventory/tenants/blue/: {}}", "has two policies"),
    ],
)
def test_bad_policies(project, policy, said):
    project.write(f"{BLUE}/m.yaml", manifest())
    project.config(f"policies:\n  {policy}")
    assert said in project.refused()


def test_a_folder_that_is_still_empty(project):
    project.config("policies: {inventory/green: {}}")
    assert "warning: there is no folder inventory/green" in project.run("render").stderr


def test_the_schema_takes_policies(fleet):
    validator = jsonschema_rs.validator_for(json.loads(fleet.run("schema", "fleet").stdout))
    validator.validate(yaml.safe_load((fleet.root / "stackgen.yaml").read_text()))


def test_a_namespace_that_is_limited_cannot_be_left_to_its_default(fleet):
    tenant(fleet, f"addons: {{blue-web: {{{CHART}}}}}")
    assert "leave out namespace" in fleet.refused()
    fleet.edit("stackgen.yaml", "settings: [", "settings: [{hub: [dev]}, {kubeconfig.namespace: [blue]}, ")
    tenant(fleet, "hub: dev")
    assert "leave out kubeconfig.namespace" in fleet.refused()
    tenant(fleet, "hub: dev\nkubeconfig: {namespace: blue}")
    fleet.run("render")
