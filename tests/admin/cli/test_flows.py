"""A flow from the command line, with real workers."""

from tests.support import eventually
from tests.support.fabric import Fabric

JOBS = """
from jobfabric.workers import Context, JobGroup, Snooze

bank = JobGroup("bank")

@bank.job
async def announce(ctx: Context, name: str = "file") -> None:
    await ctx.signal(name, "2020-03-02")

@bank.job
def load(ctx: Context) -> int:
    if ctx.attempt == 1:
        raise Snooze(0.01)
    return 7

@bank.job
def pay(ctx: Context) -> int:
    return 6 * ctx.results["load"]

@bank.job
async def spread(ctx: Context, count: int, always: bool) -> str:
    for number in range(count):
        await ctx.enqueue(part, {"number": number})
    return await ctx.then(total if always else plain_total, always=always)

@bank.job
async def part(number: int) -> int:
    return number

@bank.job
async def total(ctx: Context) -> list:
    return [await ctx.children.acounts(), sum([child.result async for child in ctx.children])]

@bank.job
def plain_total(ctx: Context) -> list:
    return [ctx.children.counts(), sum(child.result for child in ctx.children)]
"""
STEPS = {
    "load": {"job": "bank/load", "when": "yearly in march on 2 at 17:00", "signals": "file"},
    "pay": {"job": "bank/pay", "after": "load", "approval": True},
}


def test_a_flow_is_run_signalled_and_approved_and_a_fan_in_sees_all_its_children(jobfabric, tmp_path):
    with Fabric(tmp_path / "home", jobs=[str(tmp_path / jobfabric.write("bank.py", JOBS))]) as fabric:
        jobfabric.env |= fabric.env
        client, day = fabric.client, ("--date", "2020-03-02")
        client.apply({"schedules": STEPS})
        assert "such as 2020-03-02 or 2021-03-02" in jobfabric.error("signal", "file", "--date", "2020-03-03")
        assert "Made 2 runs" in jobfabric.text("flow", "run", "pay", *day)
        client.enqueue("bank/announce")
        pay = "pay@20200302T170000Z"
        eventually(lambda: client.run(pay)["waiting_for"] == "approval")
        assert "it waits for approval" in jobfabric.text("flow", "show", "pay", *day)
        jobfabric.run("run", "approve", pay, "--note", "checked")
        assert client.wait(pay, 30)["result"] == 42
        assert "succeeded" in jobfabric.text("flow", "list")
        assert client.rerun_flow("load", "2020-03-02", dry_run=True)["runs"][-1] == pay

        broken = {"job": "bank/plain-total", "when": "at 09:00"}  # it has no children to count
        client.apply({"schedules": {"broken": broken, "next": {"job": "bank/pay", "after": "broken"}}})
        assert "broken@20200302T090000Z (failed)" in jobfabric.error("flow", "run", "next", *day, "--wait")
        client.resolve("broken@20200302T090000Z", "failed")

        client.wait(client.enqueue("bank/announce", {"name": "fiel"}), 30)
        assert "no schedule waits for it" in str(
            eventually(lambda: [each for each in client.alerts() if each["kind"] == "signal"])
        )

        for count, always in ((2000, True), (3, False)):
            then = client.wait(client.enqueue("bank/spread", {"count": count, "always": always}), 30)["result"]
            assert client.wait(then, 30)["result"] == [{"succeeded": count}, sum(range(count))]
        assert "3 succeeded" in jobfabric.text("run", "show", client.run(then)["parent"])
