import pytest

from tests.support.commands import Commands


@pytest.fixture
def jobfabric(tmp_path):
    """The command with no settings, and no server yet."""
    with Commands(tmp_path) as commands:
        yield commands


@pytest.fixture(scope="session")
def plugin(request):
    return request.config.rootpath / "tests/admin/cli/plugin.py"
