"""Calls that read and change calendars and whole sets of definitions."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from ....config import answers
from .steps import Steps, When, call, get, get_pages, segment, send


class DefinitionCalls:
    @call
    def apply(
        self,
        definitions: Mapping[str, Any],
        *,
        source: str | None = None,
        files: Mapping[str, Mapping[str, Sequence[str]]] | None = None,
        prune: bool = False,
        allow_empty: bool = False,
        dry_run: bool = False,
        stop_running: bool = False,
        again: bool = False,
    ) -> Steps[answers.Saved]:
        """`definitions` is the content of a definitions file. All of it is applied, or none.

        `prune` needs a `source`, or `files`: for each of several sources, the names of its "calendars" and "schedules".
        With `again`, a firing that is moved runs although its period has had a run.
        """
        body = {**definitions, "files": files} if files else dict(definitions)
        options = {"source": source, "prune": prune, "dry_run": dry_run, "stop_running": stop_running}
        return send("POST", "apply", body, **options, allow_empty=allow_empty, again=again)

    @call
    def export(self, *, source: str | None = None) -> Steps[answers.Exported]:
        """What `apply` and `create` have defined, with the edits on top. With a `source`, only what that applied."""
        return get("export", source=source)

    @call
    def replanning(self) -> Steps[answers.Replanning]:
        """How far a large `apply` has still to go."""
        return get("replanning")

    @call
    def preview(
        self, keys: Mapping[str, Any], *, after: When | None = None, count: int | None = None
    ) -> Steps[answers.Preview]:
        """`keys` has `when`, and may have `zone`, a stored `calendar`, `on_closed_day`, `shift`, `from` and `to`."""
        return get("preview", **keys, after=after, count=count)

    @call
    def calendars(self) -> Steps[list[answers.Calendar]]:
        return get_pages("calendars")

    @call
    def calendar(self, name: str) -> Steps[answers.Calendar]:
        return get(f"calendars/{segment(name)}")

    @call
    def calendar_days(self, name: str, first: date | str, last: date | str) -> Steps[list[answers.CalendarDay]]:
        """Both ends are included."""
        return get_pages(f"calendars/{segment(name)}/days", **{"from": first, "to": last})

    @call
    def create_calendar(self, name: str, keys: Mapping[str, Any]) -> Steps[answers.Saved]:
        return send("POST", "calendars", {**keys, "name": name})

    @call
    def edit_calendar(
        self,
        name: str,
        keys: Mapping[str, Any],
        *,
        version: int | None = None,
        stop_running: bool = False,
        again: bool = False,
        dry_run: bool = False,
    ) -> Steps[answers.Saved]:
        """A key that is None loses its edit. With `version`, someone else's change is a conflict."""
        return send(
            "PATCH",
            f"calendars/{segment(name)}",
            dict(keys),
            version=version,
            stop_running=stop_running,
            again=again,
            dry_run=dry_run,
        )

    @call
    def reset_calendar(
        self,
        name: str,
        keys: Sequence[str] = (),
        *,
        version: int | None = None,
        again: bool = False,
        dry_run: bool = False,
    ) -> Steps[answers.Saved]:
        return send(
            "POST",
            f"calendars/{segment(name)}/reset",
            {"keys": list(keys)},
            version=version,
            again=again,
            dry_run=dry_run,
        )

    @call
    def delete_calendar(self, name: str, *, version: int | None = None) -> Steps[answers.Saved]:
        return send("DELETE", f"calendars/{segment(name)}", version=version)
