"""Telling the outside: notices to channels, and the ping that shows a scheduler to be healthy."""

from .channels import Channels
from .courier import Courier
from .ping import PING_SECONDS, ping

__all__ = ["PING_SECONDS", "Channels", "Courier", "ping"]
