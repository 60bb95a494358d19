"""Blocking access to a named broker: consume, acknowledge, and publish with confirms.

    with connect("default", ctx.tenant) as connection:
        for message in connection.consume("orders", lambda: ctx.stopping):
            connection.publish("", "archive", message.body, message.properties)
            connection.confirm()
            connection.ack(message)

pika's I/O loop runs only while a method waits. So memory stays bounded, since nothing is read while the job works,
but the job must come back within `HEARTBEAT` seconds, or call `keep_alive`.
"""

from .connection import Connection, Depth, Message, connect
from .transport import BrokerError, NotConfirmed, Refused

__all__ = ["BrokerError", "Connection", "Depth", "Message", "NotConfirmed", "Refused", "connect"]
