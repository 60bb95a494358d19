"""Celery's chord and chain, on RabbitMQ with Redis as the result backend.

Redis counts a chord's results as they come. With a database for a backend, Celery polls for them once a second.
"""

import time
from pathlib import Path

import common
import driver
import places
from celery import Celery, chain, chord


def build() -> Celery:
    plan = common.plan()
    app = Celery(broker=plan.broker_url, backend=places.REDIS_URL)
    app.conf.update(
        task_default_queue=plan.name,
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=200,
        result_backend_transport_options={"global_keyprefix": plan.name},
        result_expires=600,
    )

    @app.task(name="job")
    def job(number):
        common.record(number)

    return app


def worker() -> None:
    plan = common.plan()
    # A task waits for Redis several times, so across a network a chord goes faster with many at once.
    fastest = "threads/16" if plan.workload == "chord" and places.PLACES[plan.place].round_trip_ms else "solo/1"
    pool, concurrency = (plan.options["pool"] or fastest).split("/")
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=ERROR"]
    build().worker_main(["--quiet", "worker", f"--pool={pool}", f"--concurrency={concurrency}", *quiet])


def caller() -> None:
    plan, job = common.plan(), build().tasks["job"]
    chord(job.si(common.WARM_UP) for _ in range(common.WARM_UP_RUNS))(job.si(common.WARM_UP)).get(timeout=60)
    time.sleep(1)  # for a worker that was slower to start
    Path(plan.scratch, "asked").write_text(str(time.time()))
    steps = [job.si(number) for number in range(plan.n)]
    if plan.workload == "chord":
        chord(steps)(job.si(common.LAST))
    else:
        chain(*steps, job.si(common.LAST))()


class Canvas(driver.Run):
    def starts_of_all(self) -> list[float]:
        round_trip_ms = places.PLACES[self.plan.place].round_trip_ms
        with places.delayed(places.REDIS_URL, round_trip_ms, self.plan.scratch) as url:
            for role in [*["worker"] * self.plan.options["workers"], "caller"]:
                self.spawn(role, REDIS_URL=url)
            return self.until_last()

    def chord(self) -> dict:
        last = self.starts_of_all()[-1]
        return {"runs_per_s": round(self.plan.n / (last - float((self.scratch / "asked").read_text())), 1)}

    def chain(self) -> dict:
        first, *_, last = self.starts_of_all()
        return {"runs_per_s": round(self.plan.n / (last - first), 1)}


if __name__ == "__main__":
    roles, options = {"worker": worker, "caller": caller}, {"workers": 1, "pool": ""}
    driver.main(common.Peer("celery", roles, options, ("chord", "chain"), queues=("",)), Canvas)
