"""What removing, moving and narrowing do to hubs and spokes."""

import shutil

import pytest

from tests.project import CHART, manifest

EDGE = "mgmt/spokes/edge"


@pytest.fixture
def project(project):
    project.write("stacks/base/one.yaml", manifest())
    project.stack(f"addons:\n  app: {{{CHART}, manifests: [one.yaml]}}\n  cni: {{{CHART}, protect: true}}")
    project.cluster("hub: mgmt", "other")
    project.commit()
    project.git("config", "user.name", "Test")
    project.git("config", "user.email", "test@example.com")
    project.run("render", "--commit")
    return project


def line(text, start):
    return next(each for each in text.splitlines() if each.strip().startswith(start))


def test_removing_a_spoke_uninstalls_what_is_not_protected(project):
    (project.root / "inventory/edge.yaml").unlink()
    said = project.refused(code=3)
    assert "Flux uninstalls it" in line(said, "edge/app")
    assert "left running" in line(said, "edge/cni")
    assert "uninstalls app from" in project.run("plan").stdout
    project.run("render", "--commit", "--allow-removal", "edge/*")
    assert not (project.root / "rendered" / EDGE).exists()
    assert not project.git("status", "--porcelain", "rendered")


def test_removing_the_hub_too_uninstalls_nothing(project):
    for name in ("edge", "other", "mgmt"):
        (project.root / f"inventory/{name}.yaml").unlink()
    assert "uninstall" not in project.refused(code=3)
    project.run("render", "--allow-removal", "*/*")
    assert not list((project.root / "rendered").iterdir())


@pytest.mark.parametrize("options", [(), ("--cluster", "edge")])
@pytest.mark.parametrize(
    ("text", "driver", "folder"), [("hub: two", "hub two", "two/spokes/edge"), ("", "its own Flux", "edge")]
)
@pytest.mark.parametrize("wiped", [False, True])
def test_changing_the_hub_is_destructive(project, options, text, driver, folder, wiped):
    project.cluster("stacks: {base: !unset }", "two")
    project.cluster(text, "edge")
    if wiped:
        shutil.rmtree(project.root / "rendered")
    said = line(project.refused(*options, code=3), "edge/app")
    assert f"moves from hub mgmt to {driver}; Flux uninstalls it" in said
    project.run("render", *options, "--commit", "--allow-removal", "edge/*")
    assert (project.root / "rendered" / folder / "sync.yaml").exists()
    assert not project.git("ls-files", f"rendered/{EDGE}")


def test_so_is_getting_one(project):
    project.cluster("", "solo")
    project.run("render")
    project.cluster("hub: mgmt", "solo")
    assert "left running, unmanaged, while hub mgmt installs it too" in project.refused(code=3)


def test_a_narrowed_render_leaves_the_hub_and_other_spokes_alone(project):
    before = project.tree()
    project.edit("stacks/base/stack.yaml", "1.0.0", "1.1.0")
    project.run("render", "--cluster", "mgmt")
    assert project.tree() == before
    project.run("render", "--cluster", "edge")
    changed = {path for path, content in project.tree().items() if before.get(path) != content}
    assert changed and all(path.startswith(EDGE) for path in changed)


def test_a_hub_alone_cannot_drop_its_spokes(project):
    for name in ("edge", "other"):
        (project.root / f"inventory/{name}.yaml").unlink()
    said = project.refused("--cluster", "mgmt", "--allow-removal", "*/*", code=3)
    assert "the output of edge, other still needs" in said


def test_a_first_spoke_needs_its_hub_rendered(project):
    project.cluster("stacks: {base: !unset }", "two")
    project.cluster("hub: two", "new")
    assert "render --cluster two" in project.run("render", "--cluster", "new").stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{namespace: other}", "Kustomization fleet/edge-app becomes other/edge-app"),
        ("{namespace: fleet, name: x}", "another cluster or kubeconfig"),
    ],
)
def test_moving_the_kubeconfig_is_destructive(project, text, message):
    project.cluster(f"hub: mgmt\nkubeconfig: {text}", "edge")
    assert message in project.refused(code=3)


def test_a_kustomization_cannot_change_sides(project):
    project.cluster(
        "hub: mgmt\naddons:\n  own: {namespace: x, manifests: [../stacks/base/one.yaml]}", "other"
    )
    project.run("render")
    project.edit("inventory/other.yaml", "namespace: x", f"namespace: x, {CHART}")
    assert "turns from the spoke to the hub" in project.refused("--allow-removal", "*/*", code=3)


@pytest.mark.parametrize("folder", [EDGE, "mgmt"])
def test_the_output_stands_in_for_a_lost_memory(project, folder):
    before = project.tree()
    shutil.rmtree(project.root / ".git")
    (project.root / "rendered" / folder / ".stackgen.json").write_text("{")
    project.run("render")
    assert project.tree() == before
    (project.root / "rendered" / folder / ".stackgen.json").unlink()
    project.stack(f"addons:\n  cni: {{{CHART}, protect: true}}")
    assert "edge/app" in project.refused("--cluster", "edge", code=3)


def test_a_retired_spoke_stays_on_its_hub(project):
    before = project.tree()
    project.cluster("hub: mgmt\nkubeconfig: {namespace: fleet}\nretired: true", "edge")
    project.cluster("hub: mgmt\nretired: true", "other")
    project.run("render")
    assert project.tree() == before


def test_lockdown_moves_a_spokes_root_which_takes_its_addons_with_it(project):
    project.cluster("stacks: {base: !unset }\nflux: {lockdown: true, serviceAccount: x}", "mgmt")
    said = project.refused(code=3)
    assert "as the old one is deleted, Flux uninstalls it" in line(said, "edge/app")
    assert "takes over" in line(said, "edge/cni")
    assert "uninstalls and reinstalls app" in project.run("plan").stdout


@pytest.mark.parametrize(
    ("addon", "old", "new"),
    [
        ("manifests: [../stacks/base/one.yaml]", "hub: mgmt", "hub: mgmt\nkubeconfig: {name: x}"),
        (
            "source: {url: 'https://git.example.com/a.git', tag: v1}",
            "namespace: x",
            "namespace: x, target: hub",
        ),
    ],
)
def test_a_kustomization_that_is_aimed_elsewhere_is_guarded(project, addon, old, new):
    project.cluster(f"hub: mgmt\nstacks: {{base: !unset }}\naddons:\n  own: {{namespace: x, {addon}}}", "new")
    project.run("render")
    project.edit("inventory/new.yaml", old, new)
    assert "is aimed at another cluster" in project.refused(code=3)
