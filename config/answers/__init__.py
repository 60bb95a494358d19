"""What the HTTP API answers, as plain dictionaries. The server and the client share these types.

This package must stay light: the CLI imports it on every call.
"""

# ruff: noqa: F403
from .access import *
from .bulk import *
from .common import *
from .definitions import *
from .flows import *
from .forecast import *
from .health import *
from .queues import *
from .registry import *
from .runs import *
