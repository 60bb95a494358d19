import asyncio
import json
import logging
import random
import threading

import pytest
from apprise.plugins import N_MGR
from sqlalchemy import select

from jobfabric.scheduler import Conflict, NotFound, Reader, Refused, Request
from jobfabric.scheduler.notices import Channels, Notifier, ping, services
from jobfabric.scheduler.notices.pending import Pending, read_pending
from jobfabric.scheduler.notices.services import Notice
from jobfabric.scheduler.store import alerts, tables
from tests.support.receiver import Receiver
from tests.support.waiting import eventually_async

ON_SQLITE = pytest.mark.parametrize("setup", ["embedded"], indirect=True)  # where the database makes no difference


class Post:
    """Channels that lead to one receiver, each to the path of its name."""

    def __init__(self, fabric, receiver):
        self.fabric, self.receiver = fabric, receiver
        self.channels = Channels(fabric.scheduler, "default", "ada")
        self.notifier = Notifier(fabric.scheduler)

    async def add(self, *names):
        for name in names:
            await self.channels.set(name, f"json://user:hunter2@{self.receiver.address}/{name}")

    async def announce(self, *titles, to=None, tone="failure"):
        items = [("default", to, tone, title, "why", None) for title in titles]
        await self.fabric.scheduler.act(lambda turn: alerts.announce(turn.tx, items))

    async def deliver(self, after=0):
        self.fabric.now += after
        await asyncio.gather(*await self.notifier.start_deliveries())

    def messages(self, name):
        return [json.loads(body) for body in self.receiver.bodies(f"/{name}")]

    def titles(self, name):
        return [each["title"] for each in self.messages(name) if "clock" not in each["title"]]


@pytest.fixture
def post(scripted):
    with Receiver() as receiver:
        yield Post(scripted, receiver)


@ON_SQLITE
async def test_a_failure_and_its_recovery_reach_the_named_channel_or_else_the_default(scripted, post):
    await post.add("ops", "pay")
    await scripted.admin.edit_tenant("default", notify=["ops"])
    worker = await scripted.worker()
    await scripted.schedule(notify=["pay"])
    run_id = await scripted.admin.run_now("s")
    await worker.end(await eventually_async(lambda: worker.held and worker.only), "failed", reason="no funds")
    await scripted.admin.enqueue([Request("g/j")])
    await worker.end(await eventually_async(lambda: worker.held and worker.only), "failed")
    await post.deliver()
    await scripted.admin.retry(run_id)
    await worker.work_off()
    await post.deliver(after=5)

    assert post.titles("ops") == ["[default] g/j failed"]
    assert post.titles("pay") == ["[default] s failed", "[default] s has recovered"]
    assert [each["type"] for each in post.messages("pay")] == ["failure", "success"]
    assert "no funds" in post.messages("pay")[0]["message"]


async def test_notifiers_that_race_send_a_notice_once(scripted, post):
    await post.add("ops")
    await post.announce("one", to=("ops",))
    begun = await asyncio.gather(*(Notifier(scripted.scheduler).start_deliveries() for _ in range(3)))
    await asyncio.gather(*(task for tasks in begun for task in tasks))
    await post.deliver(after=1000)

    assert post.titles("ops") == ["[default] one"]


async def test_a_failing_channel_backs_off_is_reported_and_loses_nothing(scripted, post, caplog):
    caplog.set_level(logging.DEBUG)
    await post.add("ops")
    post.receiver.statuses["/ops"] = 500
    await post.announce("one", to=("ops",))
    tries = []
    for seconds in (0, 4, 1, 9, 1):
        await post.deliver(after=seconds)
        tries.append(len(post.messages("ops")))
    assert tries == [1, 1, 2, 2, 3]
    assert await scripted.alerts() == {("channel", "channel ops"): 1}
    assert "status 500" in caplog.text

    post.receiver.statuses.clear()
    await post.deliver(after=20)
    await post.deliver(after=1000)
    assert post.titles("ops") == ["[default] one"] * 4
    assert await scripted.alerts() == {}
    assert "hunter2" not in caplog.text


@ON_SQLITE
async def test_channels_that_hang_delay_no_other(post):
    slow = [f"slow{number}" for number in range(10)]
    await post.add(*slow, "zed")
    await post.announce("one", to=(*slow, "zed"))
    begun = await post.notifier.start_deliveries()
    await eventually_async(lambda: len(post.receiver.requests) == 11 and any(task.done() for task in begun))

    assert sum(task.done() for task in begun) == 1
    post.receiver.release.set()
    await asyncio.gather(*begun)


