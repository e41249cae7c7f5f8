"""The bootstrap folder of docs/clusters.md."""

import yaml

from tests.bed import files, process
from tests.bed.controllers import NAMES
from tests.docs.reader import Reader


def recommended_flags(kustomize, folder):
    """What the page's patches add to each controller's arguments."""
    Reader(folder, {}).follow("docs/clusters.md", "in-a-bootstrap-folder")
    deployments = [
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name},
            "spec": {"template": {"spec": {"containers": [{"name": "manager", "args": []}]}}},
        }
        for name in NAMES
    ]
    tree = {
        "clusters/prod/flux-system/gotk-components.yaml": deployments,
        "clusters/prod/flux-system/gotk-sync.yaml": "",
        "rendered/prod/sync.yaml": "",
    }
    files.write(folder, tree)
    # Flux builds with no load restrictor too.
    built = process.run(
        kustomize, "build", "--load-restrictor=LoadRestrictionsNone", folder / "clusters/prod"
    )
    return {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]["containers"][0]["args"]
        for each in yaml.safe_load_all(built.stdout)
    }
