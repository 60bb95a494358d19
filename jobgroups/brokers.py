"""The brokers that a worker's configuration names, and the part of a broker that no job may touch."""

import hashlib
import json
from typing import Annotated
from urllib.parse import urlsplit

import pika
from pydantic import AfterValidator, BaseModel, Field, HttpUrl, SecretStr

from ..config import load_settings
from ..workers import Fail
from .configuration import named

OWN_BROKER = "default"
OWN_PREFIX = "jobfabric."

BrokerName = Annotated[str, Field(description="A [brokers.NAME] table on the worker; `default` is its own broker")]


def _short(name: str) -> str:
    if len(name.encode()) > 255:
        raise ValueError("a name on the broker has at most 255 bytes")
    return name


ShortText = Annotated[str, Field(max_length=255), AfterValidator(_short)]
QueueName = Annotated[ShortText, Field(min_length=1)]


def _amqp(url: SecretStr) -> SecretStr:
    try:
        parts = urlsplit(url.get_secret_value())
        valid = parts.scheme in ("amqp", "amqps") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("write it as amqp://user:password@host:port/vhost, with special characters percent-encoded")
    return url


AmqpUrl = Annotated[SecretStr, AfterValidator(_amqp)]


class _Table(BaseModel):
    url: AmqpUrl | None = None
    management_url: HttpUrl | None = Field(default=None, repr=False)
    link_url: AmqpUrl | None = None


class Broker:
    """Where a broker is. As text it is only the name, so that it can stand in any message."""

    def __init__(self, name: str, url: str, management_url: str | None = None, link_url: str | None = None) -> None:
        self.name = name
        self.url = url
        self.management_url = management_url
        self.link_url = link_url or url  # how another broker reaches this one

    def __str__(self) -> str:
        return f"broker {self.name!r}"

    def parameters(self) -> pika.URLParameters:
        try:
            return pika.URLParameters(self.url)
        except ValueError as error:
            raise Fail(f"the URL of {self} has an option that queue jobs cannot use: {error}") from None


def find_broker(name: str, tenant: str) -> Broker:
    table = named("brokers", name, _Table, tenant, implied=name == OWN_BROKER)
    own_url = load_settings().broker_url if name == OWN_BROKER else None
    url = table.url.get_secret_value() if table.url else own_url
    if not url:
        setting = "set JOBFABRIC_BROKER_URL, or " if name == OWN_BROKER else ""
        raise Fail(f"this job needs RabbitMQ: {setting}give [brokers.{name}] a `url` in the worker's configuration")
    management_url = str(table.management_url) if table.management_url else None
    return Broker(name, url, management_url, table.link_url.get_secret_value() if table.link_url else None)


def is_own(name: str) -> bool:
    # RabbitMQ drops line breaks from the names that it is given.
    return name.replace("\n", "").replace("\r", "").startswith(OWN_PREFIX)


def refuse_own(name: str) -> None:
    if is_own(name):
        raise Fail(f"{name!r} belongs to jobfabric itself, like all names that begin {OWN_PREFIX!r}; name another")


def own_name(kind: str, *identity: str) -> str:
    """The name for something that a job keeps on a broker: short and plain, whatever identifies it."""
    return f"{OWN_PREFIX}{kind}.{hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:24]}"
