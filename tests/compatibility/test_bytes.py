"""Today's program renders a release's fleet to the same bytes, but for the addons that an upgrade names."""

import json
import re
from pathlib import PurePosixPath

import yaml

from tests.compatibility.accepted import ACCEPTED
from tests.project import REPO


def file_owner(path):
    found = re.search(r"(?:^|/)(?:addons/([^/]+)|charts/([^/]+)-[0-9a-f]{8})/", path)
    return found and (found[1] or found[2])


def object_owner(text):
    """Return the addon that an object in the root is labelled for, or that a Namespace is named after."""
    data = yaml.safe_load(text)
    metadata = data["metadata"]
    return metadata["name"] if data["kind"] == "Namespace" else metadata["labels"].get("stackgen/addon")


def without(addons, tree):
    """Return the output, less these addons' files and their entries in each root and each memory."""
    kept = {path: content.decode() for path, content in tree.items() if file_owner(path) not in addons}
    for path, text in kept.items() if addons else ():
        if path.endswith("root/addons.yaml"):
            heading, _, objects = text.partition("\n")
            parts = re.split(r"(?m)^---\n", objects)
            kept[path] = [heading, *(part for part in parts if object_owner(part) not in addons)]
        elif PurePosixPath(path).name == ".stackgen.json":
            kept[path] = memory = json.loads(text)
            memory["addons"] = {name: each for name, each in memory["addons"].items() if name not in addons}
            memory["files"] = [file for file in memory["files"] if file_owner(file) not in addons]
    return kept


def test_a_render_over_the_stored_output_needs_no_consent_and_changes_nothing_else(release, fleet):
    accepted, stored = ACCEPTED.get(release.name, {}), fleet.tree()
    fleet.run("render")
    assert without(accepted, fleet.tree()) == without(accepted, stored)
    assert fleet.git("status", "--porcelain", "--", ":!rendered") == ""
    for addon in accepted:
        others = accepted.keys() - {addon}
        assert without(others, fleet.tree()) != without(others, stored), f"{addon} has not changed"


def test_a_render_from_the_inputs_alone(release, fleet):
    accepted = ACCEPTED.get(release.name, {})
    fleet.run("render", "--output", fleet.root / "anew")
    assert without(accepted, fleet.tree("anew")) == without(accepted, fleet.tree())


def test_the_upgrade_notes_name_each_accepted_difference(release):
    for addon, reason in ACCEPTED.get(release.name, {}).items():
        notes = " ".join((REPO / "docs/upgrading.md").read_text().split())
        assert reason.strip() and reason in notes, f"docs/upgrading.md doesn't say why {addon} changes"


def test_an_accepted_addon_excuses_no_other(fleet):
    fleet.run("render")
    before = fleet.tree()
    fleet.edit("stacks/extras/chart/templates/pod.yaml", "app:1", "app:2")
    fleet.edit("stacks/extras/stack.yaml", "team: web", "team: shop")
    fleet.run("render")
    for addons, excused in (({"local", "labelled"}, True), ({"local", "web"}, False), ({"labelled"}, False)):
        assert (without(addons, fleet.tree()) == without(addons, before)) is excused
