"""`jobfabric workers`."""

import time

import click

from ...config import answers
from .shared.base import connect, listing_group
from .shared.options import json_option
from .shared.output import print_done, print_json, print_table, print_warnings, state
from .shared.times import moment

POLL_SECONDS = 0.5


@listing_group(examples=["workers", "workers --all", "workers drain web-3 --wait"])
@click.option("--all", "gone", is_flag=True, help="Also the latest of those that have left or were lost.")
@json_option
def workers(gone: bool, as_json: bool) -> None:
    """List the live workers."""
    found = connect().workers(gone=gone)
    if as_json:
        print_json(found)
        return
    rows = (
        [
            each["id"],
            state(each["state"]),
            each["running"],
            moment(each["started_at"]),
            ", ".join(each["groups"]),
            ", ".join(each["labels"]),
        ]
        for each in found
    )
    print_table(["worker", "state", "running", "started", "job groups", "labels"], rows, empty="No workers.")


@workers.command(examples=["workers drain web-3-4121-9f2c51d07a6b", "workers drain web-3 --wait"])
@click.argument("name")
@click.option("--wait", is_flag=True, help="Wait until it has finished its runs.")
@json_option
def drain(name: str, wait: bool, as_json: bool) -> None:
    """Have a worker finish what it has begun, and get no more.

    NAME is a worker's id, or a host for all its workers. Its process stays, idle, until it is stopped or resumed.
    """
    client = connect()
    answer = client.drain_worker(name)
    print_warnings(answer["warnings"])
    ids = {each["id"] for each in answer["workers"]}
    while wait and any(each["state"] in ("draining", "silent") for each in answer["workers"]):
        time.sleep(POLL_SECONDS)
        answer["workers"] = [each for each in client.workers(gone=True) if each["id"] in ids]
    print_done(answer, "\n".join(map(_sentence, answer["workers"])), as_json)
    if wait and any(each["state"] in ("live", "lost") for each in answer["workers"]):
        raise ValueError("a worker was resumed or lost before it had finished its runs")


def _sentence(worker: answers.Worker) -> str:
    endings = {"drained": "is drained, and can be stopped", "draining": "is finishing its runs", "left": "has left"}
    return f"{worker['id']} {endings.get(worker['state']) or 'is ' + worker['state']}."


@workers.command(examples=["workers resume web-3"])
@click.argument("name")
@json_option
def resume(name: str, as_json: bool) -> None:
    """Let a drained worker get runs again."""
    answer = connect().resume_worker(name)
    print_done(answer, "\n".join(f"Resumed {each['id']}." for each in answer["workers"]), as_json)
