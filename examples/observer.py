"""Print each run as it ends, including those that ended while this program was not running.

JOBFABRIC_BROKER_URL=amqp://localhost python examples/observer.py
"""

import sys

from jobfabric.broker import BusError, Observer, RunEvent

ENDINGS = ["succeeded", "failed", "timed_out", "stopped", "lost", "skipped", "missed"]


def main() -> None:
    patterns = [f"run.*.*.*.{state}" for state in ENDINGS]
    with Observer(pattern=patterns, name="endings", client="example") as observer:
        print("Waiting for runs to end. Ctrl-C stops.", flush=True)
        for event in observer:
            if isinstance(event, RunEvent):
                detail = event.reason or event.result
                print(f"{event.at:%H:%M:%S} {event.state:9} {event.run_id} {detail!r}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except (BusError, ValueError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass
