"""Whatever happens to `.stackgen.json` or the output, a removal still needs consent."""

import json
import shutil

import pytest

from stackgen.output.state.damage import lacks_addons, may_lack_more
from tests.faults.world import STACK
from tests.project import FLEETS, manifest

FOLDERS = {"dev": "dev", "mgmt": "mgmt", "edge": "mgmt/spokes/edge"}


def rewritten(edit):
    def damage(text):
        memory = json.loads(text)
        edit(memory)
        return json.dumps(memory)

    return damage


def forget_with_files(memory):
    del memory["addons"]["keep"]
    memory["files"] = [path for path in memory["files"] if "/keep/" not in path]


DAMAGE = {
    "deleted": lambda text: None,
    "empty": lambda text: "",
    "truncated": lambda text: text[: len(text) // 2],
    "conflict": lambda text: f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> other\n",
    "a list": lambda text: "[]",
    "no version": rewritten(lambda memory: memory.pop("apiVersion")),
    "no addons": rewritten(lambda memory: memory.update(addons={})),
    "one addon less": rewritten(lambda memory: memory["addons"].pop("keep")),
    "one addon less, with its files": rewritten(forget_with_files),
    "no releases": rewritten(lambda memory: memory["addons"]["app"].pop("releases")),
    "no objects": rewritten(lambda memory: memory["addons"]["app"].pop("objects")),
    "no files": rewritten(lambda memory: memory.update(files=[])),
    "addons as a list": rewritten(lambda memory: memory.update(addons=["keep", "app"])),
    "a null addon": rewritten(lambda memory: memory["addons"].update(keep=None)),
}


@pytest.fixture
def world(world):
    world.cluster(name="mgmt")
    world.write("stacks/base/one.yaml", manifest("PersistentVolumeClaim", "data"))
    world.commit()
    world.run("render", "--push")
    return world


def assert_guarded(fleet, *options):
    fleet.stack(
        STACK.replace("keep", "renamed").replace("[one.yaml]", "[]").replace("path: chart", "path: other")
    )
    said = fleet.refused(*options, code=3)
    for loss in ("keep: the addon is no longer", "app: PersistentVolumeClaim", "app: the chart of"):
        lines = "".join(line for line in said.splitlines() if loss in line)
        assert all(f"{name}/" in lines for name in FOLDERS), said
    fleet.stack(STACK)


@pytest.mark.parametrize("git", ["uncommitted", "committed", "shallow", "none"])
def test_damaged_memory(world, git):
    whole, head = world.tree(), world.git("rev-parse", "HEAD")
    if git == "none":
        shutil.rmtree(world.root / ".git")
    # What counts as damage doesn't depend on git, so a few kinds will do for where the copy comes from.
    for name in DAMAGE if git == "none" else ("deleted", "conflict", "one addon less"):
        print(name)
        for path in (f"{folder}/.stackgen.json" for folder in FOLDERS.values()):
            (world.root / "rendered" / path).unlink(missing_ok=True)
            if (text := DAMAGE[name](whole[path].decode())) is not None:
                world.write(f"rendered/{path}", text.encode())
        fleet = world
        if git in ("committed", "shallow"):
            world.commit()
        if git == "shallow":
            world.git("push", "--force", "origin", "HEAD:main")
            fleet = world.clone("clone", "--depth=1")
        assert_guarded(fleet)
        fleet.run("render")
        assert fleet.tree() == whole
        if git != "none":
            world.git("reset", "--hard", head)


def test_a_damaged_commit_does_not_hide_what_it_added(world):
    world.write("stacks/base/one.yaml", manifest("PersistentVolumeClaim", "newer"))
    world.run("render", "--allow-removal", "*/app")
    world.write("rendered/dev/.stackgen.json", b"")
    world.commit()
    world.write("stacks/base/one.yaml", manifest("PersistentVolumeClaim", "data"))
    assert "newer leaves" in world.refused("--cluster", "dev", code=3)


def test_plan_sees_through_a_memory_that_lacks_an_addon(world):
    path = world.root / "rendered/dev/.stackgen.json"
    path.write_text(DAMAGE["no addons"](path.read_text()))
    world.commit()
    world.cluster("addons: {keep: {when: false}}")
    assert "uninstalls keep from" in world.run("plan", code=None).stdout


@pytest.mark.parametrize("committed", [False, True])
@pytest.mark.parametrize("deleted", ["rendered", "rendered/mgmt"])
def test_deleted_output(world, deleted, committed):
    whole = world.tree()
    shutil.rmtree(world.root / deleted)
    if committed:
        world.commit()
        assert "come back without that of edge" in world.refused("--cluster", "mgmt", "--commit", code=3)
    assert_guarded(world)
    world.cluster("hub: mgmt-2", "edge")
    assert "edge/keep: the cluster moves from hub mgmt" in world.refused(code=3)
    (world.root / "inventory/edge.yaml").unlink()
    (world.root / "inventory/prod.yaml").unlink()
    said = world.refused(code=3)
    assert "edge/keep: the cluster is gone from the inventory; Flux uninstalls it" in said
    assert "prod/keep: the cluster is gone" in said
    world.run("render", "--commit", "--allow-removal", "edge/*", "--allow-removal", "prod/*")
    assert world.tree("rendered/dev") == {k[4:]: v for k, v in whole.items() if k.startswith("dev/")}
    world.cluster(name="prod")
    world.run("render")  # consent was given once, and is not asked for again


def test_deleted_output_in_a_shallow_clone(world):
    shutil.rmtree(world.root / "rendered")
    world.publish()
    clone = world.clone("clone", "--depth=1")
    assert "git fetch --unshallow" in clone.refused(code=3)
    clone.refused("--commit", code=3)
    clone.run("render", "--output", clone.root / "preview")
    assert_guarded(clone, "--push")
    clone.run("render", "--push")


def test_a_new_fleet_in_a_shallow_clone_is_pushed(world):
    world.git("reset", "--hard", "HEAD^")
    world.git("push", "--force", "origin", "HEAD:main")
    clone = world.clone("clone", "--depth=1")
    clone.write(".git/info/exclude", "rendered/")
    clone.run("render")
    shutil.rmtree(clone.root / "rendered")
    clone.run("render", "--push")


@pytest.mark.parametrize("name", FLEETS)
def test_an_intact_memory_is_not_suspected(copy_of, name):
    files = [*(copy_of(name).root / "rendered").rglob(".stackgen.json")]
    assert files
    for file in files:
        memory = json.loads(file.read_text())
        assert not lacks_addons(memory)
        assert not may_lack_more(memory, (file.parent / "root/addons.yaml").read_bytes())


def test_a_hub_alone_does_not_drop_a_spoke_whose_folder_only_git_has(world):
    shutil.rmtree(world.root / "rendered")
    (world.root / "inventory/edge.yaml").unlink()
    assert "the output of edge still needs" in world.refused("--cluster", "mgmt", "--commit", code=3)
    world.run("render", "--cluster", "edge", "--allow-removal", "edge/*")
    world.run("render", "--cluster", "mgmt", "--commit")
