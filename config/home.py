"""Where a local server and its clients find each other. Unlike the settings, this loads quickly."""

import fcntl
import os
from pathlib import Path

from .problems import DefinitionError

DEFAULT_LISTEN = "127.0.0.1:8470"
TOKEN_FILE = "token"  # in the home folder
KEY_FILE = "key"
LOGINS_FOLDER = "logins"
TERMINAL_PREFIX = "jf_login_"  # of the secret that `jobfabric login` makes up


def default_home() -> Path:
    from platformdirs import user_data_path

    try:
        return user_data_path("jobfabric", appauthor=False)
    except RuntimeError:  # as in a container that runs under a number with no account
        raise DefinitionError.at(("JOBFABRIC_HOME",), "this user has no home folder; set it to a folder") from None


def check_code(digest: str) -> str:
    """What a terminal and a browser both show of a sign-in, for a person to compare."""
    return f"{digest[:4]}-{digest[4:8]}".upper()


def write_privately(path: Path, text: str) -> None:
    """Whole or not at all, for its owner alone, and on the disk before anything relies on it."""
    import tempfile

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=f".{path.name}", delete=False) as file:  # mode 0600
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    Path(file.name).replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def own_key(home: Path) -> str:
    """The key in the home folder, which is made if there is none."""
    path, folder = home / KEY_FILE, os.open(home, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)  # other schedulers may share the folder
        if not (path.exists() and (key := path.read_text(errors="replace").strip())):
            write_privately(path, (key := os.urandom(32).hex()) + "\n")
        return key
    finally:
        os.close(folder)
