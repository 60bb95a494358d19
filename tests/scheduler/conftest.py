import pytest

from jobfabric.broker import create_bus
from tests.scheduler.desk import Desk
from tests.scheduler.office import Office
from tests.scheduler.scripted import ScriptedFabric


@pytest.fixture
async def scripted(setup):
    bus = create_bus(setup.broker_url)
    await bus.open()
    fabric = ScriptedFabric(setup.database_url, bus)
    try:
        async with fabric.scheduler:
            yield fabric
            assert fabric.scheduler.trouble is None
            await fabric.comes_to_rest()
    finally:
        await bus.close()
        await fabric.database.close()


@pytest.fixture
def office(scripted):
    return Office(scripted)


@pytest.fixture
def desk(scripted):
    return Desk(scripted)
