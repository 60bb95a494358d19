"""A virtual host as a user's application sees it, for the tests of the jobs that work on queues."""

import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pika

from jobfabric.workers.testing import run_job

from .services import with_path
from .waiting import eventually


class Site:
    def __init__(self, node):
        self.node = node
        self.name = f"site-{secrets.token_hex(4)}"
        self.url = with_path(node.url, self.name)
        self.http = httpx.Client(base_url=f"{node.management_url}/api/", timeout=30, trust_env=False)
        self.http.put(f"vhosts/{self.name}").raise_for_status()
        self.put("permissions", "guest", {"configure": ".*", "write": ".*", "read": ".*"})
        self.connection = pika.Connection(pika.URLParameters(self.url))
        self.channel = self.connection.channel()

    @property
    def version(self):
        return int(self.http.get("overview").json()["rabbitmq_version"].partition(".")[0])

    def close(self):
        self.connection.close()
        self.http.delete(f"vhosts/{self.name}").raise_for_status()
        self.http.close()

    def put(self, resource, name, body):
        self.http.put(f"{resource}/{self.name}/{name}", json=body).raise_for_status()

    def list(self, resource):
        return self.http.get(f"{resource}/{self.name}").raise_for_status().json()

    def declare(self, queue, kind="classic", **arguments):
        """Arguments are given without their `x-`, as in `max_length=3`."""
        arguments = {f"x-{key.replace('_', '-')}": value for key, value in arguments.items()}
        self.channel.queue_declare(queue, durable=True, arguments=arguments | {"x-queue-type": kind})

    def amqp_1_0_address(self, **arguments):
        """That of a new queue in the default virtual host, which is the one that AMQP 1.0 reaches."""
        self.http.put(f"queues/%2F/{self.name}", json={"durable": True, "arguments": arguments}).raise_for_status()
        return f"/amq/queue/{self.name}" if self.version < 4 else f"/queues/{self.name}"

    def send(self, queue, body, **properties):
        self.channel.basic_publish("", queue, str(body).encode(), pika.BasicProperties(**properties))

    def fill(self, queue, numbers, **properties):
        """One message for each number, which is its body and its header `n`; `odd` is a header too."""
        expected = self.depth(queue) + len(numbers)
        for number in numbers:
            self.send(queue, number, headers={"n": number, "odd": number % 2 == 1}, **properties)
        eventually(lambda: self.depth(queue) >= expected)

    def depth(self, queue):
        return self.channel.queue_declare(queue, passive=True).method.message_count

    def take(self, queue, count=None):
        """Remove and return (properties, body) pairs: that many, or all there are."""
        count = self.depth(queue) if count is None else count
        if not count:
            return []  # a prefetch of 0 is no limit
        taken, tags = [], []

        def note(_, delivery, *message):
            tags.append(delivery.delivery_tag)
            taken.append(message)

        # The prefetch keeps any further message in the queue. One sent while the consumer is cancelled would be lost.
        channel = self.connection.channel()
        channel.basic_qos(prefetch_count=count)
        consumer = channel.basic_consume(queue, note)
        eventually(lambda: len(taken) >= count, interval=0.005)
        channel.basic_cancel(consumer)
        channel.basic_ack(tags[-1], multiple=True)
        channel.close()
        return taken

    def numbers(self, queue, count=None):
        return [int(body) for _, body in self.take(queue, count)]


def succeed(job, /, **params):
    run = run_job(job, params)
    assert run.state == "succeeded", (run.reason, run.stack)
    return run.result


def failure(job, tenant="default", /, **params):
    run = run_job(job, params, tenant=tenant)
    assert run.state == "failed", run.result
    return run.reason


@contextmanager
def window(job, /, **params):
    """Keep a window open during the block. Gives a future of its run."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(run_job, job, params, stop_after=stop)
        try:
            yield future
        finally:
            stop.set()
            run = future.result()
            assert run.state == "stopped", (run.reason, run.stack)
