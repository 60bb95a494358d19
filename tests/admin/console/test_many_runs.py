"""Finding many runs in a browser, and acting on them."""

from playwright.sync_api import expect

from tests.admin.console.browsing import field, press
from tests.support import eventually

JOBS = """
from pathlib import Path
from jobfabric.workers import JobGroup

bank = JobGroup("bank")

@bank.job
async def pay(customer: int, outage: str) -> None:
    if Path(outage).exists():
        raise ConnectionError(f"<b>db-{customer}</b> refused") if customer % 3 else TimeoutError(f"order {customer}")
"""


def test_a_morning_after_an_outage(page, fabric, client, tmp_path):
    (plugin := tmp_path / "bank_jobs.py").write_text(JOBS)
    (outage := tmp_path / "outage").touch()
    fabric.start_worker(plugin)
    client.enqueue_many({"job": "bank/pay", "params": {"customer": n, "outage": str(outage)}} for n in range(30))
    eventually(lambda: client.status()["undone"] == {"failed": 30})
    outage.unlink()

    page.goto("/runs")
    field(page, "Parameters, as customer=7").fill(f"customer=7 outage={outage}")
    expect(page.locator("#runs > header")).to_contain_text("1 run")
    expect(page.locator("#runs tbody tr")).to_contain_text(["<b>db-7</b> refused"])

    page.goto("/inbox")
    causes = page.get_by_role("region", name="Not done, by cause").get_by_role("listitem")
    expect(causes).to_contain_text(["20 runs failed", "10 runs failed"])
    press(page, "Retry ConnectionError: <b>*</b> refused")
    expect(page.locator("dialog[open] output")).to_contain_text("20 runs to retry")
    late = client.enqueue("bank/pay", {"customer": 31, "outage": str(plugin)})
    eventually(lambda: client.run(late)["alert"])
    press(page, "Retry them")
    expect(page.get_by_role("region", name="Bulk actions")).to_contain_text("Retried 20 runs.")
    expect(causes).to_contain_text(["10 runs failed", "1 run failed"])
    assert client.run(late)["attempts"] == 1

    causes.get_by_role("link", name="See the runs").click()
    press(page, "Resolve all")
    field(page, "Outcome").select_option("succeeded")
    expect(page.get_by_role("button", name="Resolve them")).to_be_disabled()
    press(page, "Count")
    press(page, "Resolve them")
    expect(page.get_by_text("No run matches")).to_be_visible()
    assert client.count_runs(state="succeeded") == {"total": 30, "estimated": False}
