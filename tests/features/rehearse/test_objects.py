"""What a rehearsal reads from the objects alone: who meets the change, and what pods would not find."""

import pytest

from stackgen.deep.content.contents import Item
from stackgen.features.rehearse.needs import Need
from stackgen.features.rehearse.neighbours import neighbours_of, users_of
from stackgen.features.rehearse.objects import Objects
from stackgen.features.rehearse.reads import unmet_reads

ADMISSION = "admissionregistration.k8s.io/v1"


def item(kind, name="a", namespace="web", api="v1", hook=None, **rest):
    metadata = {"name": name, "namespace": namespace, "annotations": {"helm.sh/hook": hook} if hook else {}}
    return Item({"apiVersion": api, "kind": kind, "metadata": metadata, **rest}, "chart", "release")


def pods(namespace="web", kind="Deployment", hook=None, container=None, **spec):
    template = {"spec": {"containers": [{"name": "a", **(container or {})}], **spec}}
    api = "batch/v1" if kind == "Job" else "apps/v1"
    return item(kind, "a", namespace, api, hook, spec={"template": template})


def service(namespace, **spec):
    return item("Service", namespace=namespace, spec=spec)


def policy(group, **spec):
    rules = {"matchConstraints": {"resourceRules": [{"apiGroups": [group]}]}}
    return item("ValidatingAdmissionPolicy", group or "core", None, ADMISSION, spec=rules | spec)


def binding(name, **spec):
    return item("ValidatingAdmissionPolicyBinding", name, None, ADMISSION, spec={"policyName": name} | spec)


def app(*items):
    return Objects({"app": items})


def test_neighbours_share_a_namespace_an_address_a_port_or_a_policy():
    changed = app(
        pods(container={"ports": [{"containerPort": 80, "hostPort": 8080}]}),
        service("web", clusterIP="10.96.0.9", ports=[{"nodePort": 30080}]),
    )
    near = {
        "lodger": [pods()],
        "limits": [item("LimitRange")],
        "address": [service("x", clusterIP="10.96.0.9")],
        "node-port": [service("x", ports=[{"nodePort": 30080}])],
        "host-port": [pods("x", container={"ports": [{"containerPort": 8080}]}, hostNetwork=True)],
        "policy": [policy("apps")],
        "binding": [binding("apps")],
    }
    far = {
        "elsewhere": [pods("x"), item("LimitRange", namespace="x"), service("x", clusterIP="None")],
        "settings": [item("ConfigMap")],
        "other-policy": [policy("batch"), binding("batch")],
    }
    assert neighbours_of(changed, Objects(near | far)) == set(near)


def test_a_service_alone_meets_a_namespaces_quota_but_not_its_pods():
    others = Objects({"quota": [item("ResourceQuota")], "lodger": [pods()]})
    assert neighbours_of(app(service("web")), others) == {"quota"}


def test_users_need_what_is_altered_or_removed():
    def priority(name, value):
        return item("PriorityClass", name, None, "scheduling.k8s.io/v1", value=value)

    others = Objects({name: [pods("x", priorityClassName=name)] for name in ("same", "altered", "gone")})
    old = app(priority("same", 1), priority("altered", 1), priority("gone", 1))
    assert users_of(old, app(priority("same", 1), priority("altered", 2)), others) == {"altered", "gone"}


def test_users_fall_under_a_policy_that_is_newly_bound():
    others = Objects({"policy": [policy("batch")], "job": [pods(kind="Job")], "web": [pods()]})
    assert users_of(app(), app(binding("batch")), others) == {"job"}
    assert users_of(app(binding("batch")), app(binding("batch")), others) == set()


def test_a_policys_parameters_belong_to_it():
    def parameter(name, value, **labels):
        found = item("ConfigMap", name, data={"most": value})
        found.data["metadata"]["labels"] = labels
        return found

    rules = policy("apps", paramKind={"apiVersion": "v1", "kind": "ConfigMap"})
    bound = binding("apps", paramRef={"selector": {"matchLabels": {"a": "b"}}})
    others = {"policy": [rules, bound], "other": [parameter("other", "1")]}
    chosen, raised = parameter("chosen", "1", a="b"), parameter("chosen", "2", a="b")
    assert neighbours_of(app(pods()), Objects(others | {"chosen": [chosen]})) == {"policy", "chosen"}
    assert users_of(app(chosen), app(raised), Objects(others | {"web": [pods()]})) == {"web"}


