"""Finding runs. An answer is the same whether or not the search index has come to them."""

from functools import partial
from random import Random

import pytest
from sqlalchemy import delete

from jobfabric.broker.messages import JobSpec, Update
from jobfabric.scheduler import Reader, Request
from jobfabric.scheduler.rules.causes import as_stored, pattern_of
from jobfabric.scheduler.rules.scope import Scope
from jobfabric.scheduler.service.indexer import Indexer
from jobfabric.scheduler.store import search, tables
from jobfabric.scheduler.views import RunFilter, matches
from tests.scheduler.office import embedded, seconds
from tests.scheduler.test_families import a_parent, end, enqueue

JOBS = ("g/j", "g/k")
REASONS = ("OSError: Connection REFUSED by db-{}", "ValueError: order {} is 100% Überfällig")


async def index(fabric):
    for block in await fabric.database.read(search.unindexed):
        await Indexer(fabric.database).index(block)
    assert await fabric.database.read(search.unindexed) == []


async def ids(reader, limit=100, **wanted):
    """From page after page."""
    found, cursor = [], None
    while cursor or not found:
        page = await reader.runs(RunFilter(**wanted), limit=limit, cursor=cursor)
        found, cursor = [*found, page["items"]], page["next_cursor"]
    return [run["id"] for items in found for run in items]


async def a_mixed_day(office, dice):
    """Runs that succeed, fail and wait, in several blocks, with planned times that do not follow their numbers."""
    fabric, worker = office.fabric, await office.hire(JobSpec("j"), JobSpec("k"), slots=1000)
    for _ in range(12):
        requests = [
            Request(
                dice.choice(JOBS),
                params={"customer": dice.randrange(4), "region": dice.choice(("eu", "us"))},
                at=fabric.now + dice.randrange(-3 * 86400, 86400),
            )
            for _ in range(15)
        ]
        await fabric.operator(dice.choice(["default"] * 5 + ["other"])).enqueue(requests)
        await fabric.scheduler.act(lambda turn: [turn.new_number() for _ in range(950)])
    await fabric.settle()
    outcomes = [
        Update(start.run, start.binding, "failed", fabric.now, fabric.now, retry=False, reason=why.format(start.run))
        if (why := dice.choice((*REASONS, None, None)))
        else Update(start.run, start.binding, "succeeded", fabric.now, fabric.now)
        for start in worker.held.values()
    ]
    await worker.report(*outcomes)


def a_filter(dice, now):
    choices = {
        "job": JOBS,
        "states": (["failed"], ["waiting"], ["succeeded"], ["failed", "waiting"], ["lost"]),
        "date": ("2027-02-28", "2027-03-01"),
        "params": ([("customer", "1")], [("region", "eu")], [("region", "us"), ("customer", "2")]),
        "error": ("refused", "ÜBERFÄLLIG 100%", "refused order", "_"),
        "since": (now - 86400,),
        "until": (now - 40_000,),
        "ended_since": (now - 1, now + 1),
    }
    return {name: dice.choice(choices[name]) for name in dice.sample(sorted(choices), dice.randrange(1, 4))}


def fits(run, wanted):
    tests = {
        "job": lambda job: run["job"] == job,
        "states": lambda states: run["state"] in states,
        "date": lambda day: run["business_date"] == day,
        "params": lambda pairs: all(str(run["params"][name]) == value for name, value in pairs),
        "error": lambda words: (
            run["state"] == "failed" and all(word in run["reason"].lower() for word in words.lower().split())
        ),
        "since": lambda at: seconds(run["planned_at"]) >= at,
        "until": lambda at: seconds(run["planned_at"]) <= at,
        "ended_since": lambda at: run["finished_at"] and seconds(run["finished_at"]) >= at,
    }
    return all(tests[name](value) for name, value in wanted.items())


