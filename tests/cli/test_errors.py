"""What users read when their input is wrong."""

import pytest

from tests.project import CHART, CONFIG, manifest

STACK = "stacks/base/stack.yaml"
DEV = "inventory/dev.yaml"
CLUSTER = "kind: Cluster\nname: dev\n"


def addons(**bodies):
    text = "".join(
        f"  {name}:\n" + "".join(f"    {x}\n" for x in body.split("\n")) for name, body in bodies.items()
    )
    return {STACK: "addons:\n" + text}


def app(body):
    return addons(app=f"{CHART}\n{body}")


def with_manifest(text, body=""):
    return {**addons(app=f"namespace: app\nmanifests: [m.yaml]\n{body}"), "stacks/base/m.yaml": text}


BOMB = "vars:\n  a0: &a0 [x, x]\n" + "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))

CASES = {
    "unknown key": app("dependOn: [x]\nchart2: 1"),
    "unknown key with an expression": app("namespce: ${{ cluster.name }}"),
    "wrong types": app("dependsOn: cni\npaused: maybe\nvalues: [1]\nnamespace: My_App"),
    "wrong type from an expression": app("dependsOn: ${{ 1 }}"),
    "duplicate key": app("values:\n  a: 1\n  a: 2"),
    "forgotten separator": {DEV: CLUSTER + "kind: Cluster\nname: two\n"},
    "tab": {DEV: CLUSTER + "labels:\n\tenv: dev\n"},
    "expression in a flow map": app("values: {a: ${{ vars.a }}}"),
    "latin-1": {DEV: (CLUSTER + "# café\n").encode("latin-1")},
    "unknown tag": app("values: {a: !secret x}"),
    "alias bomb": {DEV: CLUSTER + BOMB},
    "deep nesting": {DEV: CLUSTER + "vars: {a: " + "[" * 200 + "]" * 200 + "}"},
    "no kind": {"inventory/x.yaml": "name: x\n---\nkind: Clustr\nname: y\n---\nkind: Cluster\n"},
    "cluster twice": {"inventory/x.yaml": CLUSTER},
    "cluster by case": {"inventory/x.yaml": "kind: Cluster\nname: Dev\n"},
    "cluster name as a path": {"inventory/x.yaml": "kind: Cluster\nname: ../x\n"},
    "bad selector": {"inventory/x.yaml": "kind: Group\nname: x\nselector: env in prod\n"},
    "unknown stack": {DEV: CLUSTER + "stacks: [bse]"},
    "settings for nothing": {DEV: CLUSTER + "addons: {ap: {chart: {version: 2.0.0}}}"},
    "two stacks, one addon": {DEV: CLUSTER + "stacks: [two]", "stacks/two/stack.yaml": app("")[STACK]},
    "old flux": {"stackgen.yaml": CONFIG.replace("2.9", "2.6")},
    "no api version": {"stackgen.yaml": "repository: {url: 'git@example.com:a/b.git'}"},
    "credentials": {"stackgen.yaml": CONFIG.replace("https://", "https://bot:hunter2@")},
    "output among the inputs": {"stackgen.yaml": CONFIG + "output: inventory/out"},
    "undefined vars": app("values:\n  a: ${{ vars.a }}\n  b: x-${{ vars.b }}"),
    "var cycle": {DEV: CLUSTER + "vars:\n  a: ${{ vars.b }}\n  b: ${{ vars.a }}"},
    "when cycle": addons(a=f"{CHART}\nwhen: has('b')", b=f"{CHART}\nwhen: has('a')"),
    "append to a scalar": {
        **app("values: {a: 1}"),
        DEV: CLUSTER + "addons: {app: {values: {a: !append [2]}}}",
    },
    "dependency cycle": addons(
        a=f"{CHART}\ndependsOn: [b]", b=f"{CHART}\nafter: [c]", c=f"{CHART}\ndependsOn: [a]"
    ),
    "absent dependency": addons(a=f"{CHART}\ndependsOn: [b, cni]", b=f"{CHART}\nenabled: false"),
    "two providers": addons(a=f"{CHART}\nprovides: [cni]", b=f"{CHART}\nprovides: [cni]"),
    "provided by the cluster too": {**app("provides: [cni]"), DEV: CLUSTER + "provides: [cni]"},
    "kubernetes range": {**app("kubernetes: '>=1.31'"), DEV: CLUSTER + "kubernetes: v1.30.2-eks-1"},
    "vars schema": {
        STACK: app("")[STACK] + "varsSchema:\n  required: [email]\n  properties:\n    n: {type: integer}",
        DEV: CLUSTER + "vars: {n: many}",
    },
    "remote schema": {STACK: app("")[STACK] + "varsSchema: {$ref: 'https://example.com/s.json'}"},
    "nothing to apply": addons(app="namespace: app"),
    "chart without a version": addons(app="chart: {url: 'https://example.com', name: app}"),
    "two refs": addons(app="source: {url: 'https://example.com/r', tag: v1, branch: main}"),
    "errors in different steps": addons(
        a=f"{CHART}\nnamespce: a", b=f"{CHART}\nvalues: {{a: '${{{{ x }}}}'}}\ndependsOn: [a]"
    ),
    "misspelt flux field": app("flux:\n  helmRelease:\n    spec:\n      drift: {}\n      timeout: 5 min"),
    "invalid flux field": app("flux: {source: {spec: {timeout: 1h, provider: awss}}}"),
    "newer flux field": {
        **app("flux: {helmRelease: {spec: {waitStrategy: {name: poller}}}}"),
        DEV: CLUSTER + "flux: {version: 2.7}",
    },
    "flux rule": app("flux: {helmRelease: {spec: {kubeConfig: {}}}}"),
    "long name": addons(**{"a" * 54: CHART}),
    "long source name": addons(**{"a" * 57: "source: {url: 'https://example.com/r', tag: v1}"}),
    "reserved names": addons(stackgen=CHART, **{"flux-system": CHART}),
    "colliding names": addons(a="source: {url: 'https://example.com/r', tag: v1}", **{"a-source": CHART}),
    "one object, two addons": {
        **addons(a="namespace: x\nmanifests: [m.yaml]", b="namespace: x\nmanifests: [m.yaml]"),
        "stacks/base/m.yaml": manifest(),
    },
    "files by case": {
        **addons(app="namespace: x\nmanifests: [m]"),
        "stacks/base/m/a.yaml": manifest(),
        "stacks/base/m/A.yaml": manifest(name="two"),
    },
    "namespace labels disagree": addons(
        a=f"{CHART}\nnamespace: x\nnamespaceMetadata: {{labels: {{t: a}}}}",
        b=f"{CHART}\nnamespace: x\nnamespaceMetadata: {{labels: {{t: b}}}}",
    ),
    "missing file": app("valuesFiles: [nope.yaml]"),
    "path leaves the repo": app("manifests: [../../../secret.yaml, /etc/passwd]"),
    "empty manifests": with_manifest("# nothing yet\n"),
    "not an object": with_manifest("replicas: 1\n"),
    "plaintext secret": with_manifest(manifest("Secret", rest="stringData: {password: hunter2}")),
    "half-encrypted secret": with_manifest(manifest("Secret", rest="data: {a: hunter2}\nsops: {mac: x}")),
    "generated secret": {
        **addons(app="namespace: x\nmanifests: [k]"),
        "stacks/base/k/kustomization.yaml": "secretGenerator:\n  - name: s\n    literals: [password=hunter2]",
    },
    "patch matches nothing": with_manifest(
        manifest(), "patches:\n  - target: {kind: Deployment}\n    patch: [{op: remove, path: /x}]"
    ),
    "secret in a patch": app("patches:\n  - target: {kind: Secret}\n    patch: {stringData: {a: hunter2}}"),
    "credentials in an override": app("flux: {source: {spec: {url: 'oci://bot:hunter2@example.com/a'}}}"),
    "credentials in an endpoint": addons(app="source: {bucket: b, endpoint: 'bot:hunter2@example.com'}"),
    "credentials in a base": {
        **addons(app="manifests: [k]"),
        "stacks/base/k/kustomization.yaml": "resources: ['https://bot:hunter2@example.com/r']",
    },
    "target as text": {
        **addons(app="manifests: [k]"),
        "stacks/base/k/kustomization.yaml": "patches: [{target: ConfigMap, patch: 'a: b'}]",
    },
    "number as a key": with_manifest(manifest(rest="data: {80: web}")),
    "no-break space": app("values:\n  enabled:\xa0 no"),
    "undefined in a block": app("values:\n  a: |\n    one\n    two ${{ vars.x }}"),
    "altered by kustomize": app('values:\n  a: "x\\x85"'),
    "merge key as text": app('values:\n  "<<": 1'),
    "infinity": app("values:\n  a: [.inf]"),
    "too big": app("values:\n  a: ${{ 'x' * 1600000 }}"),
}


