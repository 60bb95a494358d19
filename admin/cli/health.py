"""Whether the fabric is well, and who works for it."""

from collections.abc import Mapping

import click

from .declaring import command, connect, json_option
from .output import Styled, print_fields, print_json, print_table, state
from .times import moment


@command(examples=["status", "status --check"])
@click.option("--check", is_flag=True, help="Exit with 1 unless it is healthy, for monitors.")
@json_option
def status(check: bool, as_json: bool) -> None:
    """Show overall health."""
    client = connect()
    found = client.status()
    if as_json:
        print_json(found)
    else:
        print_fields(
            {
                "health": Styled("healthy", "good") if found["healthy"] else Styled("unhealthy", "bad"),
                "problems": "\n".join(found["problems"]),
                "server": client.url,
                "tenant": found["tenant"],
                "database": found["database"] if found["database_ok"] else Styled("out of reach", "bad"),
                "bus": "connected" if found["broker_ok"] else Styled("out of reach", "bad"),
                "workers": found["workers"],
                "schedules": _tally(found["schedules"]),
                "unfinished runs": _tally(found["runs"]),
                "open alerts": Styled(f"{found['open_alerts']:,}", "bad" if found["open_alerts"] else None),
            }
        )
    if check and not found["healthy"]:
        raise ValueError(f"unhealthy: {'; '.join(found['problems'])}")


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"


@command(examples=["workers", "workers --all"])
@click.option("--all", "gone", is_flag=True, help="Also the latest of those that have left or were lost.")
@json_option
def workers(gone: bool, as_json: bool) -> None:
    """List the live workers."""
    found = connect().workers(gone=gone)
    if as_json:
        print_json(found)
        return
    rows = (
        [
            each["id"],
            state(each["state"]),
            each["running"],
            moment(each["started_at"]),
            ", ".join(each["groups"]),
            ", ".join(each["labels"]),
        ]
        for each in found
    )
    print_table(["worker", "state", "running", "started", "job groups", "labels"], rows, empty="No workers.")
