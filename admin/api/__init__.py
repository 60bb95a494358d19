"""The HTTP API. The console adds its pages to the same app, and identifies its callers in the same way."""

from .access import Admin, Caller, Operating, SystemAdmin, Viewer, identify
from .app import create_app
from .errors import HttpError
from .server import HttpServer
from .sign_in import sign_in, sign_out

__all__ = [
    "Admin",
    "Caller",
    "HttpError",
    "HttpServer",
    "Operating",
    "SystemAdmin",
    "Viewer",
    "create_app",
    "identify",
    "sign_in",
    "sign_out",
]