@pytest.mark.parametrize("case", CASES)
def test_message(project, snapshot, case):
    project.run("render")
    for path, content in CASES[case].items():
        project.write(path, content)
    said = project.refused()
    assert "hunter2" not in said
    assert said == snapshot


def test_all_problems_come_at_once_and_clusters_share_them(project, snapshot):
    project.app("values: {a: '${{ vars.nope }}'}")
    project.write("inventory/many.yaml", "---\n".join(f"kind: Cluster\nname: c{n:03}\n" for n in range(500)))
    project.cluster("lables: {}", name="typo")
    project.stack("addons: 1", name="unused")
    assert project.refused() == snapshot


def test_a_symlink_may_not_leave_the_repo(project, tmp_path):
    (tmp_path / "outside.yaml").write_text(manifest())
    project.write("shared/one.yaml", manifest())
    link = project.root / "stacks/base/link.yaml"
    project.app(content="manifests: [link.yaml]")
    link.symlink_to(tmp_path / "outside.yaml")
    assert "stack.yaml:4:17: error: 'stacks/base/link.yaml' is a symlink that leaves" in project.refused()
    link.unlink()
    link.symlink_to("../../shared/one.yaml")
    project.run("render")


def test_a_symlink_loop(project):
    (project.root / "inventory/again").symlink_to(".")
    assert "symlink to a folder that holds it" in project.refused()


