"""Whether a process can listen where it is set to."""

import socket

from ...config import Settings


def check_port(settings: Settings) -> None:
    """Raises OSError, with the remedy, if it cannot. Binding alone lets no client connect."""
    with socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET) as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind((settings.host, settings.port))
        except OSError as error:
            raise OSError(f"cannot listen on {settings.listen}: {error.strerror}; change JOBFABRIC_LISTEN") from None


def take_any_port_if_need_be(settings: Settings) -> None:
    """The usual port lets the CLI in with no settings, but a fabric that nobody has given a port can do without."""
    try:
        check_port(settings)
    except OSError:
        settings.listen = "127.0.0.1:0"
