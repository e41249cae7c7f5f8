"""The hub `mgmt`, and its spoke `edge`, which runs the stack `base`."""

import pytest


@pytest.fixture
def project(project):
    (project.root / "inventory/dev.yaml").unlink()
    project.cluster("stacks: {base: !unset }", "mgmt")
    project.cluster("hub: mgmt\nkubeconfig: {namespace: fleet}", "edge")
    return project
