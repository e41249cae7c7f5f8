"""`stackgen rehearse`, which starts its own control plane. One rehearsal takes many addons, to save time."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.bed import cache, files, process, samples, tools, waiting
from tests.bed.fixtures import required
from tests.bed.fleet import STACKGEN
from tests.project import manifest

STACK = "stacks/base/stack.yaml"
CHART = {
    "Chart.yaml": {"apiVersion": "v2", "name": "web", "version": "1.0.0"},
    "values.yaml": {"service": {"name": "web"}, "replicas": 1},
    "templates/all.yaml": """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ .Values.replicas }}
  {{- with .Values.strategy }}
  strategy: {{ toJson . }}
  {{- end }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      priorityClassName: {{ .Values.priorityClassName | default "" | quote }}
      hostPID: {{ .Values.hostPID | default false }}
      nodeSelector: {{ toJson (.Values.nodeSelector | default dict) }}
      containers:
        - name: web
          image: {{ .Values.image | default "web:1" }}
          resources: {{ toJson (.Values.resources | default dict) }}
---
apiVersion: v1
kind: Service
metadata: {name: {{ .Values.service.name }}}
spec:
  clusterIP: {{ .Values.service.address | default "" | quote }}
  ports: [{port: 80}]
{{- range .Values.extra }}
---
{{ toJson . }}
{{- end }}
""",
}


def web(level=None, **values):
    labels = {"labels": {"pod-security.kubernetes.io/enforce": level}}
    return {"chart": {"path": "web"}, "values": values} | ({"namespaceMetadata": labels} if level else {})


@pytest.fixture
def project(project, flux_crds, tmp_path, monkeypatch):
    if not os.environ.get("FLUX_BIN"):
        pytest.skip("a rehearsal starts Flux itself, so it needs FLUX_BIN")
    with required():
        for program in ("etcd", "kube-apiserver", "helm", "kustomize"):
            tools.find(program)
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    monkeypatch.setenv("FLUX_CRDS", str(flux_crds))
    monkeypatch.setenv("STACKGEN_TOOLS", str(cache.root() / "tools"))
    files.write(project.root / "stacks/base/web", CHART)
    template = "{{- range .Values.objects }}\n---\n{{ toJson . }}\n{{- end }}\n"
    files.write(
        project.root / "stacks/base/any", {"Chart.yaml": CHART["Chart.yaml"], "templates/all.yaml": template}
    )
    project.cluster("kubernetes: '1.34'")
    return project


def write(project, addons):
    project.write(STACK, yaml.safe_dump({"addons": addons}, sort_keys=False))


def ship(project, addons):
    write(project, addons)
    project.run("render")
    project.commit()


def stackgen(project, *arguments, code=0):
    done = process.run(STACKGEN, "-C", project.root, *arguments, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def rehearse(project, *options, code=0):
    [result] = json.loads(stackgen(project, "rehearse", "-o", "json", *options, code=code).stdout)[
        "rehearsals"
    ]
    assert not leftovers()
    return result


def servers():
    """Return the command line of each process that works in this test's scratch folder, by its id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if os.readlink(folder / "cwd").startswith(os.environ["TMPDIR"]):
                found[int(folder.name)] = (folder / "cmdline").read_text()
        except OSError:
            continue
    return found


def leftovers():
    return [*servers().values(), *os.listdir(os.environ["TMPDIR"])]


def line_of(project, finding):
    return (project.root / finding["file"]).read_text().splitlines()[finding["line"] - 1].strip()


def effects(result):
    return {(effect["action"], effect["object"]) for effect in result["effects"]}


BASE = {
    "strategy": web(),
    "limits": web(resources={"requests": {"memory": "128Mi"}}),
    "security": web(hostPID=True),
    "priority": web(),
    "address": web(service={"name": "web", "address": "10.96.0.53"}),
    "bystander": web(),
}


def test_five_mistakes_that_only_a_control_plane_shows(project):
    ship(project, BASE)
    mistakes = {
        "strategy": web(replicas=2, strategy={"type": "Recreate"}),
        "limits": web(replicas=2, resources={"requests": {"memory": "128Mi"}, "limits": {"memory": "64Mi"}}),
        "security": web("baseline", hostPID=True, image="web:2"),
        "priority": web(replicas=2, priorityClassName="urgent"),
        "address": web(replicas=2, service={"name": "dns", "address": "10.96.0.53"}),
    }
    write(project, BASE | mistakes)
    result = rehearse(project, code=1)
    assert result["addons"] == sorted(mistakes)
    expected = {
        "strategy": ("Deployment strategy/web", "may not be specified when strategy", "type: Recreate"),
        "limits": ("Deployment limits/web", "must be less than or equal to memory limit", "memory: 64Mi"),
        "security": ("Deployment security/web", 'violates PodSecurity "baseline', "enforce: baseline"),
        "priority": ("Deployment priority/web", "no PriorityClass with name urgent", "ClassName: urgent"),
        "address": ("Service address/dns", "already allocated", "name: dns"),
    }
    assert sorted(finding["addon"] for finding in result["findings"]) == sorted(expected)
    for finding in result["findings"]:
        subject, words, line = expected[finding["addon"]]
        assert finding["object"] == subject and words in finding["message"], finding
        assert finding["severity"] == "error" and line_of(project, finding).endswith(line), finding


def test_their_good_twins(project):
    project.cluster("""
        rehearsal:
          objects:
            - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}, value: 9}
    """)
    ship(project, BASE)
    twins = {
        "strategy": web(strategy={"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}}),
        "limits": web(resources={"requests": {"memory": "128Mi"}, "limits": {"memory": "256Mi"}}),
        "security": web("baseline", image="web:2"),
        "priority": web(priorityClassName="urgent"),
        "address": web(service={"name": "dns", "address": "10.96.0.54"}),
    }
    write(project, BASE | twins)
    result = rehearse(project)
    assert not result["findings"] and not result["unrehearsed"]
    restarted = {("restarted", f"Deployment {name}/web") for name in ("limits", "security", "priority")}
    assert effects(result) == {("deleted", "Service address/web"), *restarted}


def test_only_what_the_base_does_not_do_is_an_error(project):
    huge = {"requests": {"cpu": "1000"}}
    bad = {"requests": {"cpu": "2"}, "limits": {"cpu": "1"}}
    base = {
        "broken": web(resources=bad),
        "after": web() | {"dependsOn": ["broken"]},
        "cured": web(resources=huge),
        "elsewhere": web(priorityClassName="theirs", nodeSelector={"pool": "infra"}),
    }
    ship(project, base)
    change = {
        "after": web(image="web:2") | {"dependsOn": ["broken"]},
        "cured": web(),
        "elsewhere": web(priorityClassName="theirs", nodeSelector={"pool": "infra"}, image="web:2"),
    }
    write(project, base | change)
    result = rehearse(project)
    assert [(x["addon"], x["severity"], x["inBase"]) for x in result["findings"]] == [
        ("broken", "warning", True)
    ]
    assert effects(result) == {("restarted", f"Deployment {name}/web") for name in change}
    assert re.search("PriorityClass theirs.*pool=infra", " ".join(result["faked"]))


def test_what_goes_what_is_made_again_and_what_fails_later(project):
    job = {"template": {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a:1"}]}}}
    project.write("stacks/base/job.yaml", manifest("Job", api="batch/v1", rest=f"spec: {json.dumps(job)}"))
    user = samples.workload("Deployment", "user")
    user["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "one"}}]
    files.write(project.root / "stacks/base", {"user.yaml": user, "one.yaml": manifest()})
    base = {
        "gone": web(),
        "job": {
            "namespace": "job",
            "manifests": ["job.yaml"],
            "flux": {"kustomization": {"spec": {"force": True}}},
        },
        "latent": web(hostPID=True),
        "unplaced": web(nodeSelector={"pool": "a"}),
        "user": {"namespace": "user", "manifests": ["user.yaml", "one.yaml"]},
    }
    project.cluster(
        "rehearsal: {nodes: [{labels: {pool: a}}, "
        "{labels: {pool: b}, taints: [{key: b, effect: NoSchedule}]}]}"
    )
    ship(project, base)
    project.edit("stacks/base/job.yaml", "a:1", "a:2")
    del base["gone"]
    change = {
        "latent": web("baseline", hostPID=True),
        "unplaced": web(nodeSelector={"pool": "b"}),
        "next": web() | {"dependsOn": ["unplaced"]},
        "user": {"namespace": "user", "manifests": ["user.yaml"]},
    }
    write(project, base | change)
    result = rehearse(project, code=1)
    found = {x["addon"]: x["kind"] for x in result["findings"] if x["severity"] == "error"}
    assert found == {"latent": "pods-refused", "unplaced": "pods-unplaced", "user": "missing"}
    assert [each["addon"] for each in result["unrehearsed"]] == ["next"]
    gone = {("deleted", x) for x in ("Deployment gone/web", "Service gone/web", "ConfigMap user/one")}
    assert effects(result) == {*gone, ("recreated", "Job job/one"), ("restarted", "Deployment unplaced/web")}


def test_what_simulation_cannot_do_is_faked_and_nothing_is_called(project):
    """Every address in the chart is a socket of the test's, which a proxy setting alone would not spare."""
    with socket.create_server((process.LOOPBACK, 0)) as trap:
        port = trap.getsockname()[1]
        url = f"https://{process.LOOPBACK}:{port}"
        for name, text in hard_to_simulate(url, port).items():
            project.write(f"stacks/base/{name}", text)
        health = [{"apiVersion": "example.com/v1", "kind": "Widget", "current": "status.done"}]
        values = [{"kind": "Secret", "name": "theirs"}]
        write(
            project,
            {
                "operator": web() | {"valuesFrom": values},
                "things": {
                    "namespace": "things",
                    "dependsOn": ["operator"],
                    "manifests": ["things.yaml", "sealed.yaml"],
                    "flux": {"kustomization": {"spec": {"healthCheckExprs": health}}},
                },
            },
        )
        result = rehearse(project, "--install")
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()
    assert not result["findings"]
    assert "applies to another cluster" in result["unrehearsed"][0]["reason"]
    for words in (
        "admission webhooks of operator",
        "Widget converts",
        "APIService v1.metrics.example.com",
        "The CRD of Gadget.example.org",
        "The health of Widget",
        "The status of every Widget",
        "The status of every GitRepository",
        "Secret things/sealed, which is encrypted",
        "Secret operator/theirs",
        "The volume of PersistentVolumeClaim things/data-db-0",
    ):
        assert any(words in line for line in result["faked"]), (words, result["faked"])


def hard_to_simulate(url, port):
    status = "{type: object, x-kubernetes-preserve-unknown-fields: true, default: {observedGeneration: -1}}"
    schema = f"{{openAPIV3Schema: {{type: object, properties: {{status: {status}}}}}}}"
    version = f"served: true, subresources: {{status: {{}}}}, schema: {schema}"
    claims = [
        {
            "metadata": {"name": "data"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
        }
    ]
    secret = "ENC[AES256_GCM,data:AAAA,iv:AAAA,tag:AAAA,type:str]"
    return {
        "web/templates/operator.yaml": f"""
            apiVersion: admissionregistration.k8s.io/v1
            kind: ValidatingWebhookConfiguration
            metadata: {{name: all}}
            webhooks:
              - name: all.example.com
                admissionReviewVersions: [v1]
                sideEffects: None
                clientConfig: {{url: "{url}"}}
                rules: [{{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}}]
            ---
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata: {{name: widgets.example.com}}
            spec:
              group: example.com
              names: {{kind: Widget, plural: widgets}}
              scope: Namespaced
              conversion:
                strategy: Webhook
                webhook: {{conversionReviewVersions: [v1], clientConfig: {{url: "{url}"}}}}
              versions: [{{name: v1, storage: false, {version}}}, {{name: v2, storage: true, {version}}}]
            ---
            apiVersion: v1
            kind: Service
            metadata: {{name: outside}}
            spec: {{type: ExternalName, externalName: localhost}}
            ---
            apiVersion: apiregistration.k8s.io/v1
            kind: APIService
            metadata: {{name: v1.metrics.example.com}}
            spec:
              group: metrics.example.com
              version: v1
              groupPriorityMinimum: 1
              versionPriority: 1
              insecureSkipTLSVerify: true
              service: {{namespace: operator, name: outside, port: {port}}}
            ---
            apiVersion: source.toolkit.fluxcd.io/v1
            kind: GitRepository
            metadata: {{name: theirs}}
            spec: {{interval: 1s, url: "{url}/theirs.git"}}
        """,
        "things.yaml": f"""
            {{apiVersion: example.com/v1, kind: Widget, metadata: {{name: one}}}}
            ---
            {{apiVersion: example.org/v1, kind: Gadget, metadata: {{name: one}}, spec: {{any: thing}}}}
            ---
            {json.dumps(samples.workload("StatefulSet", "db", volumeClaimTemplates=claims))}
            ---
            apiVersion: kustomize.toolkit.fluxcd.io/v1
            kind: Kustomization
            metadata: {{name: remote}}
            spec:
              interval: 1s
              prune: true
              sourceRef: {{kind: GitRepository, name: theirs, namespace: operator}}
              kubeConfig: {{secretRef: {{name: sealed}}}}
        """,
        "sealed.yaml": f"""
            apiVersion: v1
            kind: Secret
            metadata: {{name: sealed}}
            type: kubernetes.io/dockerconfigjson
            data: {{.dockerconfigjson: "{secret}"}}
            sops: {{mac: "{secret}", hc_vault: [{{vault_address: "{url}"}}]}}
        """,
    }


def test_a_promotion_to_spokes_from_real_sources(project, helm_repository, upstream):
    files.write(upstream.folder, {"deploy/one.yaml": samples.config_map("one")})
    upstream.commit()
    upstream.git("tag", "v1")
    upstream.push()
    helm_repository.publish(CHART)
    chart = {"url": helm_repository.url, "name": "web", "version": "1.0.0"}
    source = {"source": {"url": upstream.url, "tag": "v1", "path": "deploy"}, "namespace": "plain"}
    project.write("inventory/all.yaml", "kind: Cluster\nname: mgmt")
    for name in ("dev", "edge"):
        project.cluster("hub: mgmt\nstacks: {base: {channel: stable}}", name=name)
    for version, values in (("1.0.0", {}), ("1.1.0", {"priorityClassName": "urgent"})):
        write(project, {"plain": source, "web": {"chart": chart, "values": values, "dependsOn": ["plain"]}})
        project.run("release", "base", version)
        project.run("promote", "base", version, "--channel", "stable")
        if not values:
            project.run("render")
            project.commit()
    text = stackgen(project, "rehearse", "-o", "markdown", code=1).stdout
    assert (
        "`dev`, which stands for `edge` too: failed" in text and "rolling out `base/stable to 1.1.0`" in text
    )
    assert re.search(
        r"`web` at `releases/base/1.1.0/stack.yaml:\d+:\d+`: `Deployment web/web can't create", text
    )


def widget_crd(fields):
    spec = {"type": "object", "properties": fields}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "names": {"kind": "Widget", "plural": "widgets"},
            "scope": "Namespaced",
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


def test_an_addon_that_is_only_needed_still_gives_its_schemas_and_holds_its_objects(project):
    crd = widget_crd({"size": {"type": "integer", "maximum": 3}})
    project.write("stacks/base/one.yaml", manifest("Widget", api="example.com/v1", rest="spec:\n  size: 1"))
    base = {
        "operator": web(extra=[crd], service={"name": "web", "address": "10.96.0.53"}),
        "user": {"namespace": "user", "dependsOn": ["operator"], "manifests": ["one.yaml"]},
        "rival": web() | {"dependsOn": ["operator"]},
    }
    ship(project, base)
    project.edit("stacks/base/one.yaml", "size: 1", "size: 4")
    rival = web(service={"name": "other", "address": "10.96.0.53"}) | {"dependsOn": ["operator"]}
    write(project, base | {"rival": rival})
    result = rehearse(project, code=1)
    found = {finding["object"]: finding for finding in result["findings"]}
    assert sorted(found) == ["Service rival/other", "Widget user/one"]
    assert "already allocated" in found["Service rival/other"]["message"]
    assert line_of(project, found["Widget user/one"]) == "size: 4"
    assert "Unchanged, so applied as plain manifests: operator" in result["faked"]


def test_an_addon_that_is_only_needed_is_taken_as_flux_would_take_it(project):
    """Flux drops a misplaced field, and a bare Namespace takes no labels from one that is declared."""
    loose = samples.workload("Deployment", "loose", hostPID=True)
    widget = manifest("Widget", api="example.com/v1", rest="spec: {description: text}")
    crd = widget_crd({"description": {"type": "string", "description": "A field of that name."}})
    files.write(project.root / "stacks/base", {"loose.yaml": [loose, crd], "widget.yaml": widget})
    project.cluster("""
        rehearsal:
          objects:
            - apiVersion: v1
              kind: Namespace
              metadata: {name: theirs, labels: {pod-security.kubernetes.io/enforce: baseline}}
    """)
    theirs = {"namespace": "theirs", "existingNamespace": True}
    making = {"flux": {"helmRelease": {"spec": {"install": {"createNamespace": True}}}}}
    base = {
        "loose": {"namespace": "loose", "manifests": ["loose.yaml"]},
        "maker": holding(thing("ConfigMap", "one")) | theirs | making,
        "widget": {"namespace": "widget", "dependsOn": ["loose"], "manifests": ["widget.yaml"]},
    }
    user = theirs | {"dependsOn": ["maker"], "valuesFrom": [{"kind": "Secret", "name": "values"}]}
    ship(project, base | {"user": web() | user})
    project.edit("stacks/base/widget.yaml", "text", "words")
    write(project, base | {"user": web(hostPID=True) | user})
    result = rehearse(project, code=1)
    [finding] = result["findings"]
    assert finding["addon"] == "user" and "violates PodSecurity" in finding["message"]
    assert "Unchanged, so applied as plain manifests: loose, maker" in result["faked"]


def test_hooks_run_and_what_ends_is_not_waited_for(project):
    def once(kind, name, hook=None, pod=None, **spec):
        pod = {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a:1"}], **(pod or {})}
        metadata = {"name": name, "annotations": {"helm.sh/hook": hook} if hook else {}}
        if kind == "Pod":
            return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": pod}
        spec |= {"template": {"spec": pod}}
        return {"apiVersion": "batch/v1", "kind": kind, "metadata": metadata, "spec": spec}

    def addons(image, pod):
        both, bad = "pre-install,pre-upgrade", {"priorityClassName": "urgent"}
        return {
            "pod": web(image=image, extra=[once("Pod", "once")]),
            "brief": web(image=image, extra=[once("Job", "once", both, ttlSecondsAfterFinished=0)]),
            "hooked": web(image=image, extra=[once("Job", "migrate", both)]),
            "refused": web(image=image, extra=[once("Job", "migrate", both, bad if pod else None)]),
        }

    ship(project, addons("web:1", False))
    write(project, addons("web:2", True))
    result = rehearse(project, code=1)
    assert [(x["object"], x["kind"]) for x in result["findings"]] == [("Job refused/migrate", "pods-refused")]
    assert effects(result) == {("restarted", f"Deployment {x}/web") for x in ("pod", "brief", "hooked")}


def test_what_needs_a_changed_addon_is_tried_against_it(project):
    def operator(fields, *others):
        return web(extra=[widget_crd(fields), *others])

    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}}
    project.write("stacks/base/one.yaml", manifest("Widget", api="example.com/v1", rest="spec: {size: 3}"))
    users = {
        "manifests": {"namespace": "user", "dependsOn": ["operator"], "manifests": ["one.yaml"]},
        "chart": web(priorityClassName="urgent") | {"dependsOn": ["operator"]},
    }
    ship(project, users | {"operator": operator({"size": {"type": "integer"}}, urgent | {"value": 1})})
    write(project, users | {"operator": operator({"count": {"type": "integer"}})})
    found = {finding["addon"]: finding["message"] for finding in rehearse(project, code=1)["findings"]}
    assert sorted(found) == ["chart", "manifests"]
    assert "no PriorityClass" in found["chart"] and "size: field not declared" in found["manifests"]


def thing(kind, name, api="v1", **rest):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, **rest}


def holding(*objects, **more):
    """Return an addon whose chart has these objects, and no others."""
    return {"chart": {"path": "any"}, "values": {"objects": [*objects]}, **more}


def with_pods(kind, pod=None, **spec):
    data = samples.workload(kind, "app", **spec)
    data["spec"]["template"]["spec"] |= pod or {}
    return data


def errors(result):
    return {x["addon"]: x for x in result["findings"] if x["severity"] == "error"}


def test_addons_that_meet_the_change_without_depending_on_it(project):
    def quota(cpu):
        return holding(
            thing("ResourceQuota", "all", spec={"hard": {"requests.cpu": cpu}}), namespace="shared"
        )

    def port(number):
        ports = [{"port": 80, "nodePort": number}]
        return holding(thing("Service", "port", spec={"type": "NodePort", "ports": ports}))

    def policy(expression):
        api = "admissionregistration.k8s.io/v1"
        rule = {"apiGroups": ["batch"], "apiVersions": ["*"], "operations": ["*"], "resources": ["cronjobs"]}
        spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]}
        bound = {"policyName": "one", "validationActions": ["Deny"]}
        return holding(
            thing("ValidatingAdmissionPolicy", "one", api, spec=spec),
            thing("ValidatingAdmissionPolicyBinding", "one", api, spec=bound),
        )

    def crd(version):
        data = widget_crd({})
        [stored] = data["spec"]["versions"]
        data["spec"]["versions"] += [stored | {"name": "v2", "storage": False}]
        stored["served"] = version == "v1"
        return holding(data)

    base = {
        "quota": quota("2"),
        "rationed": web(resources={"requests": {"cpu": "1"}}) | {"namespace": "shared"},
        "holder": port(30080),
        "taker": port(30081),
        "policy": policy("true"),
        "policed": holding(cron()),
        "crd": crd("v1"),
        "widget": holding(thing("Widget", "one", "example.com/v1")),
        "bystander": web(),
    }
    ship(project, base)
    write(
        project,
        base | {"quota": quota("500m"), "taker": port(30080), "policy": policy("false"), "crd": crd("v2")},
    )
    result = rehearse(project, code=1)
    assert result["addons"] == sorted(base.keys() - {"bystander"}) and not result["effects"]
    words = {
        "rationed": "exceeded quota",
        "taker": "already allocated",
        "policed": "denied",
        "widget": "no kind",
    }
    assert errors(result).keys() == words.keys()
    assert all(words[addon] in finding["message"] for addon, finding in errors(result).items())
    assert "look at the change to crd, policy" in errors(result)["rationed"]["hint"]


def test_a_policy_whose_parameter_is_a_custom_resource_with_a_default(project):
    api = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": ["apps"], "apiVersions": ["*"], "operations": ["*"], "resources": ["deployments"]}
    rules = {
        "paramKind": {"apiVersion": "example.com/v1", "kind": "Widget"},
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "object.spec.replicas <= params.spec.most", "message": "too many"}],
    }
    reference = {"selector": {}, "namespace": "limits", "parameterNotFoundAction": "Deny"}
    bound = {"policyName": "one", "validationActions": ["Deny"], "paramRef": reference}
    crd = widget_crd({"most": {"type": "integer", "default": 3}})
    base = {
        "policy": holding(
            crd,
            thing("ValidatingAdmissionPolicy", "one", api, spec=rules),
            thing("ValidatingAdmissionPolicyBinding", "one", api, spec=bound),
        ),
        "limits": holding(thing("Widget", "one", "example.com/v1", spec={})),
    }
    ship(project, base)
    write(project, base | {"few": web(replicas=2), "many": web(replicas=4)})
    [finding] = rehearse(project, code=1)["findings"]
    assert finding["addon"] == "many" and "too many" in finding["message"]


def cron(**pod):
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a:1"}], **pod}}
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": {"template": template}}}
    return thing("CronJob", "app", "batch/v1", spec=spec)


def test_pods_that_come_later(project):
    def addons(pod, fewest):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "app"}
        scaler = {"scaleTargetRef": target, "minReplicas": fewest, "maxReplicas": 9}
        held = {"type": "RollingUpdate", "rollingUpdate": {"partition": 1}}
        return {
            "cron": holding(cron(**pod)),
            "good-cron": holding(cron(hostname=f"a{fewest}")),
            "on-delete": holding(with_pods("StatefulSet", pod, updateStrategy={"type": "OnDelete"})),
            "partition": holding(with_pods("StatefulSet", pod, updateStrategy=held)),
            "daemon": holding(with_pods("DaemonSet", pod)),
            "scaled": holding(
                with_pods("Deployment"),
                thing("HorizontalPodAutoscaler", "app", "autoscaling/v2", spec=scaler),
                thing("ResourceQuota", "all", spec={"hard": {"pods": "3"}}),
            ),
        }

    ship(project, addons({}, 2))
    write(project, addons({"nodeSelector": {"pool": "typo"}}, 5))
    result = rehearse(project, code=1)
    assert {(x["object"], x["kind"], x["severity"]) for x in result["findings"]} == {
        ("CronJob cron/app", "pods-unplaced", "error"),
        ("StatefulSet on-delete/app", "pods-unplaced", "error"),
        ("StatefulSet partition/app", "pods-unplaced", "error"),
        ("DaemonSet daemon/app", "pods-unplaced", "warning"),
        ("Deployment scaled/app", "pods-refused", "error"),
    }
    assert effects(result) == {("restarted", "DaemonSet daemon/app")}


