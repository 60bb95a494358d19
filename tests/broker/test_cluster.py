"""Three nodes on loopback."""

import asyncio

import pytest

from jobfabric.broker import BusError, Observer
from tests.support import RabbitServer, eventually_async
from tests.support.buses import batch, connect_ends


@pytest.fixture
def nodes(rabbitmq_installed):
    nodes = RabbitServer.cluster(3)
    yield nodes
    for node in reversed(nodes):
        node.close()


async def test_the_fabric_goes_on_without_the_node_that_held_its_queues(nodes):
    url = ",".join(node.url for node in nodes)
    async with connect_ends(url) as ends, Observer(url, name="board") as observer:
        await ends.scheduler.publish_history(batch("before"))
        await asyncio.to_thread(nodes[0].kill)
        await ends.round_trip()

        async def published():
            try:
                await ends.scheduler.publish_history(batch("after"))
            except BusError:
                return False
            return True

        await eventually_async(published)
        assert [(await anext(observer)).id for _ in range(2)] == ["before", "after"]
        await ends.scheduler.set_aside(b"rubbish", "it is rubbish")
