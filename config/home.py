"""Where a local server and its clients find each other. Unlike the settings, this loads quickly."""

from pathlib import Path

DEFAULT_LISTEN = "127.0.0.1:8470"
TOKEN_FILE = "token"  # in the home folder


def default_home() -> Path:
    from platformdirs import user_data_path

    return user_data_path("jobfabric", appauthor=False)