async def test_any_filter_finds_what_a_plain_look_at_each_run_does(office, monkeypatch):
    monkeypatch.setattr(matches, "FEW_HITS", 40)
    monkeypatch.setattr(matches, "FIRST_BATCH", 5)
    dice, reader = Random(18), office.reader
    await office.admin.create_tenant("other")
    await a_mixed_day(office, dice)
    every = (await reader.runs(limit=1000))["items"]
    assert {run["state"] for run in every} == {"succeeded", "failed", "waiting"}
    for indexed in (False, True):
        if indexed:
            await index(office.fabric)
        for _ in range(30 if indexed else 8):
            wanted = a_filter(dice, office.fabric.now)
            expected = [run for run in every if fits(run, wanted)]
            assert await ids(reader, 12, **wanted) == [run["id"] for run in expected], wanted
            page = await reader.counted_runs(RunFilter(**wanted), limit=1)
            assert (page["total"], page["estimated"]) == (len(expected), False), wanted
            causes = (await reader.causes(RunFilter(**wanted)))["items"]
            assert sum(each["runs"] for each in causes) == sum(run["state"] == "failed" for run in expected), wanted

    monkeypatch.setattr(matches, "MOST_COUNTED", 10)
    page = await reader.counted_runs(RunFilter(job="g/j"), limit=1)
    assert page["estimated"] and page["total"] == pytest.approx(sum(run["job"] == "g/j" for run in every), rel=0.2)
    assert not (await reader.counted_runs(RunFilter(states=["failed"]), limit=1))["estimated"]


async def test_a_parameter_is_found_by_its_name_and_whole_value(office):
    await office.hire()
    given = {
        "number": {"customer": 7},
        "text": {"customer": "7"},
        "float": {"customer": 7.0},
        "longer": {"customer": 77, "other": 7},
        "nested": {"customer": 8, "order": {"customer": 7}},
        "quoted": {"note": '"customer":7,', "odd": "a\0b'%_\\"},
        "others": {"ids": [1, 2], "paid": True, "none": None, "a b": "é"},
        "crowded": {f"p{n}": n for n in range(200)},
    }
    made = await office.admin.enqueue([Request("g/j", params=params, delay=60) for params in given.values()])
    names = dict(zip(made, given, strict=True))
    for _ in range(2):
        for pair, expected in {
            ("customer", "7"): {"number", "text", "float"},
            ("customer", "07"): set(),
            ("order.customer", "7"): {"nested"},
            ("order", '{"customer": 7}'): {"nested"},
            ("odd", "a\0b'%_\\"): {"quoted"},
            ("ids", "[1, 2]"): {"others"},
            ("paid", "true"): {"others"},
            ("paid", "True"): {"others"},
            ("none", "null"): {"others"},
            ("customer", "null"): set(),
            ("a b", "é"): {"others"},
            ("p199", "199"): {"crowded"},
            ("customer", "1e999"): set(),
        }.items():
            assert {names[id_] for id_ in await ids(office.reader, params=[pair])} == expected, pair
        await index(office.fabric)


@embedded
async def test_a_run_that_comes_or_changes_after_its_block_was_indexed_is_found(office):
    parent, fabric, reader = await a_parent(office), office.fabric, office.reader
    ask = partial(Request, "g/j", key="basket", replace=True, delay=60)
    (basket,) = await office.admin.enqueue([ask(params={"items": 1})])
    await index(fabric)
    await office.admin.enqueue([ask(params={"items": 2})])
    assert (await ids(reader, params=[("items", "1")]), await ids(reader, params=[("items", "2")])) == ([], [basket])

    # One scheduler reads the block, and another indexes it with a newer run before the first has saved.
    overtaken = await fabric.database.read(partial(search.build, block=0))
    children = await enqueue(office, parent, 2, detached=True)
    await index(fabric)
    await fabric.database.turn(partial(search.save, built=overtaken))
    assert sorted(await ids(reader, parent=parent)) == sorted(children)
    assert await ids(reader, key="basket") == [basket]
    own = Reader(fabric.scheduler, "default", "ada", scope=Scope(maker="ada"))
    assert sorted(await ids(own)) == sorted([parent, basket])


