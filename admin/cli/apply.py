"""`jobfabric apply`."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ... import config
from ...config.files import default_source, is_file_here, read_sources
from ..client.errors import ApiError
from .shared.base import command, connect, refuse_empty
from .shared.definition_output import print_saved
from .shared.options import FILE, again_option, dry_run_option, json_option, stop_running_option
from .shared.output import progress_bar, say

if TYPE_CHECKING:
    from ..client.blocking import Client

PROGRESS_SECONDS = 0.3


@command(
    examples=[
        "apply schedules.toml --dry-run",
        "apply schedules.toml --check",
        "apply billing/*.toml --source billing --prune",
    ]
)
@click.argument("files", metavar="FILE...", type=FILE, nargs=-1)
@dry_run_option
@click.option(
    "--check", is_flag=True, help="As --dry-run, and exit with 1 if anything differs from the files, edits included."
)
@click.option("--prune", is_flag=True, help="Remove what the same source applied earlier and now lacks.")
@click.option(
    "--allow-empty",
    is_flag=True,
    help="Let --prune empty a source that defines nothing. With --source, no FILE is needed.",
)
@click.option(
    "--source",
    metavar="NAME",
    callback=refuse_empty,
    help="Whose definitions these are. By default each file is a source, named by the host and its full path, "
    "so name one where those vary.",
)
@again_option
@stop_running_option
@json_option
def apply(files: tuple[str, ...], source: str | None, prune: bool, check: bool, as_json: bool, **options: bool) -> None:
    """Make calendars, schedules and blackouts as files define them.

    All of it is applied, or none. Pauses and edits survive it.
    """
    if options["allow_empty"] and not prune:
        raise click.UsageError("--allow-empty only has a meaning with --prune")
    if not files and not (source and options["allow_empty"]):
        raise click.UsageError("give at least one FILE")
    options["dry_run"] |= check
    keys, by_file = read_sources(*files)
    if prune and not source and not all(Path(file).is_file() for file in files):
        raise click.UsageError("a pipe has no name to tell what it applied earlier; give --source with --prune")
    client = connect()
    try:
        with _showing_progress(client):
            saved = client.apply(
                keys, source=source or default_source(files), files=None if source else by_file, prune=prune, **options
            )
    except ApiError as error:
        if not error.problems:
            raise
        raise ValueError(config.locate(error.problems, *files)) from None
    # To apply some of the files is no slip, unless the others are gone or it was to prune.
    saved["left"] = [each for each in saved["left"] if prune or each["applied"] or not is_file_here(each["source"])]
    print_saved(saved, as_json, files=files, dry_run=options["dry_run"])
    if prune and not as_json and not any(change["action"] == "delete" for change in saved["changes"]):
        say(f"Nothing of {f'the source {source!r}' if source else ', '.join(files)} is left over to prune.")
    if check and saved["differs"]:
        raise ValueError("\n".join(["the fabric differs from the files", *saved["differences"]]))


@contextmanager
def _showing_progress(client: "Client") -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    ended = threading.Event()

    def follow() -> None:
        most = 0
        with suppress(ApiError):  # the apply itself will say what is wrong
            while not ended.wait(PROGRESS_SECONDS):
                left = client.replanning()["left"]
                if most := max(most, left):
                    tell(most - left, most)

    with progress_bar("Applying") as tell:
        threading.Thread(target=follow, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
