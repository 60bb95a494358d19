"""A consumer whose queue is deleted, when the broker sends no cancel."""

import time

import pytest

from jobfabric.jobgroups.broker_support.queues import BrokerError, connect

pytestmark = pytest.mark.xdist_group("broker-jobs")


@pytest.fixture
def connection(here, monkeypatch):
    monkeypatch.setattr("pika.channel.Channel.add_on_cancel_callback", lambda *_: None)
    with connect("default", "default") as connection:
        yield connection


@pytest.fixture
def looking_often(monkeypatch):
    monkeypatch.setattr("jobfabric.jobgroups.broker_support.queues.connection._LOOK_SECONDS", 0)


@pytest.mark.parametrize(
    ("kind", "replaced"), [("classic", False), ("quorum", False), ("classic", True), ("stream", False)]
)
def test_an_idle_consumer_fails_only_once_its_queue_is_deleted(here, connection, looking_often, kind, replaced):
    here.declare("in", kind)
    channel = connection.open_channel()
    connection.subscribe(channel, "in", 1, {"x-stream-offset": "next"} if kind == "stream" else None)
    for _ in range(5):
        assert connection.receive(channel, seconds=0) == []
        time.sleep(0.01)
    here.channel.queue_delete("in")
    if replaced:
        here.declare("in", kind)
    with pytest.raises(BrokerError, match="was deleted"):
        connection.receive(channel, seconds=3)


def test_a_quorum_queue_that_is_replaced_at_once_leaves_no_consumer_idle(here, connection, looking_often):
    here.declare("in", "quorum")
    channel = connection.open_channel()
    connection.subscribe(channel, "in", 1)
    here.channel.queue_delete("in")
    here.declare("in", "quorum")
    for number in range(2):
        here.send("in", number)
    try:
        assert connection.receive(channel, seconds=3)  # the broker may move the consumer to the new queue
    except BrokerError as error:
        assert "was deleted" in str(error)


def test_a_queue_deleted_just_before_the_stop_fails_the_consumer(here, connection):
    here.declare("in")
    with pytest.raises(BrokerError, match="was deleted"):
        list(connection.consume("in", lambda: bool(here.channel.queue_delete("in"))))
