"""Stacks that extend others, in rollouts and with pins."""

from tests.bed.git import Checkout
from tests.project import CHART, Project, manifest


def release(fleet, stack, version, text):
    fleet.stack(f"extends: [base]\n{text}", stack)
    fleet.run("release", stack, version)
    fleet.run("promote", stack, version, "--channel", "stable")


def follow(fleet, *stacks):
    chosen = ", ".join(f"{name}: {{channel: stable}}" for name in stacks)
    fleet.write("inventory/all.yaml", f"kind: Group\nname: all\nstacks: {{{chosen}}}")
    fleet.run("render")


def test_a_change_to_a_base_crosses_in_the_waves_of_the_stack_above(fleet):
    release(fleet, "top", "1.0.0", f"addons: {{more: {{{CHART}}}}}")
    follow(fleet, "top")
    fleet.edit("stacks/base/stack.yaml", "release: '1.0.0'", "release: 'new'")
    assert "nothing changed" in fleet.run("render").stderr
    release(fleet, "top", "1.1.0", f"addons: {{more: {{{CHART}}}}}")
    fleet.step()
    assert fleet.on("new") == ["canary"]
    fleet.report(broken=["canary/app"])
    fleet.step(fresh=False, code=1)
    assert "prod-1" not in fleet.on("new")


def test_a_shared_bases_addon_counts_for_the_stack_that_changed_it(fleet):
    for name in ("left", "right"):
        release(fleet, name, "1.0.0", f"addons: {{{name}: {{{CHART}}}}}")
    follow(fleet, "left", "right")
    release(fleet, "right", "1.1.0", f"addons: {{right: {{{CHART}}}, app: {{values: {{release: new}}}}}}")
    fleet.step()
    assert fleet.on("new") == ["canary"]
    fleet.report(broken=["canary/app"])
    fleet.step(fresh=False, code=1)
    assert "prod-1" not in fleet.on("new")


def test_a_release_freezes_its_bases_pins(project, git_server, tmp_path, monkeypatch):
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))
    url = git_server.create("upstream")
    upstream = Project(Checkout.init(tmp_path / "upstream", url).folder)

    def push(name):
        upstream.write("one.yaml", manifest(name=name))
        upstream.commit()
        upstream.git("push", "origin", "HEAD:main")
        return upstream.git("rev-parse", "HEAD")

    first = push("one")
    project.app(content=f"source: {{url: '{url}', branch: main}}")
    project.stack("extends: [base]", "top")
    project.run("lock")
    project.run("release", "top", "1.0.0")
    push("two")
    project.run("update")
    project.edit("inventory/all.yaml", "[base]", "{top: {version: 1.0.0}}")
    project.run("render")
    assert first.encode() in project.tree()["dev/addons/app/release.yaml"]
    project.cluster("stacks: [base]")
    assert f"they differ in the pin of {url}" in project.refused()


def test_update_brings_in_the_release_that_a_stack_extends(project, git_server, tmp_path, monkeypatch):
    monkeypatch.setenv("STACKGEN_CACHE", str(tmp_path / "cache"))
    url = git_server.create("provider")
    provider = Project.start(Checkout.init(tmp_path / "provider", url).folder)
    provider.stack("extends: [base]", "platform")
    for version in ("1.0.0", "2.0.0"):
        provider.app(
            f"values: {{release: {version}}}", content="chart: {sourceRef: {kind: HelmChart, name: app}}"
        )
        provider.run("release", "platform", version)
    provider.commit()
    provider.git("push", "origin", "HEAD:main")
    project.config(f"catalogs: {{theirs: {{url: '{url}'}}}}")
    project.stack("extends: {platform: {version: 1.0.0}}\naddons: {app: {values: {own: true}}}", "base")
    assert "run `stackgen update`" in project.refused()
    assert "platform/1.0.0 brings another stack named 'base'" in project.run("update", code=2).stderr
    (project.root / "stacks/base").rename(project.root / "stacks/ours")
    project.edit("inventory/all.yaml", "[base]", "[ours]")
    assert project.values() == {"release": "1.0.0", "own": True}
