"""Patterns, URLs and topology, with no broker."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobfabric.broker import create_bus, key_matches, topology
from jobfabric.broker.address import parse_address
from jobfabric.broker.amqp import HistoryRefusals
from jobfabric.broker.patterns import binding_key


def by_definition(pattern, key):
    if not pattern:
        return not key
    if pattern[0] == "#":
        return any(by_definition(pattern[1:], key[used:]) for used in range(len(key) + 1))
    return bool(key) and pattern[0] in ("*", key[0]) and by_definition(pattern[1:], key[1:])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from("ab*#"), max_size=6), st.lists(st.sampled_from("ab"), max_size=6))
def test_keys_match_as_the_topic_rule_defines(pattern, key):
    assert key_matches(".".join(pattern), ".".join(key)) == by_definition(pattern, key)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from("ab*##"), max_size=8), st.lists(st.sampled_from("ab"), max_size=6))
def test_a_binding_has_at_most_two_hashes_and_lets_every_match_through(pattern, key):
    bound = binding_key(".".join(pattern))
    assert bound.count("#") <= 2
    assert key_matches(bound, ".".join(key)) or not by_definition(pattern, key)
    assert pattern.count("#") > 2 or bound == ".".join(pattern)


def test_a_pattern_full_of_wildcards_gets_its_answer():
    assert not key_matches("#.a." * 60 + "b", "a." * 120 + "c")


def test_a_url_gives_nodes_login_and_queue_type():
    single = parse_address("amqp://app:p%2Fw,d@[::1]/%2f")
    assert (str(single.nodes[0]), single.nodes[0].password) == ("amqp://app@[::1]:5672/%2F", "p/w,d")
    assert not single.replicated
    assert single.heartbeat >= 5  # below which RabbitMQ warns of false alarms
    assert "p/w" not in repr(single)
    cluster = parse_address(" amqps://one/jobs, amqps://two:5700/jobs?cafile=/ca.pem\n")
    assert [node.place for node in cluster.nodes] == ["one:5671", "two:5700"]
    assert (cluster.replicated, cluster.cafile) == (True, "/ca.pem")


@pytest.mark.parametrize(
    ("url", "remedy"),
    [
        ("http://app:hunter2@host", "must have the form"),
        ("app:hunter2@host", "must have the form"),
        ("amqp://app:hunter2/x@host", "percent-encoded"),
        ("amqp://app:12/hunter2@host", "percent-encoded"),
        ("amqp://app:12?hunter2@host", "percent-encoded"),
        ("amqp://app:12#hunter2@host", "percent-encoded"),
        ("amqp://app:hunter2@one,two/jobs", "join whole URLs"),
        ("amqp://app:hunter2@two..dots", "must have the form"),
        ("amqp://app:hunter2@two words", "must have the form"),
        ("amqp://app:hunter2@host?no_verify_ssl=1", "unknown option"),
        ("amqp://app:hunter2@host?cafile=ca.pem", "amqps://"),
        ("amqps://app:hunter2@host?keyfile=key.pem", "certfile"),
        ("amqp://app:hunter2@host?heartbeat=0", "1 to 600"),
        ("amqp://app:hunter2@host?queue_type=stream", "classic or quorum"),
    ],
)
def test_a_bad_url_is_refused_without_its_password(url, remedy):
    with pytest.raises(ValueError, match=remedy) as refusal:
        create_bus(url)
    assert "hunter2" not in str(refusal.value)


def test_refused_history_is_sent_again_only_while_an_election_could_explain_it():
    refusals = HistoryRefusals()
    assert [now for now in (0, 9, 11, 500, 9000) if refusals.may_be_election({"run.a"}, now)] == [0, 9]
    refusals.note_taken({"run.b"})  # the full queue may not be bound to this
    assert not refusals.may_be_election({"run.a", "run.c"}, 9001)
    refusals.note_taken({"run.a", "run.b"})
    assert refusals.may_be_election({"run.a"}, 9002)


def every_step(steps):
    for step in steps:
        yield step
        for instead in step.instead.values():
            yield from every_step(instead)


@pytest.mark.parametrize("replicated", [False, True])
def test_every_queue_keeps_the_rules_of_rabbitmq_4(replicated):
    sources = [
        topology.report_queue(replicated),
        topology.command_queue("session", "id"),
        *(topology.subscription_queue(["#"], name, "client", replicated) for name in (None, "name")),
    ]
    steps = [step for source in sources for step in every_step(source.steps) if step.method == "queue_declare"]
    queues = [step.arguments for step in steps if not step.arguments.get("passive")]
    assert len({queue["queue"] for queue in queues}) == 5
    for queue in queues:
        arguments = queue["arguments"]
        assert queue.get("durable", False) != queue.get("exclusive", False)
        assert not arguments.keys() & {"x-queue-mode", "x-queue-version", "x-ha-policy"}
        assert arguments["x-queue-type"] == ("quorum" if replicated and queue.get("durable") else "classic")
        assert arguments["x-queue-type"] == "classic" or arguments["x-delivery-limit"] > 10**9
    assert topology.MAX_BODY_BYTES < 16 * 1024 * 1024


def test_messages_load_no_amqp_library():
    code = "import sys, jobfabric.broker.messages; print({'pika'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
