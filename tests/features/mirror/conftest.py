from tests.features.deep.conftest import helm_repository, programs, project, registry  # noqa: F401
