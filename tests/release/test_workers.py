"""A worker of release 0.1.0 through the documented upgrade, by what `write_upgrade` recorded of a real one."""

import json

from jobfabric.scheduler import Request
from jobfabric.scheduler.views import Reader
from tests.release.showing import DATABASES, opened
from tests.support import eventually_async, postgres

UPGRADE = DATABASES / "upgrade"
KEYS = ["across-the-upgrade", "afterwards"]
# What that release cannot do without. It ignores the keys that it does not know.
START_KEYS = {
    "run",
    "binding",
    "run_id",
    "tenant",
    "job",
    "trigger",
    "attempt",
    "planned_at",
    "not_before",
    "business_date",
}


async def test_it_keeps_its_result_and_goes_on_working_with_no_new_registration(database_url):
    postgres.execute(database_url, (UPGRADE / "0.1.0.sql").read_text(), script=True)
    postgres.execute(database_url, "UPDATE sessions SET broker_user = NULL")  # the in-process bus has no users
    said = (UPGRADE / "0.1.0.jsonl").read_bytes().splitlines()
    last, commands = json.loads(said[-1]), []

    async with opened(database_url, last["at"] + 60) as (fabric, _):  # the schedulers were down for two leases
        reader = Reader(fabric.scheduler, "default")

        async def send(body, number):
            commands.clear()
            await fabric.bus.send_report(body)
            await eventually_async(lambda: any(number in each.get("committed", ()) for each in commands))
            await fabric.catch_up()

        await fabric.bus.consume_commands(last["session"], lambda body: commands.append(json.loads(body)), lambda: None)
        for body in said:
            await send(body, json.loads(body)["number"])
        (run,) = (await reader.runs())["items"]
        assert (run["state"], run["result"], run["attempts"]) == ("succeeded", 42, 1)
        assert [part["text"] for part in (await reader.logs(run["id"]))["parts"]] == ["paid\n"]

        ids = await fabric.admin.enqueue([Request("shop/pay", {"amount": n}, key=key) for n, key in enumerate(KEYS)])
        assert ids[0] == run["id"]
        beat = last | {"number": last["number"] + 1, "at": fabric.now, "updates": [], "logs": [], "held": []}
        await send(json.dumps(beat).encode(), beat["number"])
        (start,) = await eventually_async(lambda: [start for each in commands for start in each.get("starts", ())])
        assert (start["run_id"], start["binding"], start["params"]) == (ids[1], 2, {"amount": 1})
        assert start.keys() >= START_KEYS
        assert not any(each["version"] != 1 or each.get("register") or each.get("void_through") for each in commands)
        assert await fabric.alerts() == {}
