"""A fleet with a hub, its origin and its cache, in one folder that can be put back as it was."""

import json
import os
import random
import shutil
from collections import Counter

from stackgen.model.inputs.signals import stamp
from stackgen.model.layout import split_path
from tests.faults import child
from tests.project import Project, git, manifest

TRIALS = int(os.environ.get("FAULT_TRIALS", "2"))
SEED = os.environ.get("FAULT_SEED", "0")
CHART = "chart: {path: chart}"  # so that no command has a reason to use the network
STACK = f"""
addons:
  keep: {{namespace: keep, {CHART}}}
  app: {{namespace: app, manifests: [one.yaml], {CHART}, values: {{size: 1}}}}
"""
ANYTHING = ("--allow-removal", "*/*")


class World(Project):
    @classmethod
    def create(cls, root, time):
        world = cls.start(root)
        world.time, world.origin = time, root.parent / "origin.git"
        world.stack(STACK)
        world.write("stacks/base/one.yaml", manifest())
        for chart in ("chart", "other"):
            world.write(f"stacks/base/{chart}/Chart.yaml", f"name: {chart}\nversion: 1.0.0")
        for hub in ("mgmt", "mgmt-2"):
            world.cluster("stacks: {base: !unset }", hub)
        world.cluster("hub: mgmt", "edge")
        world.cluster(name="prod")
        git(root.parent, "init", "--bare", "--template=", "--initial-branch=main", world.origin)
        world.git("init", "--template=", "--initial-branch=main")
        world.git("remote", "add", "origin", "../origin.git")
        world.publish()
        return world

    def publish(self):
        self.commit()
        self.git("push", "origin", "HEAD:main")

    def clone(self, name="clone", *options):
        shutil.rmtree(self.root.parent / name, ignore_errors=True)
        git(self.root.parent, "clone", "--template=", *options, self.origin.as_uri(), name)
        return Project(self.root.parent / name)

    def save(self):
        self._saved = self.root.parent.with_name("saved")
        shutil.copytree(self.root.parent, self._saved)

    def restore(self):
        shutil.rmtree(self.root.parent)
        shutil.copytree(self._saved, self.root.parent)

    def inputs(self):
        parts = {part: self.tree(part) for part in ("inventory", "stacks", "releases")}
        return parts, (self.root / "stackgen.yaml").read_bytes()

    def output(self):
        """With the addons' folders, since an empty one is litter too."""
        top = self.root / "rendered"
        return self.tree(), sorted(str(path.relative_to(top)) for path in top.glob("**/addons/**/"))

    def committed_folders(self, revision="HEAD"):
        folders = {}
        for line in self.git("ls-tree", "-r", revision, "rendered/").splitlines():
            folders.setdefault(split_path(line.partition("\trendered/")[2])[0], []).append(line)
        return {tuple(lines) for lines in folders.values()}

    def all_committed_folders(self):
        """Each version of each cluster's folder in any commit, here or on origin."""
        self.git("fetch", "origin")
        return set().union(*map(self.committed_folders, self.git("rev-list", "HEAD", "origin/main").split()))

    def report(self):
        """Every cluster says that it runs its output."""
        files, clusters = (self.root / "rendered").rglob(".stackgen.json"), []
        memories = {file.parent.name: json.loads(file.read_text()) for file in files}
        for cluster, memory in memories.items():
            on_hub = memories["mgmt"]["addons"].items()
            used = {name: addon for name, addon in on_hub if addon.get("serves") in memory.get("uses", ())}
            addons = [
                {"name": name, "state": "ready", "digest": addon["digest"], "checked": stamp(self.time)}
                for name, addon in (memory["addons"] | used).items()
            ]
            clusters.append({"name": cluster, "state": "ready", "addons": addons})
        report = {
            "apiVersion": "stackgen/v1",
            "kind": "Report",
            "time": stamp(self.time),
            "clusters": clusters,
        }
        self.write("../report.json", json.dumps(report))
        return self.root.parent / "report.json"

    def harm(self, arguments, fault):
        before = self.inputs()
        ended = child.run(self, *arguments, fault=fault)
        assert ended.code in (0, 4, child.KILLED), ended.said
        assert ended.code != 4 or "error: " in ended.said
        for lock in self.origin.rglob("*.lock"):  # a real server would not have died with its client
            lock.unlink()
        return before, ended

    def campaign(self, name, arguments):
        """Puts the world back and harms the command, many times. Yields the dice, and the inputs before."""
        self.restore()
        undisturbed, endings = child.run(self, *arguments), Counter()
        assert undisturbed.code == 0, undisturbed.said
        for number in range(TRIALS):
            chance = random.Random(f"{SEED} {name} {number}")
            fault = child.random_fault(chance, undisturbed)
            print(f"trial {number}: {fault}")
            self.restore()
            before, ended = self.harm(arguments, fault)
            endings[fault.kind, ended.code] += 1
            if chance.random() < 0.25:  # the repair is cut short too
                self.harm(arguments, child.random_fault(chance, undisturbed))
            yield chance, before
        print("endings:", json.dumps([[*key, number] for key, number in endings.items()]))


def change(world):
    world.write("stacks/base/two/more.yaml", manifest(name="two"))
    world.stack(STACK.replace("one.yaml", "two").replace("size: 1", "size: 2") + f"  new: {{{CHART}}}")


def grow(world):
    """Enough for workers, and for the cache."""
    world.write("inventory/many.yaml", "---\n".join(f"kind: Cluster\nname: c{n}\n" for n in range(62)))


def reverted(world):
    world.git("checkout", "before", "--", "stacks", "inventory")


def under_way(world):
    """Release 2.0.0 is promoted, and the next step moves every subscriber."""
    world.config("rollout: {waves: [{name: all, maxConcurrency: 100%}]}")
    world.edit("inventory/all.yaml", "[base]", "{base: {channel: stable}}")
    world.write("stacks/base/class.yaml.j2", manifest(name="'${{ stack.id }}'"))
    (world.root / "inventory/dev.yaml").unlink()
    (world.root / "inventory/prod.yaml").unlink()
    world.cluster("hub: mgmt", "edge-2")
    for number in (1, 2):
        managed = "  class: {target: management, namespace: classes, manifests: [class.yaml.j2]}"
        world.stack(STACK.replace("size: 1", f"size: {number}") + managed)
        world.run("release", "base", f"{number}.0.0")
        world.run("promote", "base", f"{number}.0.0", "--channel", "stable")
        world.run("render")
    world.publish()
    return "rollout", "step", "--reports", world.report()
