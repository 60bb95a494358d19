"""Finding many runs from the command line, and acting on them."""

import json
import shlex

import pytest
from click.testing import CliRunner

from jobfabric.admin import ApiError
from jobfabric.admin.cli.root import jobfabric as root
from tests.support import eventually
from tests.support.fabric import Fabric

JOBS = """
from pathlib import Path
from jobfabric.workers import JobGroup

bank = JobGroup("bank")

@bank.job
async def pay(customer: int) -> None:
    if Path(__file__).with_name("outage").exists():
        raise ConnectionError(f"db-{customer} refused") if customer % 3 else TimeoutError(f"order {customer}")
"""


@pytest.fixture
def fabric(tmp_path):
    """Thirty runs have failed, for two causes."""
    (plugin := tmp_path / "bank_jobs.py").write_text(JOBS)
    (tmp_path / "outage").touch()
    with Fabric(tmp_path, jobs=[plugin]) as fabric:
        fabric.client.enqueue_many({"job": "bank/pay", "params": {"customer": n}, "key": f"k{n}"} for n in range(30))
        eventually(lambda: fabric.client.status()["undone"] == {"failed": 30})
        yield fabric


def test_a_morning_after_an_outage(fabric):
    def typed(line, answer=None):
        done = CliRunner(env=fabric.env).invoke(root, shlex.split(line), input=answer)
        return done.stdout, str(done.exception or "") if done.exit_code != 2 else done.stderr

    for flags in ("-p customer=7", "--key k7", "--error 'DB-7 refused' --state failed"):
        assert [run["params"] for run in json.loads(typed(f"run list {flags} --json")[0])] == [{"customer": 7}]
    assert typed("run list --error refused --count") == ("20 runs\n", "")
    shown, _ = typed("run causes")
    assert "20 runs failed: ConnectionError: * refused" in shown and "10 runs failed: TimeoutError: order *" in shown
    first, second = [line.partition("jobfabric ")[2] for line in shown.splitlines() if "jobfabric run retry" in line]

    assert typed(f"{first} --dry-run") == ("20 runs to retry: 20 failed.\n  20  bank/pay\n", "")
    assert "nothing was changed" in typed(first, "n\n")[1]
    assert "add --yes" in typed(first)[1]
    assert "--job does not go with" in typed("run retry some@run --job bank/pay")[1]
    assert "is empty" in typed("run retry --all --yes --job ''")[1]
    assert "given twice" in typed("run retry --all --yes --job bank/pay --job bank/other")[1]
    assert "swap its two ends" in typed("run retry --all --yes --since 1d --until 7d")[1]
    assert typed("run list --state FAILED --since yesterday --until tomorrow --count") == ("30 runs\n", "")
    for line in "run list", "run list --count", "run causes", "run retry --all --yes":
        done = CliRunner(env=fabric.env).invoke(root, [*line.split(), "--job", "bank/pya"])
        assert done.exit_code == 0 and "did you mean 'bank/pay'?" in done.stderr
    assert fabric.client.bulk_actions() == []

    assert "not all of them succeeded: 20 failed" in typed(f"{first} --yes --wait")[1]
    (fabric.home / "outage").unlink()
    assert typed(f"{first} --wait", "y\n")[0].endswith("Retried 20 runs.\n20 succeeded.\n")
    done = json.loads(typed(f"{second} --yes --wait --json")[0])
    assert (done["state"], done["moved"], done["states"]) == ("done", 10, {"succeeded": 10})
    assert "--cause" in typed(f"run bulk {done['id']}")[0] and typed("run bulk")[0].count("Retried") == 3
    eventually(lambda: "Everything ran" in typed("status")[0])

    for filters, field in (({"job": " "}, "job"), ({"date": "monday"}, "date"), ({"params": {'"': 1}}, "param")):
        with pytest.raises(ApiError, match=field):
            fabric.client.count_bulk("stop", **filters)
    with pytest.raises(ApiError, match="job: it is given twice"):
        fabric.client.runs(job=["bank/pay", "bank/other"])
    with pytest.raises(TypeError, match="no filter 'customer'"):
        fabric.client.runs(customer=7)
