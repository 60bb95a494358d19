"""`jobfabric logout`."""

import click

from .shared.base import command
from .shared.options import json_option
from .shared.output import print_done


@command(examples=["logout"])
@click.argument("url", required=False)
@json_option
def logout(url: str | None, as_json: bool) -> None:
    """End the sign-in that `login` made, here and on the server."""
    from ..client.blocking import Client
    from ..client.discovery import find_url, login_file

    url = find_url(url)
    if was_signed_in := (file := login_file(url)).exists():
        with Client(url, file.read_text(errors="replace")) as client:
            client.sign_out()
        file.unlink()
    sentence = f"Signed out of {url}." if was_signed_in else f"This machine was not signed in to {url}."
    print_done({"url": url, "signed_out": was_signed_in}, sentence, as_json)
