"""Calls about the registry, health, alerts and access."""

from collections.abc import Sequence
from urllib.parse import quote

from ....config import answers
from .steps import Steps, When, call, get, get_pages, segment, segments, send, without_none


class AdministrationCalls:
    @call
    def jobs(self) -> Steps[list[answers.Job]]:
        return get_pages("jobs")

    @call
    def job(self, name: str) -> Steps[answers.Job]:
        return get(f"jobs/{segments(name)}")

    @call
    def remove_job(self, name: str) -> Steps[answers.RemovedJob]:
        """Forget a job that no worker offers, with its default schedule in every tenant."""
        return send("DELETE", f"jobs/{segments(name)}")

    @call
    def limits(self) -> Steps[list[answers.Limit]]:
        return get_pages("limits")

    @call
    def set_limit(
        self, name: str, *, rate: str | None = None, burst: int | None = None, concurrency: int | None = None
    ) -> Steps[answers.Limit]:
        """Override what the jobs declare, in every tenant. What is left out stays as it is."""
        change = without_none(rate=rate, burst=burst, concurrency=concurrency)
        return send("PATCH", f"limits/{segments(name)}", change)

    @call
    def reset_limit(self, name: str) -> Steps[answers.Limit]:
        return send("DELETE", f"limits/{segments(name)}")

    @call
    def groups(self) -> Steps[list[answers.Group]]:
        return get_pages("groups")

    @call
    def tie_group(self, name: str, broker_user: str | None) -> Steps[answers.Group]:
        """From now on only this broker user may register the group; with None, anyone."""
        return send("PUT", f"groups/{segment(name)}", {"broker_user": broker_user})

    @call
    def workers(self, *, gone: bool = False) -> Steps[list[answers.Worker]]:
        """With `gone`, also the latest of those that have left or were lost."""
        return get_pages("workers", gone=gone)

    @call
    def status(self) -> Steps[answers.Status]:
        return get("status")

    @call
    def overview(self) -> Steps[answers.Overview]:
        return get("overview")

    @call
    def alerts(self, *, closed: bool = False, limit: int | None = 100) -> Steps[list[answers.Alert]]:
        """The open ones, newest first; with `closed`, also those that recovered or were dismissed."""
        return get_pages("alerts", limit, closed=closed)

    @call
    def alert(self, alert_id: int) -> Steps[answers.Alert]:
        return get(f"alerts/{segment(str(alert_id))}")

    @call
    def alert_runs(self, alert_id: int, *, limit: int | None = 100) -> Steps[list[answers.Run]]:
        """The runs that keep an alert open, newest first."""
        return get_pages(f"alerts/{segment(str(alert_id))}/runs", limit)

    @call
    def dismiss_alert(self, alert_id: int, *more: int, seen: When | None = None) -> Steps[answers.Dismissed]:
        """Close alerts and settle their runs. Give as `seen` the `last_at` that you read, to spare later runs."""
        return send("POST", "alerts/dismiss", without_none(ids=[alert_id, *more], seen=seen))

    @call
    def dismiss_all_alerts(self, *, seen: When | None = None) -> Steps[answers.Dismissed]:
        return send("POST", "alerts/dismiss", without_none(seen=seen))

    @call
    def audit(
        self,
        *,
        subject: str | None = None,
        actor: str | None = None,
        action: str | None = None,
        since: When | None = None,
        until: When | None = None,
        limit: int | None = 50,
    ) -> Steps[list[answers.AuditEntry]]:
        """Newest first."""
        return get_pages("audit", limit, subject=subject, actor=actor, action=action, since=since, until=until)

    @call
    def channels(self) -> Steps[list[answers.Channel]]:
        return get_pages("channels")

    @call
    def set_channel(self, name: str, url: str) -> Steps[None]:
        """`url` is one of Apprise's."""
        return send("PUT", f"channels/{segment(name)}", {"url": url})

    @call
    def set_default_channel(self, name: str, default: bool = True) -> Steps[None]:
        """Add a channel to those that get the alerts of schedules that name none, or take it out."""
        return send("PUT" if default else "DELETE", f"channels/{segment(name)}/default")

    @call
    def delete_channel(self, name: str) -> Steps[None]:
        return send("DELETE", f"channels/{segment(name)}")

    @call
    def test_channel(self, name: str) -> Steps[None]:
        """Send it a notice now."""
        return send("POST", f"channels/{segment(name)}/test")

    @call
    def tenants(self) -> Steps[list[answers.Tenant]]:
        return get_pages("tenants")

    @call
    def create_tenant(self, name: str, description: str = "") -> Steps[answers.Tenant]:
        return send("POST", "tenants", {"name": name, "description": description}, tenant=None)

    @call
    def edit_tenant(
        self, name: str, *, description: str | None = None, notify: Sequence[str] | None = None
    ) -> Steps[answers.Tenant]:
        """`notify` names the channels of schedules that name none."""
        return send("PATCH", f"tenants/{segment(name)}", without_none(description=description, notify=notify))

    @call
    def deactivate_tenant(self, name: str) -> Steps[answers.Tenant]:
        return send("POST", f"tenants/{segment(name)}/deactivate")

    @call
    def activate_tenant(self, name: str) -> Steps[answers.Tenant]:
        return send("POST", f"tenants/{segment(name)}/activate")

    @call
    def tokens(self) -> Steps[list[answers.Token]]:
        return get_pages("tokens")

    @call
    def create_token(
        self,
        name: str,
        role: str,
        *,
        expires: When | None = None,
        jobs: Sequence[str] | None = None,
        schedules: Sequence[str] | None = None,
        approves: bool | None = None,
    ) -> Steps[answers.NewToken]:
        """`expires` may also be a duration from now, such as "90d". Patterns such as "shop/*" narrow the token."""
        rights = without_none(role=role, jobs=jobs, schedules=schedules, approves=approves)
        return send("POST", "tokens", without_none(name=name, expires=expires) | rights)

    @call
    def revoke_token(self, name: str) -> Steps[answers.RevokedToken]:
        """By its name or its id."""
        return send("DELETE", f"tokens/{segment(name)}")

    @call
    def grants(self) -> Steps[list[answers.Grant]]:
        return get_pages("grants")

    @call
    def create_grant(
        self,
        group: str,
        role: str,
        *,
        jobs: Sequence[str] | None = None,
        schedules: Sequence[str] | None = None,
        approves: bool | None = None,
    ) -> Steps[answers.NewGrant]:
        """Give the members of a group of the identity provider a role in the tenant."""
        return send(
            "POST", "grants", without_none(group=group, role=role, jobs=jobs, schedules=schedules, approves=approves)
        )

    @call
    def revoke_grant(self, group: str) -> Steps[list[answers.Grant]]:
        """All grants of a group, or one by its id."""
        name = quote(group, safe="") if "/" in group else segment(group)  # some providers name groups by their paths
        page: answers.Page[answers.Grant] = yield from send("DELETE", f"grants/{name}")
        return page["items"]

    @call
    def sign_in_methods(self) -> Steps[answers.SignInMethods]:
        return get("sign-in-methods")

    @call
    def sign_out(self) -> Steps[None]:
        """End the sign-in that `jobfabric login` made. A token is left as it is."""
        return send("DELETE", "session")

    @call
    def me(self) -> Steps[answers.Identity]:
        return get("me")

    @call
    def create_sign_in_code(self) -> Steps[answers.SignInCode]:
        """A code that signs one browser in to the console with this token, within a few minutes."""
        return send("POST", "sign-in-codes")