def reader(key, **reference):
    source = {"configMapKeyRef": {"name": "a", "key": key, **reference}}
    return pods(container={"env": [{"name": "A", "valueFrom": source}]})


def holder(*keys):
    return item("ConfigMap", data=dict.fromkeys(keys, ""))


@pytest.mark.parametrize(
    ("old", "new", "warnings"),
    [
        ([reader("a"), holder("a")], [reader("a"), holder("b")], [False]),
        ([reader("a"), holder("a")], [reader("b"), holder("b")], []),
        ([reader("a"), holder("a")], [reader("typo"), holder("a")], [True]),
        ([reader("a"), holder("a")], [reader("a", optional=True), holder("b")], []),
        ([reader("theirs"), holder("a")], [reader("theirs"), holder("b")], []),
        ([], [reader("filled"), holder()], []),
        ([reader("a"), holder("a")], [reader("a"), holder("b"), item("Maker", api="example.com/v1")], [True]),
    ],
)
def test_keys(old, new, warnings):
    assert [failure.warning for failure in unmet_reads(app(*old), app(*new), ())] == warnings


@pytest.mark.parametrize(
    ("event", "old", "present", "fails"),
    [
        ("pre-upgrade", [pods()], (), True),
        ("pre-install", [], (), True),
        ("pre-install", [pods()], (), False),
        ("post-upgrade", [pods()], (), False),
        ("pre-upgrade", [holder("a")], (), False),
        ("pre-upgrade", [pods()], [Need("ConfigMap", "web", "a")], False),
    ],
)
def test_a_hook_that_reads_what_comes_after_it(event, old, present, fails):
    hook = pods(kind="Job", hook=event, container={"envFrom": [{"configMapRef": {"name": "a"}}]})
    assert bool([*unmet_reads(app(*old), app(hook, holder("a")), present)]) == fails


def hooked(found, event, **annotations):
    given = {f"helm.sh/hook-{key.replace('_', '-')}": value for key, value in annotations.items()}
    found.data["metadata"]["annotations"] = {"helm.sh/hook": event, **given}
    return found


def job(key):
    return item("Job", api="batch/v1", spec=reader(key).data["spec"])


@pytest.mark.parametrize(
    ("new", "words"),
    [
        (
            [hooked(job("b"), "pre-upgrade"), holder("a", "b")],
            "key b of ConfigMap web/a; Helm applies it only after",
        ),
        ([hooked(job("a"), "pre-upgrade"), holder("a", "b")], None),
        ([hooked(job("b"), "pre-upgrade"), hooked(holder("b"), "pre-upgrade", weight="1")], "only after"),
        ([hooked(job("b"), "pre-upgrade"), hooked(holder("b"), "pre-upgrade", weight="-1")], None),
        ([hooked(job("b"), "test"), hooked(holder("b"), "test")], None),
        ([reader("b"), hooked(holder("a", "b"), "pre-install")], "does not run now"),
        ([reader("a"), hooked(holder("a"), "pre-upgrade", delete_policy="hook-succeeded")], "Helm deletes"),
    ],
)
def test_what_helm_has_applied_when_a_pod_starts(new, words):
    found = [failure.message for failure in unmet_reads(app(holder("a")), app(*new), ())]
    assert (len(found) == 1 and words in found[0]) if words else not found


@pytest.mark.parametrize(
    "user",
    [
        job("a"),
        hooked(job("a"), "pre-upgrade"),
        item("Deployment", api="apps/v1", spec=reader("a").data["spec"] | {"replicas": 0}),
    ],
)
def test_what_no_pod_misses_now_is_a_warning(user):
    [failure] = unmet_reads(app(user, holder("a")), app(user, holder("b")), ())
    assert failure.warning and "takes it away" in failure.message
