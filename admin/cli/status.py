"""`jobfabric status`."""

import click

from ..wording import judge, tally
from .shared.base import command, connect
from .shared.options import json_option
from .shared.output import Styled, print_fields, print_json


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
        # A monitor that asks every few seconds is spared the day's counts.
        verdict = judge(found, client.overview()["ended"]).headline if found["healthy"] and not check else None
        print_fields(
            {
                "health": Styled("healthy", "good") if found["healthy"] else Styled("unhealthy", "bad"),
                "verdict": verdict,
                "problems": "\n".join(found["problems"]),
                "see why": "jobfabric run causes" if found["undone"].keys() - {"late", "waiting"} else None,
                "warnings": Styled("\n".join(found["warnings"]), "doubtful") if found["warnings"] else None,
                "server": client.url,
                "tenant": found["tenant"],
                "database": found["database"] if found["database_ok"] else Styled("out of reach", "bad"),
                "bus": "connected" if found["broker_ok"] else Styled("out of reach", "bad"),
                "workers": found["workers"],
                "schedules": tally(found["schedules"]) or "none",
                "unfinished runs": tally(found["runs"]) or "none",
                "paused jobs": Styled(", ".join(found["paused_jobs"]), "doubtful") if found["paused_jobs"] else None,
                "held by a pause": Styled(f"{found['held_back']:,}", "doubtful") if found["held_back"] else None,
                "held by a blackout": f"{found['in_blackout']:,}" if found["in_blackout"] else None,
                "open alerts": Styled(f"{found['open_alerts']:,}", "bad" if found["open_alerts"] else None),
            }
        )
    if check and not found["healthy"]:
        raise ValueError(f"unhealthy: {'; '.join(found['problems'])}")
