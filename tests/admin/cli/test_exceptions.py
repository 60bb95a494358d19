"""Blackouts, skips, moves and the forecast from the command line."""

import tomllib
from datetime import UTC, datetime

from icalendar import Calendar

from tests.support.fabric import Fabric

YEAR = datetime.now(UTC).year + 2
FILE = f"""
[blackouts.weekend]
from = "saturday"
to = "sunday"
schedules = ["elsewhere"]

[blackouts.year-end]
from = {YEAR}-12-20T18:00:00
to = {YEAR}-12-26
zone = "Europe/Berlin"

[schedules.payday]
job = "g/j"
when = "monthly on 25 at 09:00"
zone = "Europe/Berlin"
from = {YEAR}-10-01
"""


def test_from_a_file_to_a_calendar_program(jobfabric, tmp_path):
    path = jobfabric.write("a.toml", FILE)
    bad = jobfabric.write("bad.toml", FILE.replace('"sunday"', '"later"'))
    assert "bad.toml, line 4: blackouts.weekend.to: 'later' is no time" in jobfabric.error("check", bad)
    with Fabric(tmp_path / "server") as fabric:
        jobfabric.env |= {"JOBFABRIC_URL": fabric.url, "JOBFABRIC_TOKEN": fabric.token}
        assert "1 schedule and 2 blackouts" in jobfabric.text("apply", path)
        exported = jobfabric.write("b.toml", jobfabric.text("export"))
        assert tomllib.loads(exported.read_text())["blackouts"]["year-end"]["from"] == f"{YEAR}-12-20T18:00:00"
        assert jobfabric.json("apply", exported)["changes"] == []
        assert f"{YEAR}-12-27 00:00:00 CET  every schedule" in jobfabric.text("blackout", "list")

        assert "is empty" in jobfabric.error(
            "blackout", "create", "b", "--from=now", "--to=1h", "--schedules=", status=2
        )
        assert Calendar.from_ical(
            jobfabric.text("forecast", "--from", f"{YEAR}-01-01 12:00", "--to", "0s", "--ical")
        ).subcomponents
        for at in "next", f"payday@{YEAR}1125T080000Z":
            assert "will be skipped" in jobfabric.text("schedule", "skip", "payday", "--at", at)
            assert "no longer skipped" in jobfabric.text("schedule", "skip", "payday", "--at", "next", "--undo")
        assert "will be skipped" in jobfabric.text("schedule", "skip", "payday", "--at", "next")
        moved = jobfabric.text("schedule", "move", "payday", "--at", f"{YEAR}-11-25", "--to", "14:30", "--note", "a;b")
        assert f"is moved to {YEAR}-11-25 14:30 CET" in moved
        span = "forecast", "--from", f"{YEAR}-10-01", "--to", f"{YEAR}-12-31", "--zone", "Europe/Berlin"
        runs, skipped, *_ = jobfabric.text(*span).split("\n\n")
        assert f"{YEAR}-12-27 00:00:00 CET  payday    {YEAR}-12-25     held by the blackout year-end" in runs
        assert "2 runs" in runs and f"{YEAR}-10-25 09:00:00" in skipped
        events = Calendar.from_ical(jobfabric.text(*span, "--ical")).events
        assert events[0].start == datetime(YEAR, 11, 25, 13, 30, tzinfo=UTC) and "a;b" in events[0]["description"]
        assert events[0]["sequence"] > 0
        assert len({event["uid"] for event in events}) == len(events)
        assert "out of range" in jobfabric.error("forecast", "--from", "9999-12-28", "--to", "30d")
