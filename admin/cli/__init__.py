"""The `jobfabric` command.

Each command is in the module of its name, which is imported only when the command is used. `--help` imports them all,
so anything heavy is imported inside the function that needs it.
"""

from .root import main

__all__ = ["main"]