@embedded
async def test_a_backfilled_run_is_found_by_its_new_parameters_under_a_new_name(office):
    await office.schedule("at 10:00", params={"rate": 1})
    office.outcome = "failed"
    await office.until("03-01 11:00")
    await index(office.fabric)
    await office.edit(params={"rate": 2})
    await office.backfill("03-01", "03-01")
    await office.admin.rename("s", "t")
    for _ in range(2):
        assert await ids(office.reader, schedule="t", params=[("rate", "2")]) == ["s@20270301T100000Z"]
        assert await ids(office.reader, schedule="s", date="2027-03-01") == []
        await index(office.fabric)


@embedded
async def test_a_run_is_found_by_an_end_that_came_after_it_was_indexed(office):
    fabric = office.fabric
    await office.hire()
    early, failed = [(await office.admin.enqueue([Request("g/j")]))[0] for _ in range(2)]
    await fabric.settle()
    await end(office, early)
    await office.finish("failed")
    (delayed,) = await office.admin.enqueue([Request("g/j", delay=3600)])
    await index(fabric)
    await office.outage_until("03-01 12:00")
    assert await ids(office.reader, ended_since=office.at("03-01 11:00")) == [delayed]
    await office.admin.resolve(failed, "succeeded")
    assert await ids(office.reader, ended_since=office.at("03-01 11:00")) == [delayed, failed]


@embedded
async def test_the_index_of_runs_that_are_gone_goes_too(office, monkeypatch):
    monkeypatch.setattr("jobfabric.scheduler.service.indexer.LOOK_SECONDS", 0.01)
    fabric = office.fabric
    await office.hire()
    await office.admin.enqueue([Request("g/j", params={"n": n}) for n in range(3)])
    await office.work()
    await index(fabric)
    await fabric.database.turn(lambda tx: tx.execute(delete(tables.runs)))
    await Indexer(fabric.database).keep_up()
    assert await fabric.database.read(lambda tx: tx.rows(tables.search_terms.select())) == []


@pytest.mark.parametrize(
    ("reason", "pattern"),
    [
        ("ValueError: order 4711 costs 1,200.50", "ValueError: order * costs *"),
        (
            "OSError: [Errno 111] Connect call failed ('10.0.0.5', 5432)",
            "OSError: [Errno 111] Connect call failed (*, *)",
        ),
        ("S3UploadError: 9f1c2d3e-aaaa-4bbb-8ccc-abcdefabcdef at 2027-03-01T10:00:00Z", "S3UploadError: * at *"),
        ("SMTPError: no mailbox ada.l@example.com.\nThe server said more", "SMTPError: no mailbox *."),
        ("the bank answered 503 for order 503", "the bank answered 503 for order *"),
        ("Server error '502 Bad Gateway' for url 'https://b/pay/7'", "Server error '502 Bad Gateway' for url *"),
        (
            "LookupError: can't find the customer 'ada', who isn't new",
            "LookupError: can't find the customer *, who isn't new",
        ),
        ("KeyError: 'price'", "KeyError: 'price'"),
        ("KeyError: 'cust-7'", "KeyError: *"),
        (None, ""),
    ],
)
def test_a_cause_keeps_what_went_wrong_and_drops_for_whom(reason, pattern):
    assert pattern_of(reason) == pattern


async def test_a_run_that_awaits_its_retry_is_found_by_words_in_any_alphabet(office):
    await office.hire(JobSpec("j", retries=1))
    (id_,) = await office.admin.enqueue([Request("g/j")])
    await office.finish("failed", reason="Überweisung: ОШИБКА 100%")
    for words, found in {"Überweisung ошибка": [id_], "überweisung 100%": [id_], "_berweisung": []}.items():
        assert await ids(office.reader, error=words, states=["waiting"]) == found


async def test_the_longest_reason_fits_the_index(office):
    await office.hire()
    (id_,) = await office.admin.enqueue([Request("g/j")])
    dice = Random(0)
    reason = "far" + "".join(chr(dice.randrange(0x20000, 0x2A000)) for _ in range(997))
    await office.finish("failed", reason=reason)
    assert await ids(office.reader, error="far", cause=as_stored("failed", reason)[0]) == [id_]
    assert (await office.reader.causes(RunFilter()))["items"][0]["reason"] == reason
