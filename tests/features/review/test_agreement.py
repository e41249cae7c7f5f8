"""`plan --require-consent` exits as `render` does, and its digest is that of the render."""

import os
import random
import shutil

import pytest

from tests.project import CHART, Project, git

SEEDS = range(int(os.environ.get("SEEDS", 24)))
HUBS, OTHERS = ("hub-a", "hub-b"), ("edge-1", "edge-2", "edge-3", "solo")
ADDONS = ("one", "two", "three")


class Fleet(Project):
    """Two hubs and their spokes as data, with every kind of edit as a method `do_…`."""

    def begin(self, seed):
        self.random = random.Random(seed)
        self.addons = {name: {} for name in ADDONS}
        self.clusters = {name: {} for name in HUBS}
        for name, hub in zip(OTHERS, ("hub-a", "hub-a", "hub-b", None), strict=True):
            self.clusters[name] = {"hub": hub, "release": hub and "1.0.0", "fact": True}
        self.settings = {}
        for version in ("1.0.0", "2.0.0"):
            self.save()
            self.stack(
                f"addons: {{class: {{target: management, {CHART}, values: {{v: '{version}'}}}}}}", "kind"
            )
            self.run("release", "kind", version)
        self.commit()
        self.run("render", "--commit")

    def save(self):
        self.config("\n".join(f"{key}: {value}" for key, value in self.settings.items()))
        addons = "".join(
            f"  {name}: {{{', '.join([CHART, *(f'{key}: {value}' for key, value in keys.items())])}}}\n"
            for name, keys in self.addons.items()
        )
        self.stack(f"addons:\n  late: {{{CHART}, waitFor: [cluster.facts.zone]}}\n{addons}")
        shutil.rmtree(self.root / "inventory", ignore_errors=True)
        for name, each in self.clusters.items():
            lines = [f"labels: {{kind: {name[:3]}}}"]
            if name not in HUBS:
                kind = f", kind: {{version: {each['release']}}}" if each["release"] and each["hub"] else ""
                lines.append(f"stacks: {{base: {{}}{kind}}}")
                lines += [f"hub: {each['hub']}"] if each["hub"] else []
                lines += ["facts: {zone: a}"] if each["fact"] else []
                lines += ["retired: true"] if each.get("retired") else []
            self.cluster("\n".join(lines), name)

    def some_cluster(self):
        names = [name for name in OTHERS if name in self.clusters]
        return self.clusters[self.random.choice(names)] if names else {}

    def some_addon(self):
        return self.addons.setdefault(self.random.choice(ADDONS), {})

    def some_folder(self):
        folders = sorted(file.parent for file in self.root.glob("*/**/sync.yaml"))
        return self.random.choice(folders) if folders else self.root / "none"

    def do_value(self):
        self.some_addon()["values"] = f"{{v: {self.random.randrange(100)}}}"

    def do_namespace(self):
        self.some_addon()["namespace"] = self.random.choice(("here", "there"))

    def do_flag(self):
        self.some_addon()[self.random.choice(("protect", "paused", "enabled"))] = self.random.choice(
            ("true", "false")
        )

    def do_drop_addon(self):
        self.addons.pop(self.random.choice(ADDONS), None)

    def do_drop_cluster(self):
        self.clusters.pop(self.random.choice(OTHERS), None)

    def do_retire(self):
        self.some_cluster()["retired"] = self.random.random() < 0.6

    def do_change_hub(self):
        self.some_cluster()["hub"] = self.random.choice((*HUBS, None))

    def do_change_release(self):
        self.some_cluster()["release"] = self.random.choice(("1.0.0", "2.0.0", None))

    def do_lose_fact(self):
        self.some_cluster()["fact"] = self.random.random() < 0.4

    def do_consent(self):
        target = self.random.choice(("*/*", "edge-*/*", "*/one"))
        self.settings["allowRemoval"] = f"[{{target: '{target}', reason: r{self.random.randrange(99)}}}]"

    def do_move_output(self):
        self.settings["output"] = self.random.choice(("rendered", "elsewhere"))

    def do_delete_folder(self):
        shutil.rmtree(self.some_folder(), ignore_errors=True)

    def do_damage_state(self):
        if (state := self.some_folder() / ".stackgen.json").exists():
            state.write_text("<<<<<<<") if self.random.random() < 0.5 else state.unlink()

    def do_put_a_file_in_the_way(self):
        self.write(self.some_folder() / "addons/extra/release.yaml", "mine: true")
        self.addons["extra"] = {}

    def edit_at_random(self):
        edits = self.random.choices([name for name in dir(self) if name.startswith("do_")], k=2)
        for name in edits:
            getattr(self, name)()
        self.save()
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", " ".join(edits))
        narrowed = self.random.choice((*HUBS, *OTHERS, "edge-*"))
        return self.random.choice(
            ((), (), ("--cluster", narrowed), ("--cluster", narrowed), ("-l", "kind=hub"))
        )


def agree(fleet, *selection):
    """Returns the exit code of both. The render is written and committed if it passes."""
    plan = fleet.run("plan", "--require-consent", *selection, code=None)
    digest = plan.stdout.rpartition("Digest: ")[2].strip() or "none"
    render = fleet.run("render", "--commit", "--expect", digest, *selection, code=None)
    story = f"{fleet.git('log', '--reverse', '--format=%s')}\n{selection}\n{plan.output}\n{render.output}"
    assert plan.exit_code == render.exit_code, story
    assert "has the digest" not in render.stderr, story
    if "refusing this change" in render.stderr or "in the way" in render.stderr:
        assert "no consent covers this" in plan.stdout, story
    return plan.exit_code


@pytest.mark.parametrize("seed", SEEDS)
def test_random_edits(seed, project):
    fleet = Fleet(project.root)
    fleet.begin(seed)
    for _ in range(5):
        if agree(fleet, *fleet.edit_at_random()) == 3 and fleet.random.random() < 0.7:
            fleet.run("render", "--commit", "--allow-removal", "*/*", code=None)


@pytest.fixture
def fleet(project):
    fleet = Fleet(project.root)
    fleet.begin(0)
    return fleet


def test_a_hub_that_drops_what_a_spoke_needs(fleet):
    del fleet.clusters["edge-3"]
    fleet.save()
    assert agree(fleet, "--cluster", "hub-b") == 3


def test_no_consent_is_offered_where_none_would_help(fleet):
    fleet.clusters["solo"]["fact"] = False
    fleet.save()
    said = fleet.run("plan", "--require-consent", code=3).output
    assert "can't be done to late on solo" in said and "hint: restore the fact" in said
    assert "allowRemoval" not in said and "--allow-removal" not in said
    assert fleet.json("plan")["destructive"][0]["remedy"].startswith("restore the fact")


def test_output_that_a_commit_deleted(fleet):
    shutil.rmtree(fleet.root / "rendered/solo")
    del fleet.addons["one"]
    fleet.save()
    fleet.commit()
    assert agree(fleet, "--cluster", "solo") == 3


def test_a_shallow_clone_without_output(fleet, tmp_path):
    shutil.rmtree(fleet.root / "rendered")
    fleet.commit()
    git(tmp_path, "clone", "--depth=1", fleet.root.as_uri(), "shallow")
    assert agree(Project(tmp_path / "shallow")) == 3
    assert agree(fleet) == 0
