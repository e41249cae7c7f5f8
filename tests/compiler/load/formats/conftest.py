import pytest

from stackgen.adapters.disk.files import DiskFiles
from stackgen.base.errors import Problems
from stackgen.compiler.load.fleet import load_fleet
from stackgen.model.selection import Selection


@pytest.fixture
def clusters(project):
    """The loaded clusters, by name."""

    def load(*names):
        fleet = load_fleet(DiskFiles(project.root), Selection(names), problems := Problems())
        problems.raise_errors()
        return fleet.clusters

    return load