@pytest.mark.parametrize("broken", ["lables: {}", "vars: [", "addons: {nope: {}}", "stacks: [broken]"])
def test_narrowing_ignores_other_clusters_errors(project, broken):
    project.cluster(name="other")
    project.run("render")
    other = project.tree("rendered/other")
    project.stack("addons: [", name="broken")
    project.group("theirs", "selector: env=other\nvars: 1")
    project.cluster(broken, name="other")
    project.app("values: {a: 1}")
    project.refused()
    project.run("render", "--cluster", "d*")
    assert project.release()["spec"]["values"] == {"a": 1}
    assert project.tree("rendered/other") == other


def test_narrowing_fails_on_a_group_that_cannot_be_read(project):
    project.group("unknown", "vars: [")
    assert "group-unknown.yaml" in project.refused("--cluster", "dev")


def test_a_selection_must_match(project):
    assert "did you mean 'dev'" in project.refused("--cluster", "deb")
    assert "no cluster matches 'env=x'" in project.refused("-l", "env=x")


def test_validate_as_json(project):
    assert project.json("validate")["valid"]
    project.app("values: {a: '${{ vars.nope }}'}")
    (problem,) = project.json("validate", code=2)["problems"]
    assert (problem["file"], problem["line"], problem["column"]) == (STACK, 5, 17)
    assert (problem["clusters"], problem["addons"]) == (["dev"], ["app"])
    assert not (project.root / "rendered").exists()
