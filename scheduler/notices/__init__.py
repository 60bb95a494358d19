"""Telling the outside: notices to channels, and the ping that shows a scheduler to be healthy."""

from .channels import Channels

__all__ = ["Channels"]