def test_a_failure_in_the_base_hides_no_other(project):
    def addon(address):
        return {
            "web": web(resources={"requests": {"cpu": "1000"}}, service={"name": "web", "address": address})
        }

    ship(project, addon("10.96.0.53"))
    write(project, addon("10.96.0.54"))
    found = {(x["object"], x["severity"]) for x in rehearse(project, code=1)["findings"]}
    assert found == {("Deployment web/web", "warning"), ("Service web/web", "error")}


def test_what_only_real_time_storage_or_operators_could_do_raises_no_alarm(project):
    def addons(size, *more):
        def claim(name, **spec):
            spec |= {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
            return thing("PersistentVolumeClaim", name, spec=spec)

        return {
            "slow": holding(with_pods("Deployment", {"hostname": size.lower()}, minReadySeconds=300)),
            "growing": holding(claim("named", storageClassName="theirs"), claim("plain")),
            "finalized": holding(thing("ConfigMap", "stays"), *more),
        }

    held = thing("ConfigMap", "held") | {"metadata": {"name": "held", "finalizers": ["example.com/clean"]}}
    ship(project, addons("1Gi", held))
    write(project, addons("2Gi"))
    result = rehearse(project, "--timeout=100s")
    assert not result["findings"] and not result["unrehearsed"]
    assert ("restarted", "Deployment slow/app") in effects(result)
    assert re.search("StorageClass theirs.*finalizers of ConfigMap finalized/held", " ".join(result["faked"]))


def test_a_tenants_account_instances_and_several_charts_under_the_fleets_waves(project):
    project.write(
        "stackgen.yaml",
        """
        apiVersion: stackgen/v1
        repository: {url: 'https://git.example.com/fleet.git', oci: {url: 'oci://registry.example.com/fleet'}}
        flux: {version: '2.9'}
        rollout: {scope: fleet, waves: [{name: all}]}
        """,
    )
    account = {"kind": "ServiceAccount", "name": "shop", "namespace": "shop"}
    rules = [{"apiGroups": ["", "apps"], "resources": ["*"], "verbs": ["*"]}]
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "shop"}}
    rights = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "shop"}},
        rbac | {"kind": "Role", "rules": rules},
        rbac | {"kind": "RoleBinding", "subjects": [account], "roleRef": {"kind": "Role", "name": "shop"}},
    ]
    files.write(project.root / "stacks/base", {"rights.yaml": rights})

    def addons(extra, image):
        charts = {name: web(image=image) | {"namespace": name} for name in ("front", "back")}
        return {
            "rights": {"namespace": "shop", "manifests": ["rights.yaml"]},
            "shop": web(extra=extra) | {"serviceAccount": "shop"},
            "pair": {"charts": charts},
            "site": web(image=image) | {"each": {"eu": {}}, "namespace": "site-${{ each.key }}"},
        }

    ship(project, addons([], "web:1"))
    write(project, addons([samples.namespace("more")], "web:2"))
    result = rehearse(project, code=1)
    [finding] = result["findings"]
    assert finding["addon"] == "shop" and '"system:serviceaccount:shop:shop" cannot' in finding["message"]
    assert effects(result) == {("restarted", f"Deployment {x}/web") for x in ("front", "back", "site-eu")}


