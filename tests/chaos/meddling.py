"""Repeats and reorders the fabric's messages, on the suite's own broker."""

import time
from contextlib import closing

import pika

from jobfabric.broker.topology import COMMANDS, REPORTS

SECONDS = 2.5
REPEAT = "repeat"  # marks what was sent from here, so that it is not copied again


def meddle(url, sessions, chance):
    """Gives the number of messages that it meddled with.

    A copy of each report and command is sent at once. A share of the reports is taken out of their queue. At the end,
    all of both are sent in a random order.
    """
    kept = []

    def send(exchange, key, body):
        properties = pika.BasicProperties(user_id="guest", type=REPEAT)
        channel.basic_publish(exchange, key, body, properties)

    def hold(_channel, method, properties, body):
        kept.append((method.exchange, method.routing_key, body))

    def copy(_channel, method, properties, body):
        if properties.type != REPEAT:
            hold(_channel, method, properties, body)
            send(*kept[-1])

    with closing(pika.Connection(pika.URLParameters(url))) as connection:
        channel = connection.channel()
        copies = channel.queue_declare("", exclusive=True).method.queue
        for exchange, key in [(REPORTS, ""), *((COMMANDS, session) for session in sessions)]:
            channel.queue_bind(copies, exchange, key)
        consumers = [channel.basic_consume(copies, copy, True), channel.basic_consume(REPORTS, hold, True)]
        time.sleep(SECONDS)
        for consumer in consumers:
            channel.basic_cancel(consumer)
        for message in sorted(kept, key=lambda _: chance.random()):
            send(*message)
    return len(kept)
