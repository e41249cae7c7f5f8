from tests.compiler.load.formats.conftest import clusters  # noqa: F401
