from tests.features.deep.conftest import programs, project  # noqa: F401
