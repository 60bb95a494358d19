"""One private node, with the plugins that these jobs use. Each test has virtual hosts of its own on it."""

import contextlib

import pytest

from tests.support.rabbit import FOR_JOBS, RabbitServer
from tests.support.site import Site


@pytest.fixture(scope="session")
def node(cluster, rabbitmq_installed):
    with contextlib.nullcontext(cluster[-1]) if cluster else RabbitServer(**FOR_JOBS) as server:
        yield server


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Appends to the worker's configuration."""
    monkeypatch.setenv("JOBFABRIC_HOME", str(tmp_path))
    monkeypatch.delenv("JOBFABRIC_WORKER_CONFIG", raising=False)

    def append(text):
        with (tmp_path / "worker.toml").open("a") as file:
            print(text, file=file)

    return append


@pytest.fixture
def here(node, configure, monkeypatch):
    """The worker's own broker."""
    with contextlib.closing(Site(node)) as site:
        monkeypatch.setenv("JOBFABRIC_BROKER_URL", site.url)
        configure(f'[brokers.default]\nmanagement_url = "http://127.0.0.1:{node.management_port}"')
        yield site


@pytest.fixture
def there(node, configure):
    """The broker named `there`."""
    with contextlib.closing(Site(node)) as site:
        configure(f'[brokers.there]\nurl = "{site.url}"\nmanagement_url = "{node.management_url}"')
        yield site
