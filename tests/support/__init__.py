"""What tests of every folder share: waiting, private servers, and a proxy that breaks connections."""

from .certificates import Certificates
from .postgres import PostgresServer
from .processes import free_port
from .proxy import Proxy
from .rabbit import RabbitServer
from .waiting import eventually, eventually_async

__all__ = ["Certificates", "PostgresServer", "Proxy", "RabbitServer", "eventually", "eventually_async", "free_port"]
