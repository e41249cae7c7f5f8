import pytest

from tests.output.delivery.branches.origin import Origin, switch


@pytest.fixture
def origin(project, tmp_path):
    """The clusters `dev` and `prod`, pushed with a branch each."""
    project.cluster(name="prod")
    switch(project)
    origin = Origin(tmp_path / "origin.git", project)
    origin.ship()
    return origin