@ON_SQLITE
async def test_a_flood_is_one_digest_in_which_successes_hide_no_failure(post):
    await post.add("ops")
    await post.announce(*(f"fine {number}" for number in range(2500)), to=("ops",), tone="success")
    await post.announce("payroll failed", to=("ops",))
    await post.deliver()
    await post.deliver(after=1000)

    (digest,) = post.messages("ops")
    assert (digest["title"], digest["type"]) == ("[default] 2,501 notices", "failure")
    assert "payroll failed" in digest["message"] and "2,470 more" in digest["message"]


@ON_SQLITE
async def test_a_digest_is_cut_to_what_the_service_takes_and_keeps_its_failures(post, monkeypatch):
    monkeypatch.setattr(N_MGR["json"], "body_maxlen", 300)
    await post.add("ops")
    await post.announce(*(f"fine {number}" for number in range(20)), to=("ops",), tone="success")
    await post.announce("payroll failed", to=("ops",))
    await post.deliver()

    (digest,) = post.messages("ops")
    assert len(digest["message"]) <= 300 and "payroll failed" in digest["message"]


@ON_SQLITE
async def test_a_service_that_does_not_finish_holds_up_neither_a_test_nor_the_exit(post, monkeypatch):
    await post.add("slow")
    monkeypatch.setattr(services, "SEND_SECONDS", 0.1)
    monkeypatch.setattr(N_MGR["json"], "send", lambda *_, **__: post.receiver.release.wait(60))

    with pytest.raises(Refused, match="did not answer within"):
        await post.channels.test("slow")
    with pytest.raises(Refused, match="earlier answer"):
        await post.channels.test("slow")
    assert {thread.daemon for thread in threading.enumerate() if thread.name.startswith("notices")} == {True}


async def test_an_unknown_channel_raises_one_alert_and_no_channel_raises_none(scripted, post):
    await post.announce("unheard")
    await post.deliver()
    assert await scripted.database.read(lambda tx: tx.rows(select(tables.notices))) == []
    assert await scripted.alerts() == {}

    await scripted.admin.edit_tenant("default", notify=["ops"])
    await post.announce("one")
    for _ in range(3):
        await post.deliver()
    assert await scripted.alerts() == {("channel", "channel ops"): 1}
    await post.add("ops")
    assert await scripted.alerts() == {}


async def fail_once(fabric, worker, state="failed"):
    await fabric.admin.run_now("s")
    await worker.end(await eventually_async(lambda: worker.held and worker.only), state)


@pytest.mark.parametrize("last_step", ["the default", "its notify", "the channel"])
async def test_a_notice_that_reached_nobody_is_sent_once_there_is_a_channel(scripted, post, last_step):
    worker, reader = await scripted.worker(), Reader(scripted.scheduler, "default")
    await scripted.schedule(**({"notify": ["ops"]} if last_step == "the channel" else {}))
    status = await reader.status()
    assert (status["healthy"], status["warnings"]) == (True, ["alerts go nowhere: there is no channel"])
    await fail_once(scripted, worker)
    await post.deliver()
    if last_step != "the channel":
        await post.add("ops")
    await post.deliver()
    assert post.messages("ops") == [] and "go nowhere" in (await reader.status())["warnings"][0]

    if last_step == "the default":
        await scripted.admin.edit_tenant("default", notify=["ops"])
    elif last_step == "its notify":
        await scripted.admin.edit("schedule", "s", {"notify": ["ops"]})
    else:
        await post.add("ops")
    other = Notifier(scripted.scheduler)
    await asyncio.gather(post.deliver(), *await other.start_deliveries())
    await fail_once(scripted, worker)
    for _ in range(2):
        await post.deliver(after=1)
    assert post.titles("ops") == ["[default] s failed"]
    assert (await post.channels.list())[0]["waiting"] == 0


@ON_SQLITE
async def test_a_lost_run_is_sent_to_the_channel_that_its_schedule_names_later_and_a_closed_alert_is_not(
    scripted, post
):
    worker = await scripted.worker()
    await scripted.schedule()
    await fail_once(scripted, worker)
    await post.deliver()
    await Reader(scripted.scheduler, "default").dismiss(None)
    await fail_once(scripted, worker, "lost")
    await post.deliver()
    await post.add("ops")
    await scripted.admin.edit("schedule", "s", {"notify": ["ops"]})
    await post.deliver()
    assert [title.endswith("was lost") for title in post.titles("ops")] == [True]


