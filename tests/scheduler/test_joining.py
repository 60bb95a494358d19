"""A database and a virtual host go together, as real `serve` processes find at their start."""

import pytest

from tests.support import free_port, migrated, postgres, services
from tests.support.commands import Commands
from tests.support.fabric import Fabric


@pytest.fixture(scope="module")
def other_broker_url(virtual_host, cluster):
    with services.virtual_host(cluster) as host:
        yield host.url


def refusal(jobfabric, **env):
    (line,) = jobfabric.error("serve", JOBFABRIC_LISTEN=f"127.0.0.1:{free_port()}", **env).splitlines()
    return line


def test_a_second_fabric_or_broker_is_refused_only_while_the_first_is_live(
    tmp_path, broker_url, other_broker_url, migrated_database_url, database_server_url, template_url
):
    with (
        migrated.postgresql_database(database_server_url, template_url) as other_database_url,
        Commands(tmp_path, broker_url, migrated_database_url) as jobfabric,
    ):
        first = jobfabric.serve()
        assert "in use by another fabric" in refusal(jobfabric, JOBFABRIC_DATABASE_URL=other_database_url)
        assert "is not on this broker" in refusal(jobfabric, JOBFABRIC_BROKER_URL=other_broker_url)
        assert first.is_ready()
        first.kill()
        jobfabric.serve().kill()
        jobfabric.serve(JOBFABRIC_BROKER_URL=other_broker_url).kill()
        jobfabric.serve(JOBFABRIC_BROKER_URL=other_broker_url, JOBFABRIC_DATABASE_URL=other_database_url)


def test_two_fabrics_in_one_database_share_no_lock_and_no_data(tmp_path, database_url):
    postgres.execute(database_url, "CREATE SCHEMA east; CREATE SCHEMA west", script=True)
    with (
        Fabric(tmp_path / "east", database_url=f"{database_url}?schema=east") as east,
        Fabric(tmp_path / "west", database_url=f"{database_url}?schema=west") as west,
    ):

        def within_a_serial_turn(turn):
            turn.tx.flush()  # which takes its lock
            return west.call(west.scheduler.act(lambda own: own.now > 0))

        assert east.call(east.scheduler.act(within_a_serial_turn))
        east.client.create_schedule("s", {"job": "g/j"})
        assert (len(east.client.schedules()), len(west.client.schedules())) == (1, 0)
