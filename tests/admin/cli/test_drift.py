"""`apply --check` and `export --source`, as a pipeline uses them."""

import tomllib

from tests.support.fabric import Fabric

BILLING = """
[calendars.weekdays]
type = "include"
weekdays = ["mon-fri"]

[schedules.settle]
job = "billing/settle"
when = "at 18:30"
calendar = "weekdays"
"""


def test_a_check_fails_for_every_difference_and_an_export_of_the_source_passes_it(jobfabric, tmp_path):
    jobfabric.write("billing.toml", BILLING)
    jobfabric.write("shop.toml", '[schedules.sweep]\njob = "shop/sweep"\n')
    with Fabric(tmp_path) as fabric:
        jobfabric.env |= fabric.env
        client, check = fabric.client, ("apply", "billing.toml", "--source=billing", "--check")
        assert "+ schedule settle" in jobfabric.text(*check, status=1) and client.schedules() == []
        keys = tomllib.loads(BILLING)
        client.apply(keys, source="billing")
        jobfabric.run("apply", "shop.toml")
        client.pause("settle")
        jobfabric.run(*check)

        client.edit_schedule("settle", {"retries": 5})
        assert "an edit of the schedule settle sets retries" in jobfabric.error(*check)
        exported = tomllib.loads(jobfabric.text("export", "--source=billing"))
        assert (list(exported["calendars"]), list(exported["schedules"])) == (["weekdays"], ["settle"])
        assert not client.apply(exported, source="billing", dry_run=True)["differs"]
        assert client.apply({"calendars": keys["calendars"]}, source="billing", dry_run=True)["differs"]

        assert jobfabric.json("export", "--source=shop.toml") == {
            "calendars": {},
            "schedules": {"sweep": {"job": "shop/sweep"}},
        }
        assert "did you mean 'billing'" in jobfabric.error("export", "--source=biling")
