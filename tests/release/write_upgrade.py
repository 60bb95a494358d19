"""Records an upgrade from release 0.1.0: the database that its scheduler leaves, and what its worker says meanwhile.

Run it with that release's command: `python -m tests.release.write_upgrade VENV/bin/jobfabric`.
"""

import re
import socket
import subprocess
import sys
from tempfile import TemporaryDirectory

import pika

from tests.release.showing import DATABASES
from tests.support import eventually, services
from tests.support.commands import Commands

FOLDER = DATABASES / "upgrade"
JOBS = """
import time
from pathlib import Path

from jobfabric.workers import Context, JobGroup

jobs = JobGroup("shop")


@jobs.job
def pay(ctx: Context, amount: int) -> int:
    while not Path("go").exists():
        time.sleep(0.02)
    print("paid")
    return amount
"""


def main(program):
    with (
        TemporaryDirectory() as folder,
        services.virtual_host() as host,
        services.database_server() as server,
        services.database(server) as url,
        Commands(folder, host.url, url) as commands,
    ):
        serve = commands.start("serve", program=program)
        serve.wait_until(serve.is_ready)
        commands.start("worker", commands.write("shop.py", JOBS), program=program).wait_for("is registered")
        client = commands.client()
        run_id = client.enqueue("shop/pay", {"amount": 42}, key="across-the-upgrade")
        eventually(lambda: client.run(run_id)["state"] == "running")
        serve.stop()
        dump = subprocess.check_output(["pg_dump", "--no-owner", "--no-privileges", "--inserts", url], text=True)

        said, connection = [], pika.Connection(pika.URLParameters(host.url))
        connection.channel().basic_consume(
            "jobfabric.reports", lambda *got: said.append(got[-1].decode()), auto_ack=True
        )
        commands.write("go", "")
        eventually(lambda: sum("succeeded" in body for body in said) > 1)  # it sends its result again
        connection.close()

    FOLDER.mkdir(exist_ok=True)
    dump = re.sub(r"^(--.*|\\\w+ .*|SET .*|)\n", "", dump, flags=re.MULTILINE)
    reports = "".join(f"{body}\n" for body in said if '"type":"report"' in body)
    for name, text in (("0.1.0.sql", dump), ("0.1.0.jsonl", reports)):
        (FOLDER / name).write_text(re.sub(rf"\b{re.escape(socket.gethostname().lower())}\b", "host", text))


if __name__ == "__main__":
    main(sys.argv[1])
