"""The console. Pages are rendered here from the scheduler's views; every change goes through the HTTP API."""

from .app import add_console, create_app

__all__ = ["add_console", "create_app"]
