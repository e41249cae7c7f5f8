"""A release's stored files, and a fleet made of them."""

import json
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import yaml

from tests.bed import files, git
from tests.project import Project

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/history.yaml"))
SOAKING = "staging"


def read(path):
    return yaml.load(path.read_text(), yaml.CSafeLoader)


def restore(release, root):
    """Make a checkout of a release's fleet, whose commits to `rollouts/` are those that it made."""
    root.mkdir(parents=True)
    git.run(root, "init", "--quiet", "--initial-branch=main")
    for commit in read(release / "history.yaml"):
        files.write(root, {"rollouts/platform.yaml": commit["state"]})
        git.run(root, "add", "--all")
        git.run(root, "commit", "--date", commit["date"], "--message", commit["message"])
    shutil.copytree(release / "fleet", root, dirs_exist_ok=True)
    git.run(root, "add", "--all")
    git.run(root, "commit", "--message", "Restore the fleet")
    return Project(root)


def redated(text):
    """Return a Report with each of its times set to now, since an old one proves nothing."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return json.loads(re.sub(r"\d{4}-\d\d-\d\dT[\d:]{8}Z", now, text))


def write_report(fleet, model, failed=()):
    """Write what agents would say if every cluster ran its output, in the words of the Report `model`."""
    report, path = redated(model), fleet.root.parent / "report.json"
    [cluster] = report["clusters"]
    path.write_text(json.dumps({**report, "clusters": []}))

    def says(wanted):
        state = {"state": "failed", "message": "it broke"} if wanted["name"] in failed else {}
        addons = [
            {**cluster["addons"][0], "name": addon["name"], **state}
            | dict.fromkeys(("digest", "expectedDigest"), addon["expectedDigest"])
            for addon in wanted["addons"]
        ]
        return {**cluster, "name": wanted["name"], "addons": addons, **state}

    clusters = fleet.json("report", "--reports", path)["clusters"]
    path.write_text(json.dumps({**report, "clusters": [says(each) for each in clusters]}))
    return path
