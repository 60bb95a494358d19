"""The calls about definitions, the registry, health and access."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from ...config import answers as a
from .requests import When, get, given, listing, part, send
from .steps import Steps, call


class Administration:
    @call
    def apply(
        self,
        definitions: Mapping[str, Any],
        *,
        source: str = "default",
        prune: bool = False,
        dry_run: bool = False,
        stop_running: bool = False,
    ) -> Steps[a.Saved]:
        """`definitions` is the content of a definitions file. All of it is applied, or none."""
        options = {"source": source, "prune": prune, "dry_run": dry_run, "stop_running": stop_running}
        return send("POST", "apply", dict(definitions), **options)

    @call
    def export(self) -> Steps[a.Exported]:
        """What `apply` and `create` have defined, with the edits on top."""
        return get("export")

    @call
    def replanning(self) -> Steps[a.Replanning]:
        """How far a large `apply` has still to go."""
        return get("replanning")

    @call
    def calendars(self) -> Steps[list[a.Calendar]]:
        return listing("calendars")

    @call
    def calendar(self, name: str) -> Steps[a.Calendar]:
        return get(f"calendars/{part(name)}")

    @call
    def calendar_days(self, name: str, first: date | str, last: date | str) -> Steps[list[a.CalendarDay]]:
        """Both ends are included."""
        return listing(f"calendars/{part(name)}/days", **{"from": first, "to": last})

    @call
    def create_calendar(self, name: str, keys: Mapping[str, Any]) -> Steps[a.Saved]:
        return send("POST", "calendars", {**keys, "name": name})

    @call
    def edit_calendar(
        self, name: str, keys: Mapping[str, Any], *, version: int | None = None, stop_running: bool = False
    ) -> Steps[a.Saved]:
        """A key that is None loses its edit. With `version`, someone else's change is a conflict."""
        return send("PATCH", f"calendars/{part(name)}", dict(keys), version=version, stop_running=stop_running)

    @call
    def reset_calendar(self, name: str, keys: Sequence[str] = (), *, version: int | None = None) -> Steps[a.Saved]:
        return send("POST", f"calendars/{part(name)}/reset", {"keys": list(keys)}, version=version)

    @call
    def delete_calendar(self, name: str, *, version: int | None = None) -> Steps[a.Saved]:
        return send("DELETE", f"calendars/{part(name)}", version=version)

    @call
    def jobs(self) -> Steps[list[a.Job]]:
        return listing("jobs")

    @call
    def job(self, name: str) -> Steps[a.Job]:
        return get("jobs/" + "/".join(map(part, name.split("/"))))

    @call
    def groups(self) -> Steps[list[a.Group]]:
        return listing("groups")

    @call
    def tie_group(self, name: str, broker_user: str | None) -> Steps[a.Group]:
        """From now on only this broker user may register the group; with None, anyone."""
        return send("PUT", f"groups/{part(name)}", {"broker_user": broker_user})

    @call
    def workers(self, *, gone: bool = False) -> Steps[list[a.Worker]]:
        """With `gone`, also the latest of those that have left or were lost."""
        return listing("workers", gone=gone)

    @call
    def status(self) -> Steps[a.Status]:
        return get("status")

    @call
    def overview(self) -> Steps[a.Overview]:
        return get("overview")

    @call
    def alerts(self, *, closed: bool = False, limit: int | None = 100) -> Steps[list[a.Alert]]:
        """The open ones, newest first; with `closed`, also those that recovered or were dismissed."""
        return listing("alerts", limit, closed=closed)

    @call
    def dismiss_alert(self, alert_id: int) -> Steps[a.Dismissed]:
        return send("POST", f"alerts/{alert_id:d}/dismiss")

    @call
    def dismiss_all_alerts(self) -> Steps[a.Dismissed]:
        return send("POST", "alerts/dismiss")

    @call
    def audit(
        self, *, subject: str | None = None, actor: str | None = None, action: str | None = None, limit: int | None = 50
    ) -> Steps[list[a.AuditEntry]]:
        """Newest first."""
        return listing("audit", limit, subject=subject, actor=actor, action=action)

    @call
    def channels(self) -> Steps[list[a.Channel]]:
        return listing("channels")

    @call
    def set_channel(self, name: str, url: str) -> Steps[None]:
        """`url` is one of Apprise's."""
        return send("PUT", f"channels/{part(name)}", {"url": url})

    @call
    def delete_channel(self, name: str) -> Steps[None]:
        return send("DELETE", f"channels/{part(name)}")

    @call
    def test_channel(self, name: str) -> Steps[None]:
        """Send it a notice now."""
        return send("POST", f"channels/{part(name)}/test")

    @call
    def tenants(self) -> Steps[list[a.Tenant]]:
        return listing("tenants")

    @call
    def create_tenant(self, name: str, description: str = "") -> Steps[a.Tenant]:
        return send("POST", "tenants", {"name": name, "description": description}, tenant=None)

    @call
    def edit_tenant(
        self, name: str, *, description: str | None = None, notify: Sequence[str] | None = None
    ) -> Steps[a.Tenant]:
        """`notify` names the channels of schedules that name none."""
        return send("PATCH", f"tenants/{part(name)}", given(description=description, notify=notify))

    @call
    def deactivate_tenant(self, name: str) -> Steps[a.Tenant]:
        return send("POST", f"tenants/{part(name)}/deactivate")

    @call
    def activate_tenant(self, name: str) -> Steps[a.Tenant]:
        return send("POST", f"tenants/{part(name)}/activate")

    @call
    def tokens(self) -> Steps[list[a.Token]]:
        return listing("tokens")

    @call
    def create_token(self, name: str, role: str, *, expires: When | None = None) -> Steps[a.NewToken]:
        """`expires` may also be a duration from now, such as "90d"."""
        return send("POST", "tokens", given(name=name, role=role, expires=expires))

    @call
    def revoke_token(self, name: str) -> Steps[a.Token]:
        """By its name or its id."""
        return send("DELETE", f"tokens/{part(name)}")

    @call
    def me(self) -> Steps[a.Identity]:
        return get("me")

    @call
    def create_sign_in_code(self) -> Steps[a.SignInCode]:
        """A code that signs one browser in to the console with this token, within a few minutes."""
        return send("POST", "sign-in-codes")
