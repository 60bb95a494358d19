"""A tenant's channels: the named addresses that its notices go to."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
from sqlalchemy import bindparam, delete, insert, select, update

from ...config import check_name
from ...config.answers import Channel
from ..definitions.draft import Draft
from ..definitions.tenants import edit_tenant, find_tenant
from ..errors import Conflict, NotFound, Refused
from ..rules.policy import read_policy
from ..service import Scheduler
from ..store import audit
from ..store.channel_urls import NO_KEY, WRONG_KEY, open_url, seal_url
from ..store.queries import Query, change
from ..store.tables import channels, key_of, plans
from ..store.transaction import Tx
from ..turn.turn import Turn
from . import services, unheard
from .deliveries import recover_channel_alerts
from .pending import read_pending

MAX_CHANNELS = 200  # of one tenant

_ALL = select(channels).where(channels.c.tenant == bindparam("tenant")).order_by(channels.c.key)
_URLS = Query(_ALL.with_only_columns(channels.c.name, channels.c.url), lambda name, url: (str(name), str(url)))
_WAITING = Query(select(channels.c.waiting).where(channels.c.key == bindparam("key")), read_pending)
_NOTIFYING = (
    select(plans.c.name, plans.c.policy)
    .where(plans.c.tenant == bindparam("tenant"), plans.c.policy.contains('"notify":["'))
    .order_by(plans.c.key)
)
_DELETE = change(delete(channels).where(channels.c.key == bindparam("key")))


@dataclass(frozen=True, slots=True)
class Channels:
    """What one person does to a tenant's channels. A URL goes in whole, and comes out only as its scheme."""

    scheduler: Scheduler
    tenant: str
    actor: str

    async def list(self) -> list[Channel]:
        rows, defaults = await self.scheduler.database.read(
            lambda tx: (tx.rows(_ALL, tenant=self.tenant), self._defaults(tx))
        )
        return [
            Channel(
                name=row.name,
                url=services.conceal(row.url),
                default=row.name in defaults,
                failures=row.tries,
                waiting=read_pending(row.waiting).size,
            )
            for row in rows
        ]

    async def named_by(self) -> Mapping[str, Sequence[str]]:
        """By channel, the schedules that name it."""
        found = defaultdict(list)
        for name, policy in await self.scheduler.database.read(lambda tx: tx.rows(_NOTIFYING, tenant=self.tenant)):
            for channel in read_policy(policy).notify or ():
                found[channel].append(name)
        return dict(found)

    async def set(self, name: str, url: str, *, new: bool = False) -> None:
        """What is waiting for a channel of this name goes to the new URL at once. With `new`, it must have none."""
        key, url = key_of(self.tenant, check_name("channel", name)), url.strip()
        try:
            await services.check_url(self.tenant, url)
        except Refused as refusal:
            raise Refused(str(refusal), "url") from None
        if not (keyring := self.scheduler.keyring):
            raise Refused(f"a channel's URL is stored only encrypted, and there is no key; {NO_KEY}")

        def save(turn: Turn) -> None:
            find_tenant(turn.tx, self.tenant)
            urls = self._urls(turn.tx)
            fresh = {"url": seal_url(keyring, key, url), "send_at": 0, "tries": 0}
            if name in urls and new:
                raise Conflict(
                    f"there is already a channel {name!r}; choose another name, or change its address", "name"
                )
            if name in urls:
                turn.tx.execute(update(channels).where(channels.c.key == key).values(fresh))
            elif len(urls) < MAX_CHANNELS:
                turn.tx.execute(insert(channels).values(key=key, tenant=self.tenant, name=name, **fresh))
            else:
                raise Refused(f"a tenant has at most {MAX_CHANNELS} channels; delete one first")
            recover_channel_alerts(turn, [(self.tenant, name)])
            self._audit(
                turn.tx, "set", name, urls.get(name) and (open_url(keyring, key, urls[name]) or urls[name]), url
            )

        await self.scheduler.act(save)

    async def set_default(self, name: str, default: bool) -> None:
        """Add a channel to the tenant's defaults, or take one out, whatever else they are by now."""

        def change(draft: Draft) -> None:
            if default:
                self._url(draft.tx, name)
            names = self._defaults(draft.tx)
            if default != (name in names):
                edit_tenant(draft, self.tenant, notify=[*names, name] if default else [n for n in names if n != name])

        await self.scheduler.define(change, self.actor)

    async def delete(self, name: str) -> None:
        """It stops being a default. Open alerts that only it was to get are sent once they have another channel."""
        key = key_of(self.tenant, name)

        def remove(turn: Turn) -> None:
            waiting = turn.tx.ask(_WAITING, key=key)
            self._audit(turn.tx, "delete", name, self._url(turn.tx, name), None)
            (pending,) = waiting.get()
            turn.tx.write(_DELETE, key=key)
            recover_channel_alerts(turn, [(self.tenant, name)], announced=False)
            if pending.size:
                unheard.mark_stranded(turn.tx, self.tenant, min((at for at, _ in pending.notices), default=0))

        await self.scheduler.act(remove)
        await self.set_default(name, False)

    async def test(self, name: str) -> None:
        """Send a notice now, and raise `Refused` if it was not delivered."""

        async def record(outcome: str) -> None:
            entry = audit.Entry(self.tenant, self.actor, "channel.test", name, None, audit.text(outcome))
            await self.scheduler.database.write(lambda tx: audit.record(tx, [entry]))

        stored = await self.scheduler.database.read(lambda tx: self._url(tx, name))
        if (url := open_url(self.scheduler.keyring, key_of(self.tenant, name), stored)) is None:
            raise Refused(f"the scheduler's key does not open the URL of the channel {name!r}; {WRONG_KEY}")
        notice = services.Notice("info", "A test from jobfabric", f"{self.actor} is testing the channel {name}.")
        try:
            await services.send(self.tenant, url, notice)
        except services.Undelivered as cause:
            await record(f"failed: {cause}")
            raise Refused(f"the test did not reach the channel {name!r}: {cause}; check its URL") from None
        await record("delivered")

    def _defaults(self, tx: Tx) -> tuple[str, ...]:
        return tuple(msgspec.json.decode(find_tenant(tx, self.tenant).notify))

    def _urls(self, tx: Tx) -> dict[str, str]:
        return dict(tx.read(_URLS, tenant=self.tenant))

    def _url(self, tx: Tx, name: str) -> str:
        if (url := self._urls(tx).get(name)) is None:
            raise NotFound(f"there is no channel {name!r}; `jobfabric channel list` shows those there are")
        return url

    def _audit(self, tx: Tx, action: str, name: str, *urls: str | None) -> None:
        shown = [url and services.conceal(url) for url in urls]
        if shown[0] == shown[1] and urls[0] != urls[1]:
            shown[1] = f"{shown[1]} (another address)"
        before, after = (audit.text(url and {"url": url}) for url in shown)
        audit.record(tx, [audit.Entry(self.tenant, self.actor, f"channel.{action}", name, before, after)])