@ON_SQLITE
async def test_deleting_a_failing_default_channel_announces_nothing_and_its_successor_is_told(scripted, post):
    worker = await scripted.worker()
    await scripted.schedule()
    await post.add("ops", "pager")
    await post.channels.set_default("ops", True)
    post.receiver.statuses["/ops"] = 500
    await fail_once(scripted, worker)
    for seconds in (0, 5, 10):
        await post.deliver(after=seconds)
    assert [(each["default"], each["failures"]) for each in await post.channels.list()] == [(True, 3), (False, 0)]

    await post.channels.delete("ops")
    await post.deliver()
    await post.channels.set_default("pager", True)
    assert (await Reader(scripted.scheduler, "default").tenants())[0]["notify"] == ["pager"]
    await post.deliver()
    await post.deliver(after=1000)
    assert post.titles("pager") == ["[default] s failed"]
    assert await scripted.alerts() == {("failed", "s"): 1}


@ON_SQLITE
async def test_the_alert_for_a_misspelt_default_ends_with_the_correction(scripted, post):
    await post.add("ops")
    await scripted.admin.edit_tenant("default", notify=["osp"])
    await post.announce("one")
    await post.deliver()
    assert await scripted.alerts() == {("channel", "channel osp"): 1}
    await scripted.admin.edit_tenant("default", notify=["ops"])
    await post.deliver()
    assert await scripted.alerts() == {}
    assert (await Reader(scripted.scheduler, "default").status())["warnings"] == []


@ON_SQLITE
async def test_a_taken_name_and_a_web_address_are_refused_with_the_way_forward(scripted, post):
    await post.add("ops")
    with pytest.raises(Conflict, match="already a channel"):
        await post.channels.set("ops", "json://127.0.0.1/other", new=True)
    with pytest.raises(Refused, match="write jsons:// in place of https://"):
        await post.channels.set("ops", "https://127.0.0.1/hook")
    await post.channels.set("ops", "json://127.0.0.1/other")
    entry = (await Reader(scripted.scheduler, "default").audit())["items"][0]
    assert entry["before"] != entry["after"]


async def test_a_channel_is_tested_listed_and_deleted_without_showing_its_url(scripted, post):
    await post.add("ops")
    await post.channels.test("ops")
    post.receiver.statuses["/ops"] = 403
    with pytest.raises(Refused, match="status 403"):
        await post.channels.test("ops")
    assert await post.channels.list() == [
        {"name": "ops", "url": "json://***", "default": False, "failures": 0, "waiting": 0}
    ]
    with pytest.raises(NotFound):
        await Channels(scripted.scheduler, "system", "bob").delete("ops")
    await post.channels.delete("ops")

    trail = (await Reader(scripted.scheduler, "default").audit())["items"]
    assert [entry["action"] for entry in trail] == ["channel.delete", "channel.test", "channel.test", "channel.set"]
    assert [entry["after"] for entry in trail[1:3]] == ["failed: the service answered with status 403", "delivered"]
    assert "hunter2" not in str(trail)
    assert await post.channels.list() == []


@ON_SQLITE
async def test_bad_urls_and_those_that_reach_into_the_machine_are_refused(scripted, post, tmp_path):
    template = tmp_path / "template.json"
    template.write_text("{}")
    with_file = f"slack://T1JJ3T3L2/A1BRTD4JD/hunter2lazkcOXrIdevi7FQ?template={template}"
    for url in (
        "",
        "hunter2",
        "nope://hunter2",
        "json://[hunter2",
        "json://a\nb",
        "syslog://",
        "cups://Office",
        with_file,
    ):
        with pytest.raises(Refused) as refusal:
            await post.channels.set("ops", url)
        assert "hunter2" not in str(refusal.value)
    assert await post.channels.list() == []

    system = Channels(scripted.scheduler, "system", "root")
    await system.set("log", "syslog://")
    await system.set("chat", with_file)
    assert len(await system.list()) == 2


@ON_SQLITE
async def test_the_ping_is_sent_only_while_healthy(scripted, post, monkeypatch):
    url = f"http://{post.receiver.address}/ping"
    await ping(scripted.scheduler, url)
    with monkeypatch.context() as patch:
        patch.setattr(type(scripted.bus), "connected", False, raising=False)
        patch.setitem(vars(scripted.bus), "connected", False)
        await ping(scripted.scheduler, url)

    assert post.receiver.requests == [("/ping", b"")]


def test_every_pending_notice_is_accounted_for_once():
    chance, pending, added, sent = random.Random(7), Pending(), 0, 0
    for _ in range(300):
        batch = pending.next_batch().without(Pending())
        new = [(0.0, Notice(chance.choice(["failure", "success"]), "t", "b"))] * chance.choice([0, 0, 1, 3, 80])
        pending.add(new)
        added += len(new)
        if chance.random() < 0.7:
            sent += batch.size
            pending = read_pending(pending.without(batch).to_text())
        assert sent + pending.size == added and len(pending.notices) <= 60
