"""Many runs at once: their causes, and the `--all` of `run retry`, `run stop` and `run resolve`."""

import sys
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import click

from ....config import answers
from ...wording import bulk_sentence, counted, tally
from .base import chosen_tenant, connect
from .options import together
from .output import Styled, print_fields, print_json, print_table, progress_bar, say, state, warn
from .run_filters import as_flags, run_filters, undone_option, warn_of_unknown_names
from .times import moment

if TYPE_CHECKING:
    from ...client.blocking import Client

QUIET_SECONDS = 2.0  # between two lines of progress, where there is no terminal for a bar


bulk_options = together(
    click.option("--all", "everything", is_flag=True, help="Every run that the filters find, once you saw the count."),
    run_filters,
    undone_option,
    click.option("--dry-run", is_flag=True, help="With --all: show the count, and change nothing."),
    click.option("-y", "--yes", is_flag=True, help="With --all: do not ask."),
)


def is_for_all(has_run: bool, options: dict[str, Any], **for_one: object) -> bool:
    """`options` are those of `bulk_options`, and `for_one` those that do not go with them."""
    everything = options.pop("everything")
    if has_run == everything:
        raise click.UsageError("give either a run's id or --all")
    if misplaced := as_flags(for_one if everything else options):
        raise click.UsageError(f"{misplaced.split()[0]} does not go with {'--all' if everything else 'an id of a run'}")
    return bool(everything)


def act_on_all(
    action: answers.BulkVerb, as_json: bool, *, dry_run: bool, yes: bool, wait: bool = False, **asked: Any
) -> None:
    client = connect()
    count = client.count_bulk(action, dry_run=dry_run, **asked)
    if not count["total"]:
        warn_of_unknown_names(client, asked)
    if as_json and count["id"] is None:
        print_json(count)
        return
    hint = ["To take those too, name their states with --state."] * any(
        why[:4] == "are " for why in count["not_counted"]
    )
    say("\n".join([*count["summary"], *count["cautions"], *hint]), err=as_json)
    if (bulk_id := count["id"]) is None:
        return
    if not yes:
        _confirm(f"{action.title()} {'it' if count['total'] == 1 else 'them'}?")
    client.start_bulk(bulk_id)
    follow(client, bulk_id, as_json, wait)


def _confirm(question: str) -> None:
    try:
        agreed = click.confirm(question, err=True)
    except click.Abort:
        if sys.stdin.isatty():
            raise
        say(err=True)
        raise ValueError("nobody answered, so nothing was changed; add --yes") from None
    if not agreed:
        raise ValueError("nothing was changed")


def follow(client: "Client", bulk_id: int, as_json: bool, wait: bool = False) -> None:
    """With `wait`, also until its runs have finished."""
    try:
        found = _follow_action(client, bulk_id)
        if not as_json:
            say(bulk_sentence(found))
        states = _follow_runs(client, bulk_id) if wait else None
    except KeyboardInterrupt:
        warn(f"bulk action {bulk_id} goes on; `run bulk {bulk_id}` shows it, and with --cancel ends it")
        raise
    if as_json:
        print_json(found if states is None else {**found, "states": states})
    if found["state"] == "cancelled":
        raise ValueError(f"bulk action {bulk_id} was cancelled")
    if states is not None and states.keys() - {"succeeded"}:
        raise ValueError(f"not all of them succeeded: {tally(states)}; `run causes` says why")
    if states is not None and not as_json:
        say(f"{tally(states)}.")


def _follow_action(client: "Client", bulk_id: int) -> answers.BulkAction:
    told_at = time.monotonic()
    with progress_bar(f"Bulk action {bulk_id}") as advance:
        for found in client.follow_bulk(bulk_id):
            advance(done := found["moved"] + sum(found["left_out"].values()), found["total"])
            if not sys.stderr.isatty() and time.monotonic() > told_at + QUIET_SECONDS:
                say(f"Bulk action {bulk_id}: {done:,} of {found['total']:,}", err=True)
                told_at = time.monotonic()
    return found


def _follow_runs(client: "Client", bulk_id: int) -> Mapping[Any, int]:
    with progress_bar("Waiting for the runs") as advance:
        while True:
            began, found = time.monotonic(), client.bulk_states(bulk_id)
            if not found["unfinished"]:
                return found["states"]
            advance((total := sum(found["states"].values())) - found["unfinished"], total)
            time.sleep(0.2 + 5 * (time.monotonic() - began))  # counting many must not slow them down


def print_causes(causes: list[answers.Cause], filters: Mapping[str, Any], empty: str) -> None:
    """Each with the command that retries its runs."""
    tenant = {"tenant": chosen_tenant()}
    for place, cause in enumerate(causes):
        say("\n" * bool(place), Styled(counted(cause["runs"], "run"), "strong"), " ", state(cause["state"]), end=": ")
        say(cause["pattern"] or "no reason was given")
        print_fields(
            {
                "  of": tally(cause["jobs"]),
                "  ended": " to ".join(dict.fromkeys(map(moment, (cause["first_at"], cause["last_at"])))),
                "  such as": cause["example"],
                "  retry": f"jobfabric run retry --all {as_flags({**filters, 'cause': cause['id'], **tenant})}",
            }
        )
    if not causes:
        say(empty)


def print_bulk_actions(found: list[answers.BulkAction], as_json: bool) -> None:
    if as_json:
        print_json(found)
        return
    rows = (
        [each["id"], each["state"], moment(each["counted_at"]), each["requested_by"], bulk_sentence(each)]
        for each in found
    )
    print_table(["id", "state", "counted", "by", "outcome"], rows, empty="No bulk actions.", remarks=True)


def print_bulk_action(found: answers.BulkAction, now: answers.BulkStates, as_json: bool) -> None:
    if as_json:
        print_json({**found, **now})
        return
    print_fields(
        {
            "bulk action": Styled(str(found["id"]), "strong"),
            "state": found["state"],
            "outcome": bulk_sentence(found),
            "its runs now": tally(now["states"]),
            "filter": as_flags(found["filter"]),
            "note": found["note"],
            "asked by": found["requested_by"],
            "counted": moment(found["counted_at"]),
            "finished": moment(found["finished_at"]),
        }
    )
