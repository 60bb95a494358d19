"""`jobfabric login`."""

import time
from typing import TYPE_CHECKING

import click

from ...config import answers
from ..client.errors import ApiError
from .shared.base import chosen_tenant, command
from .shared.options import json_option
from .shared.output import print_done, say, warn

if TYPE_CHECKING:
    from ..client.blocking import Client

WAIT_SECONDS = 600
POLL_SECONDS = 1.0


@command(examples=["login", "login https://jobs.example.com --no-browser"])
@click.argument("url", required=False)
@click.option("--no-browser", is_flag=True, help="Only print the link, to open on any machine.")
@json_option
def login(url: str | None, no_browser: bool, as_json: bool) -> None:
    """Sign in through your identity provider.

    It signs in to the server at JOBFABRIC_URL, unless you give another. Later commands and Python clients on this
    machine act as you there, for up to seven days.
    """
    import hashlib
    import secrets

    from ...config.home import TERMINAL_PREFIX, check_code, write_privately
    from ..client.blocking import Client
    from ..client.discovery import find_setting, find_url, login_file

    secret = TERMINAL_PREFIX + secrets.token_hex(32)
    digest = hashlib.sha256(secret.encode()).hexdigest()
    with Client(url, secret, chosen_tenant()) as client:
        if not client.sign_in_methods()["single_sign_on"]:
            raise ValueError(f"{client.url} has no single sign-on; ask an admin for a token, and set JOBFABRIC_TOKEN")
        link = f"{client.url}/terminals/{digest}"
        say(f"Open this link, and confirm that it shows the code {check_code(digest)}:\n\n  {link}\n", err=True)
        if not no_browser:
            _open_in_browser(link)
        me = _wait_until_confirmed(client)
    write_privately(login_file(client.url), secret + "\n")
    print_done(me, f"Signed in as {me['name']}, {me['role']} in the tenant {me['tenant']}.", as_json)
    if find_setting("TOKEN"):
        warn("JOBFABRIC_TOKEN is set, and comes before this sign-in; unset it")
    if client.url != find_url(None):
        say(f"For commands to go to this server, run: export JOBFABRIC_URL={client.url}", err=True)


def _open_in_browser(link: str) -> None:
    """A browser may keep its caller waiting until it is closed."""
    import threading
    import webbrowser

    threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def _wait_until_confirmed(client: "Client") -> answers.Identity:
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            return client.me()
        except ApiError as error:
            if error.status not in (None, 401, 502, 503, 504):
                raise
        time.sleep(POLL_SECONDS)
    raise ValueError(f"nobody confirmed the link within {WAIT_SECONDS // 60} minutes; run `jobfabric login` again")
