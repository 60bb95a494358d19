"""Calls for what is going to run, and for the exceptions to timetables: blackouts, skips and moves."""

from collections.abc import Mapping, Sequence
from typing import Any

from ....config import answers
from .steps import Steps, When, call, get, get_pages, segment, send, without_none


class ForecastCalls:
    @call
    def forecast(
        self,
        first: When | None = None,
        last: When | None = None,
        *,
        zone: str | None = None,
        search: str | None = None,
        schedules: str | Sequence[str] = (),
    ) -> Steps[answers.Forecast]:
        """All that will run; by default in the next day. Both ends are included, and a bare day is read in `zone`."""
        return get("forecast", **{"from": first, "to": last}, zone=zone, search=search, schedule=schedules or None)

    @call
    def skip(self, name: str, at: When, *, note: str | None = None) -> Steps[answers.OneOffMade]:
        """`at` is the time of a firing that is still to come, or its day if it has one that day, or "next"."""
        return send("POST", f"schedules/{segment(name)}/skip", without_none(at=at, note=note))

    @call
    def move(self, name: str, at: When, to: When, *, note: str | None = None) -> Steps[answers.OneOffMade]:
        """`to` may also be a day, for the same time on that day, or a duration by which the firing is put off."""
        return send("POST", f"schedules/{segment(name)}/move", without_none(at=at, to=to, note=note))

    @call
    def undo(self, name: str, at: When) -> Steps[answers.OneOffMade]:
        """Take back a skip or a move."""
        return send("POST", f"schedules/{segment(name)}/undo", without_none(at=at))

    @call
    def blackouts(self) -> Steps[list[answers.Blackout]]:
        return get_pages("blackouts")

    @call
    def blackout(self, name: str) -> Steps[answers.Blackout]:
        return get(f"blackouts/{segment(name)}")

    @call
    def create_blackout(self, name: str, keys: Mapping[str, Any]) -> Steps[answers.Saved]:
        """`keys` are those of a definitions file, and `from` may be "now"."""
        return send("POST", "blackouts", {**keys, "name": name})

    @call
    def edit_blackout(
        self, name: str, keys: Mapping[str, Any], *, version: int | None = None, dry_run: bool = False
    ) -> Steps[answers.Saved]:
        """A key that is None loses its edit. With `version`, someone else's change is a conflict."""
        return send("PATCH", f"blackouts/{segment(name)}", dict(keys), version=version, dry_run=dry_run)

    @call
    def reset_blackout(
        self, name: str, keys: Sequence[str] = (), *, version: int | None = None, dry_run: bool = False
    ) -> Steps[answers.Saved]:
        return send("POST", f"blackouts/{segment(name)}/reset", {"keys": list(keys)}, version=version, dry_run=dry_run)

    @call
    def delete_blackout(self, name: str, *, version: int | None = None) -> Steps[answers.Saved]:
        return send("DELETE", f"blackouts/{segment(name)}", version=version)
