"""jobfabric as installed, with its default settings, full history and an observer attached."""

import common
import driver
from fabric import ROLES
from strain import Strained

PEER = common.Peer(
    name="jobfabric",
    roles=ROLES,
    options={
        "workers": 1,
        "drain_workers": 2,
        "schedulers": 1,
        "worker_options": "",  # for `jobfabric worker`
        "store": "postgresql",
        "variant": "plain",
        "patience": 45,  # seconds, for a tenant's worst to end
    },
    workloads=(
        *("crowd", "trickle", "busy", "drain", "burst", "steady", "idle", "chord", "chain"),
        *("worst_rows", "worst_bytes", "worst_names", "worst_apply", "worst_priorities"),
        *("sustained", "snapshot", "priorities", "scale"),
    ),
    lead=lambda plan: 2 + plan.n * (0.002 if plan.options["variant"] == "varied" else 0.0003),
    database=True,
    # It is asked once all runs have begun, so all have finished when none is bound.
    finished_sql="SELECT CASE WHEN max(session) IS NULL THEN 1e9 ELSE 0 END FROM live WHERE state <> 'waiting'",
)

if __name__ == "__main__":
    driver.main(PEER, Strained)
