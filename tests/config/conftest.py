import pytest

from jobfabric.config import load_definitions


@pytest.fixture
def write(tmp_path):
    def write(content, name="jobs.toml"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def loadable(write):
    """Passes an import through, once its TOML has loaded as the same definitions."""

    def loadable(imported):
        assert load_definitions(write(imported.definitions.to_toml())) == imported.definitions
        return imported

    return loadable