def test_a_stacks_upgrade_from_its_last_release(project):
    project.write("stacks/base/web.test.yaml", "cluster: {}")
    write(project, {"web": web()})
    project.run("release", "base", "1.0.0")
    assert "Nothing has changed since 1.0.0" in stackgen(project, "test", "--rehearse").stdout
    write(project, {"web": web(strategy={"type": "Recreate"})})
    suites = ElementTree.fromstring(stackgen(project, "test", "--rehearse", "-o", "junit", code=1).stdout)
    assert "Deployment web/web is refused: on upgrade" in suites[0][0][0].get("message")


def test_keep(project, kubectl):
    write(project, {"web": web(strategy={"type": "Recreate"})})  # which is fine on an installation
    said = stackgen(project, "rehearse", "--install", "--keep").stderr
    try:
        kubeconfig = re.search("KUBECONFIG=(.*)", said)[1]
        assert "Running" in process.run(kubectl, f"--kubeconfig={kubeconfig}", "get", "pods", "-A").stdout
        running = servers()
        assert len(running) == 7
        sockets = {
            os.readlink(fd) for pid in running for fd in Path(f"/proc/{pid}/fd").iterdir() if fd.exists()
        }
        rows = [
            x.split()
            for table in ("tcp", "tcp6", "udp", "udp6")
            for x in Path("/proc/net", table).read_text().splitlines()
        ]
        assert {row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in sockets} == {"0100007F"}
    finally:
        os.kill(int(re.search(r"kill (\d+)", said)[1]), signal.SIGTERM)
    waiting.until(lambda: not leftovers(), "the servers and their files to go")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_an_interruption(project, ending):
    write(project, {"web": web()})
    with subprocess.Popen([STACKGEN, "-C", project.root, "rehearse", "--install"]) as running:
        waiting.until(lambda: len(servers()) >= 4, "the servers to start")
        running.send_signal(ending)
    assert running.returncode == (130 if ending == signal.SIGINT else -ending)
    waiting.until(lambda: not leftovers(), "the servers and their files to go", timeout=20)


def test_a_timeout(project):
    write(project, {"web": web()})
    assert "raise --timeout" in stackgen(project, "rehearse", "--install", "--timeout=1s", code=4).stderr
    assert not leftovers()
