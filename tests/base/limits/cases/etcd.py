"""Objects that are too big for etcd."""

from tests.base.limits.cases.kit import MEGABYTE, STACK, case, manifests, values_file
from tests.project import manifest

_ETCD = "too big for etcd"


@case(f"{STACK}:", _ETCD)
def etcd_release(project):
    values_file(project, f"a: {MEGABYTE}\nb: {MEGABYTE}")


@case(f"{STACK}:", _ETCD)
def etcd_release_once_it_is_json(project):
    values_file(project, "a: " + "<" * 300_000)


@case("m.yaml:1:", _ETCD)
def etcd_manifest_with_aliases(project):
    rest = f"spec: {{a: &a {'x' * 100_000}, b: [{'*a, ' * 20}]}}"
    manifests(project, manifest("Thing", api="example.com/v1", rest=rest))


@case("m.yaml:1:", _ETCD)
def etcd_config_map(project):
    manifests(project, manifest(rest=f"data: {{a: {'x' * (2**20 + 1)}}}"))


@case("m.yaml:1:", _ETCD)
def etcd_secret(project):
    text = manifest("Secret", rest=f"stringData: {{a: {'x' * (2**20 + 1)}}}")
    manifests(project, text, more="allowPlaintextSecrets: true")


@case("m.yaml:1:", "annotations")
def etcd_annotations(project):
    manifests(project, manifest(name=f"one, annotations: {{a: {'x' * 300_000}}}"))


@case("m.yaml:1:", _ETCD)
def etcd_patched_manifest(project):
    patch = f"patches: [{{target: {{kind: ConfigMap}}, patch: {{data: {{b: {'x' * 600_000}}}}}}}]"
    manifests(project, manifest(rest=f"data: {{a: {'x' * 600_000}}}"), more=patch)


@case("kustomization.yaml:1:", _ETCD)
def etcd_generated_config_map(project):
    project.write("stacks/base/k/big.txt", "x" * 600_000)
    generator = "configMapGenerator: [{name: big, files: [a=big.txt, b=big.txt]}]"
    project.write("stacks/base/k/kustomization.yaml", generator)
    project.app(content="manifests: [k]")


@case(f"{STACK}:", f"Kustomization flux-system/app is {_ETCD}")
def etcd_kustomization(project):
    patch = f"  - {{target: {{kind: ConfigMap}}, patch: {{data: {{b: {'x' * 600_000}}}}}}}\n"
    manifests(project, manifest(), more="patches:\n" + patch * 3)
