"""`stackgen.api`, as a program uses it."""

import dataclasses
import pickle
import re
import subprocess
import sys

import pytest
import yaml

from stackgen import api
from tests.project import CHART, REPO


def test_load(project):
    project.app("values: {host: '${{ cluster.name }}', list: [1]}")
    project.cluster("labels: {env: prod}\nkubernetes: '1.33'", "prod")
    fleet = api.load(project.root / "stacks", selector="env=prod")
    addon = api.Addon("app", "base", "app", "1.0.0", {"host": "prod", "list": [1]})
    assert dataclasses.asdict(fleet.clusters.pop("prod")) == {
        "name": "prod",
        "labels": {"env": "prod"},
        "kubernetes": "1.33",
        "hub": None,
        "stacks": {"base": None},
        "addons": {"app": dataclasses.asdict(addon)},
    }
    assert fleet == api.Fleet(project.root, {}, [])


def test_loaded_values_are_plain_data_of_their_own(project):
    project.app("values: {shared: {a: [1]}}")
    project.cluster(name="prod")
    dev, prod = (cluster.addons["app"].values for cluster in api.load(project.root).clusters.values())
    dev["shared"]["a"].append(2)
    assert yaml.safe_dump(prod) == "shared:\n  a:\n  - 1\n"


def test_plan_then_render(project, capfd):
    project.commit()
    assert api.render(project.root, check=True).stale and not project.tree()
    assert api.render(project.root, commit=True).commit == project.git("rev-parse", "HEAD")
    project.app("values: {a: 1}")
    plan = api.plan(project.root)
    assert (plan.changed, plan.refused, plan.digest) == (["dev"], False, project.json("plan")["digest"])
    assert plan.changes[0].fields == [api.FieldChange("HelmRelease app/app", "spec.values.a", "add", None, 1)]
    result = api.render(project.root, expect=plan.digest)
    assert result.clusters[0].status == "changed" and "addons/app/release.yaml" in result.clusters[0].written
    assert not api.render(project.root, check=True).stale
    assert capfd.readouterr() == ("", "")


def test_a_refusal(project):
    project.commit()
    api.render(project.root, commit=True)
    project.stack(f"addons: {{other: {{{CHART}}}}}")
    plan = api.plan(project.root)
    assert plan.refused and [(x.addon, x.needs_consent) for x in plan.destructive] == [("app", True)]
    with pytest.raises(api.RefusedError, match="dev/app"):
        api.render(project.root, allow_removal="*/other")  # one pattern, not seven
    removed = api.render(project.root, allow_removal=["dev/app"]).clusters[0].removals
    assert [(x.addon, x.effect) for x in removed] == [("app", "Flux uninstalls it")]


@pytest.mark.parametrize("call", [api.load, api.render, api.plan])
def test_bad_input_has_its_place(call, project):
    project.app("valeus: {}")
    project.commit()
    with pytest.raises(api.InputError) as raised:
        call(project.root)
    assert pickle.loads(pickle.dumps(raised.value)).problems[0].mark == api.Mark(
        "stacks/base/stack.yaml", 5, 5
    )
    with pytest.raises(api.InputError, match="is not a folder"):
        call(project.root / "typo")


def test_verify(project, apiserver):
    context = yaml.safe_load(apiserver.kubeconfig.read_text())["current-context"]
    project.cluster(f"context: {context}")
    project.cluster(name="unknown")
    api.render(project.root)
    report = api.verify(project.root, kubeconfig=apiserver.kubeconfig)
    assert {x.name: x.state for x in report.clusters} == {"dev": "missing", "unknown": "unreachable"}
    assert not report.good


PROGRAM = """
import gc, logging, os, signal, sys, warnings

def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGPIPE)]
    collector = gc.get_threshold(), gc.isenabled(), gc.get_freeze_count() > 0
    ours = [each for each in warnings.filters if each[0] == "ignore" and "Insecure" in repr(each)]
    limit = sys.getrecursionlimit()
    return dict(os.environ), os.getcwd(), handlers, collector, limit, ours, logging.root.handlers[:]

gc.freeze()
before = state()
from stackgen import api
root, kubeconfig = sys.argv[1:]
assert len(api.load(root).clusters) == 70
assert api.render(root, commit=True).commit
assert not api.plan(root).changed
assert not api.verify(root, kubeconfig=kubeconfig, clusters=["dev"]).good
assert state() == before, (before, state())
"""


def test_nothing_changes_process_wide(project, apiserver, tmp_path):
    config = yaml.safe_load(apiserver.kubeconfig.read_text())
    cluster = config["clusters"][0]
    cluster["cluster"] = {"server": cluster["cluster"]["server"], "insecure-skip-tls-verify": True}
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    project.cluster(f"context: {config['current-context']}")
    project.write("inventory/more.csv", "\n".join(["name", *(f"c{number}" for number in range(69))]))
    project.commit()
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, project.root, tmp_path / "kubeconfig"], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


@pytest.mark.parametrize("name", api.__all__)
def test_the_manual_has_every_name_and_field(name):
    page, thing = (REPO / "docs/api.md").read_text(), getattr(api, name)
    assert f"`{name}`" in page
    if dataclasses.is_dataclass(thing) and thing.__module__ == api.__name__:
        row = re.search(rf"^\| `{name}` \|.*", page, re.M)[0]
        assert [field.name for field in dataclasses.fields(thing) if f"`{field.name}`" not in row] == []


@pytest.mark.parametrize("function", [api.load, api.render, api.plan, api.verify])
def test_an_empty_list_of_clusters_is_not_the_whole_fleet(project, function):
    with pytest.raises(api.InputError, match="no cluster is selected"):
        function(project.root, clusters=[])
    assert not (project.root / "rendered").exists()
