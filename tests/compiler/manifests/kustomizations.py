"""Random kustomizations. Each step is aimed at what real kustomize made of the steps before."""

import json
import random
import re
import subprocess

import yaml

from tests.bed import files

RBAC = "rbac.authorization.k8s.io"
HASH = re.compile(r"-[bcdfghkmt2456789]{10}$")
NAMESPACES = (None, None, "red", "blue")
KINDS = (
    ("v1", "ConfigMap"),
    ("v1", "ServiceAccount"),
    ("v1", "ServiceAccount"),
    ("v1", "Pod"),
    ("v1", "PersistentVolumeClaim"),
    (f"{RBAC}/v1", "RoleBinding"),
    (f"{RBAC}/v1", "ClusterRoleBinding"),
    (f"{RBAC}/v1", "ClusterRoleBinding"),
    ("cert-manager.io/v1", "ClusterIssuer"),
    ("karpenter.sh/v1", "NodePool"),
)


def build(kustomize, folder):
    """Returns the objects that kustomize builds, or what it says against that."""
    command = [kustomize, "build", "--load-restrictor=LoadRestrictionsNone", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stderr if done.returncode else [each for each in yaml.safe_load_all(done.stdout) if each]


class Maker:
    """Writes bases, and overlays and components on top of them, into a folder."""

    def __init__(self, seed, kustomize, root):
        self.random = random.Random(seed)
        self.kustomize = kustomize
        self.root = root
        self.number = 0
        self.used = set()  # the steps that kustomize took

    def make(self):
        """Returns the folders to list as resources, and those to list as components."""
        resources, components = [self.base() for _ in range(self.random.randint(1, 2))], []
        objects = self.build({"resources": resources})
        for _ in range(self.random.randint(2, 5)):
            folder, config, tree = self.word("layer"), {}, {}
            steps = self.random.sample(STEPS, self.random.randint(1, 2))
            for step in steps:
                for key, value in step(self, objects, tree).items():
                    config[key] = config.get(key, []) + value if isinstance(value, list) else value
            if components or self.random.random() < 0.25:
                config |= {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
                top = resources, [*components, folder]
            else:
                config[self.pick("resources", "resources", "bases")] = [f"../{each}" for each in resources]
                top = [folder], []
            files.write(self.root / folder, {**tree, "kustomization.yaml": config})
            built = self.build({"resources": top[0], "components": top[1]})
            if isinstance(built, list) and built:
                (resources, components), objects = top, built
                self.used |= {step.__name__ for step in steps}
        return resources, components, objects

    def build(self, listing):
        tree = {key: [f"../{each}" for each in folders] for key, folders in listing.items()}
        files.write(self.root / "whole", {"kustomization.yaml": tree})
        return build(self.kustomize, self.root / "whole")

    def pick(self, *choices):
        return self.random.choice(choices)

    def word(self, start):
        self.number += 1
        return f"{start}{self.number}"

    def base(self):
        folder, accounts, objects = self.word("base"), ["default", "outside"], []
        for api, kind in sorted(self.random.sample(KINDS, 6), key=lambda each: each[1] != "ServiceAccount"):
            metadata = {"name": self.word("o"), "labels": {"tier": self.pick("a", "b")}}
            if not kind.startswith(("Cluster", "Node")) and (namespace := self.pick(*NAMESPACES)):
                metadata["namespace"] = namespace
            data = {"apiVersion": api, "kind": kind, "metadata": metadata}
            if kind == "ServiceAccount":
                accounts += [metadata["name"]] * 2
            elif kind.endswith("Binding"):
                data["roleRef"] = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "view"}
                data["subjects"] = [
                    {"kind": "ServiceAccount", "name": x} for x in self.random.sample(accounts, 2)
                ]
            elif kind == "Pod":
                data["spec"] = {"containers": [{"name": "main", "image": "app:1"}]}
            objects.append(data)
        tree = {
            "objects.yaml": yaml.safe_dump_all(objects),
            "kustomization.yaml": {"resources": ["objects.yaml"]},
        }
        tree["kustomization.yaml"] |= self.pick(place, affixes, generator)(self, [], tree)
        files.write(self.root / folder, tree)
        return folder

    def partial(self, objects):
        """Returns what names one of the objects in a patch."""
        data = self.pick(*objects)
        metadata = {key: HASH.sub("", x) for key in ("name", "namespace") if (x := data["metadata"].get(key))}
        return {"apiVersion": data["apiVersion"], "kind": data["kind"], "metadata": metadata}

    def target(self, objects, *, one=False):
        data = self.partial(objects)
        name = data["metadata"]["name"]
        original = re.search(r"[a-z]\d+(?=-s|$)", name)
        exact = {"kind": data["kind"], "name": self.pick(name, name, original[0] if original else name)}
        if one:
            return exact
        by_namespace = {"kind": data["kind"], "namespace": data["metadata"].get("namespace", "default")}
        return self.pick(
            exact, by_namespace, {"labelSelector": "tier=a", "kind": data["kind"]}, {"name": ".*[13]"}
        )

    def file(self, tree, content):
        tree[name := f"{self.word('file')}.yaml"] = yaml.safe_dump(content)
        return name

    def either(self, tree, patch):
        return self.pick({"patch": yaml.safe_dump(patch)}, None) or {"path": self.file(tree, patch)}

    def plugin(self, tree, kind, metadata=None, **fields):
        config = {
            "apiVersion": "builtin",
            "kind": kind,
            "metadata": {"name": self.word("g"), **(metadata or {})},
        }
        return [self.pick(yaml.safe_dump(config | fields), None) or self.file(tree, config | fields)]


def place(maker, objects, tree):
    return {"namespace": maker.pick("red", "green")}


def affixes(maker, objects, tree):
    return maker.pick({"namePrefix": maker.word("p") + "-"}, {"nameSuffix": "-" + maker.word("s")})


def labels(maker, objects, tree):
    pairs = {"tier": maker.pick("a", "b")}
    return maker.pick({"commonLabels": pairs}, {"labels": [{"pairs": pairs}]}, {"commonAnnotations": pairs})


def generator(maker, objects, tree):
    tree["page.txt"] = maker.pick(b"a\r\nb\r\n", b"\xef\xbb\xbfa\n", "a\n".encode("utf-16"), b"a\rb")
    tree["vars.env"] = b"# note\r\nzone=env-zone\r\n"
    entry = {
        "name": maker.word("g"),
        "files": ["page.txt"],
        "options": {"disableNameSuffixHash": maker.pick(True, False)},
    }
    entry |= maker.pick({"envs": ["vars.env"]}, {"literals": ["zone='literal-zone'"]})
    return {maker.pick("configMapGenerator", "configMapGenerator", "secretGenerator"): [entry]}


def merging_generator(maker, objects, tree):
    maps = [data for data in objects if data["kind"] == "ConfigMap"] or objects
    entry = {
        **maker.partial(maps)["metadata"],
        "behavior": maker.pick("merge", "replace"),
        "literals": ["zone=late"],
    }
    return {"configMapGenerator": [entry | {"options": {"labels": {"tier": "a"}}}]}


def generator_plugin(maker, objects, tree):
    kind = maker.pick("ConfigMapGenerator", "SecretGenerator")
    return {
        "generators": maker.plugin(
            tree, kind, maker.pick({}, {"namespace": "blue"}), literals=["zone=plugin"]
        )
    }


def _merge(maker, objects):
    patch = maker.partial(objects)
    if maker.pick(True, False):
        return {**patch, "$patch": "delete"}
    change = maker.pick(
        {"labels": {"tier": "a"}}, {"annotations": {"config.kubernetes.io/local-config": "true"}}
    )
    return {**patch, "metadata": patch["metadata"] | change}


def merge_patch(maker, objects, tree):
    target = maker.pick({}, {"target": maker.target(objects)})
    return {"patches": [maker.either(tree, _merge(maker, objects)) | target]}


def old_merge_patch(maker, objects, tree):
    return {"patchesStrategicMerge": [*maker.either(tree, _merge(maker, objects)).values()]}


def renaming_patch(maker, objects, tree):
    patch = {"apiVersion": "v1", "kind": "Any", "metadata": {"name": maker.word("r")}}
    options = {"allowNameChange": maker.pick(True, True, False)}
    return {
        "patches": [
            maker.either(tree, patch) | {"target": maker.target(objects, one=True), "options": options}
        ]
    }


def _json(maker, objects):
    account = {"kind": "ServiceAccount", "name": "added"}
    steps = maker.pick(
        [{"op": "replace", "path": "/metadata/name", "value": maker.word("j")}],
        [{"op": "add", "path": "/metadata/namespace", "value": "green"}],
        [{"op": "remove", "path": "/metadata/namespace"}],
        [{"op": maker.pick("copy", "move"), "from": "/metadata/labels/tier", "path": "/metadata/name"}],
        [{"op": "add", "path": f"/subjects/{maker.pick('0', '-')}", "value": account}],
        [{"op": "remove", "path": "/subjects/0"}],
    )
    fitting = [data for data in objects if "subjects" in data or "subjects" not in steps[0]["path"]]
    return steps, maker.target(fitting or objects, one=True)


def json_patch(maker, objects, tree):
    steps, target = _json(maker, objects)
    return {"patches": [maker.either(tree, steps) | {"target": target}]}


def old_json_patch(maker, objects, tree):
    steps, target = _json(maker, objects)
    return {"patchesJson6902": [maker.either(tree, steps) | {"target": target}]}


def _replacement(maker, objects):
    data = maker.pick(*objects)
    paths = ["metadata.name", *(["data.zone"] * 3 * (data["kind"] == "ConfigMap" and "data" in data))]
    paths += ["subjects.0.name"] * ("subjects" in data)
    source = {**maker.target([data], one=True), "fieldPath": maker.pick(*paths)}
    target = maker.pick(
        {"select": maker.target(objects, one=True)},
        {
            "select": maker.target(objects, one=True),
            "options": {"delimiter": "-", "index": maker.pick(-1, 0, 9)},
        },
        {"select": maker.target(objects), "fieldPaths": ["metadata.namespace"], "options": {"create": True}},
        {
            "select": {"labelSelector": "tier"},
            "reject": [maker.target(objects)],
            "fieldPaths": ["metadata.labels.tier"],
        },
    )
    return {"source": source, "targets": [target]}


def replacement(maker, objects, tree):
    made = _replacement(maker, objects)
    return {"replacements": [maker.pick(made, None) or {"path": maker.file(tree, maker.pick(made, [made]))}]}


def transformer_plugin(maker, objects, tree):
    steps, target = _json(maker, objects)
    names = [{"path": "metadata/name", **maker.pick({}, {"kind": maker.pick(*objects)["kind"]})}]
    subjects = maker.pick("none", "defaultOnly", "allServiceAccounts")
    kind, fields = maker.pick(
        (
            "NamespaceTransformer",
            {
                "metadata": {"namespace": "green"},
                "unsetOnly": maker.pick(True, False),
                "setRoleBindingSubjects": subjects,
            },
        ),
        ("PrefixSuffixTransformer", {"prefix": maker.word("p") + "-", "fieldSpecs": names}),
        (
            "LabelTransformer",
            {"labels": {"tier": "a"}, "fieldSpecs": [{"path": "metadata/labels", "create": True}]},
        ),
        ("PatchTransformer", {"patch": json.dumps(steps), "target": target}),
        ("PatchJson6902Transformer", {"jsonOp": json.dumps(steps), "target": target}),
        ("PatchStrategicMergeTransformer", {"paths": [maker.file(tree, _merge(maker, objects))]}),
        ("ReplacementTransformer", {"replacements": [_replacement(maker, objects)]}),
        (
            "ValueAddTransformer",
            {"value": "added", "targets": [{"selector": target, "fieldPath": "metadata/name"}]},
        ),
    )
    return {"transformers": maker.plugin(tree, kind, **fields)}


STEPS = (
    *(place, affixes, labels, generator, merging_generator, generator_plugin, merge_patch, old_merge_patch),
    *(renaming_patch, json_patch, old_json_patch, replacement, transformer_plugin, transformer_plugin),
)
