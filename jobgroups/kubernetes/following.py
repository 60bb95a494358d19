"""Following a run's Job to its end, and copying what its pods write into the run's log."""

import contextlib
import hashlib
import math
import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from http import HTTPStatus

from ...workers import Context, Fail
from .cluster import Cluster, ClusterError, Object

POLL_SECONDS = 2.0

# An attempt has seen how the Job ended. Until then, the next attempt takes that ending for its own.
_SEEN = "jobfabric/outcome-seen"
_STOPPED = "jobfabric/stopped"
# A finished Job is the only proof that the run's work was done, so it outlasts any likely absence of workers.
_KEEP_UNSEEN_SECONDS = 7 * 86400
_KEEP_SECONDS = 86400
_KEEP_AT_LEAST_SECONDS = 3600
_LOG_OVERLAP_SECONDS = 5
_POD_SECONDS = 60  # after which a Job without pods is worth a warning


class JobFailed(Exception):
    """Kubernetes gave up on the Job. The run's retries apply, and each makes the Job anew."""


def job_name(table: str, tenant: str, run_id: str) -> str:
    """The same for every attempt of a run, and short enough for the names and labels that Kubernetes derives."""
    stem = re.sub("[^a-z0-9]+", "-", table.lower())[:35].strip("-") or "job"
    return f"{stem}-{hashlib.sha256(f'{tenant}/{run_id}'.encode()).hexdigest()[:16]}"


class Follower:
    def __init__(self, ctx: Context, cluster: Cluster, name: str, metadata: Object, spec: Object) -> None:
        self._ctx = ctx
        self._cluster = cluster
        self._name = name
        self._metadata = metadata
        self._spec = spec
        self._uid: str | None = None  # of the Job, once it is known to be this attempt's
        self._may_exist = ctx.attempt > 1
        self._began = time.monotonic()
        self._said: set[str] = set()
        self._logs: dict[tuple[str, str], _Log] = {}

    def run(self, connect_within: float) -> Object | None:
        """Give the run's result, or None if it was asked to stop. Once the Job exists, no outage ends the wait."""
        while not self._ctx.stopping:
            try:
                if (job := self._find_or_create()) and (result := self._look_at(job)):
                    return result
            except ClusterError as error:
                if not self._uid and not error.may_pass:
                    raise Fail(
                        f"{error}; check the Job in the worker's configuration, and the login's rights"
                    ) from None
                if not self._uid and time.monotonic() > self._began + connect_within:
                    raise
                self._say_once(f"{error} (trying again)")
            self._ctx.wait_for_stop(POLL_SECONDS)
        self._stop()
        return None

    def _find_or_create(self) -> Object | None:
        """The Job to follow, or None while that of an earlier attempt is being cleared away."""
        job = self._cluster.find_job(self._name)
        if self._uid:
            if job is None or job["metadata"]["uid"] != self._uid or _is_abandoned(job):
                raise Fail(f"the Job {self._title} was deleted before it had finished")
            return job
        if job is None:
            self._may_exist = True  # even if the answer is lost
            job = self._cluster.create_job(self._manifest())
            self._ctx.log.info("created the Job %s", self._title)
        elif job["metadata"].get("deletionTimestamp"):
            return None
        elif self._is_spent(job):
            self._cluster.delete_job(job)
            return None
        else:
            self._ctx.log.info("following the Job %s, which this run has created already", self._title)
        self._uid, self._may_exist = job["metadata"]["uid"], True
        return job

    def _is_spent(self, job: Object) -> bool:
        """Whether this attempt is meant to do the work again, and not to learn how it went."""
        ending = _ending(job)
        if not ending or _SEEN not in _annotations(job):
            return False
        # A success may have been seen by a worker that died before it could tell anyone.
        return ending["type"] == "Failed" or self._ctx.last_success == self._ctx.planned_at

    def _manifest(self) -> Object:
        annotations = self._metadata.get("annotations", {}) | {"jobfabric/run": self._ctx.run_id}
        keep = max(_KEEP_UNSEEN_SECONDS, self._keep_seconds)
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": self._metadata | {"name": self._name, "annotations": annotations},
            "spec": self._spec | {"ttlSecondsAfterFinished": keep},
        }

    def _look_at(self, job: Object) -> Object | None:
        pods = self._copy_logs(job)
        if not (ending := _ending(job)):
            return None
        try:
            seen = {"annotations": {_SEEN: "true"}}
            self._cluster.patch_job(
                self._name, {"metadata": seen, "spec": {"ttlSecondsAfterFinished": self._keep_seconds}}
            )
        except ClusterError as error:
            self._ctx.log.warning("%s; a retry will find this Job as it ended, until it is deleted", error)
        if ending["type"] == "Complete":
            return {"job": self._name, "namespace": self._cluster.namespace, "at": job["status"].get("completionTime")}
        if _STOPPED in _annotations(job):
            raise JobFailed(
                f"the Job {self._title} was stopped half-way with an earlier attempt; a retry starts it anew"
            )
        causes = [ending.get("message") or ending.get("reason") or "it failed", *sorted(_exits(pods))]
        raise JobFailed(f"the Job {self._title} failed: {'; '.join(causes)}")

    def _stop(self) -> None:
        """End the Job and its pods by their deadline. Unlike a deletion, that leaves word for the next attempt."""
        if not self._may_exist or self._ctx.shutting_down:  # another worker will follow it on
            return
        annotations = {_STOPPED: "true"}
        if self._ctx.ends_at and self._ctx.ends_at.timestamp() <= time.time() + POLL_SECONDS:
            annotations[_SEEN] = "true"  # this attempt has timed out, so the next is a retry
        try:
            self._cluster.patch_job(
                self._name, {"metadata": {"annotations": annotations}, "spec": {"activeDeadlineSeconds": 1}}
            )
        except ClusterError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                self._ctx.log.error("the Job %s may still be running: %s", self._title, error)

    def _copy_logs(self, job: Object) -> list[Object]:
        """Give the Job's pods. Their logs are a courtesy, and never decide the outcome."""
        pods = []
        with self._noting_errors():
            pods = self._cluster.pods_of(job)
            if not (pods or self._logs) and time.monotonic() > self._began + _POD_SECONDS:
                self._say_once("the Job has no pod yet; its events say why, such as a quota that is used up")
        for pod in sorted(pods, key=lambda pod: pod["metadata"].get("creationTimestamp", "")):
            name = pod["metadata"]["name"]
            for condition in pod.get("status", {}).get("conditions", []):
                if condition.get("reason") == "Unschedulable":
                    self._say_once(f"pod {name} cannot be placed: {condition.get('message')}")
            for container in _containers(pod):
                state = container.get("state", {})
                if message := state.get("waiting", {}).get("message"):
                    self._say_once(f"pod {name} waits: {message}")
                if "waiting" not in state or container.get("restartCount"):
                    with self._noting_errors():
                        self._copy_log(name, container)
        return pods

    def _copy_log(self, pod: str, container: Object) -> None:
        log = self._logs.setdefault((pod, container["name"]), _Log())
        ended = container.get("state", {}).get("terminated")
        if ended and ended == log.ended:
            return
        now = time.monotonic()
        seconds = None if log.read_at is None else math.ceil(now - log.read_at) + _LOG_OVERLAP_SECONDS
        for line in log.new_among(self._cluster.log_lines(pod, container["name"], seconds)):
            print(f"{pod}/{container['name']}: {line.partition(' ')[2]}")
        log.read_at, log.ended = now, ended

    @contextlib.contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except ClusterError as error:
            self._say_once(f"the pods' output is not all in this log: {error}")

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._ctx.log.warning("%s", text)

    @property
    def _keep_seconds(self) -> int:
        return max(_KEEP_AT_LEAST_SECONDS, int(self._spec.get("ttlSecondsAfterFinished", _KEEP_SECONDS)))

    @property
    def _title(self) -> str:
        return f"{self._cluster.namespace}/{self._name}"


@dataclass
class _Log:
    """How far a container's log has been copied. Readings overlap, since only whole seconds can be asked for."""

    read_at: float | None = None
    ended: Object | None = None
    last: Counter[str] = field(default_factory=Counter)
    before_last: Counter[str] = field(default_factory=Counter)

    def new_among(self, lines: list[str]) -> list[str]:
        known, new = self.last | self.before_last, []
        for line in lines:
            known[line] -= 1
            if known[line] < 0:
                new.append(line)
        self.last, self.before_last = Counter(lines), self.last
        return new


def _ending(job: Object) -> Object | None:
    """The condition that says how the Job ended, if it has."""
    conditions = job.get("status", {}).get("conditions", [])
    return next(
        (each for each in conditions if each["type"] in ("Complete", "Failed") and each["status"] == "True"), None
    )


def _is_abandoned(job: Object) -> bool:
    """A Job that is deleted in the foreground lingers, and its pods' removal may pass for a failure worth a retry."""
    return "deletionTimestamp" in job["metadata"] and (_ending(job) or {}).get("type") != "Complete"


def _annotations(job: Object) -> Object:
    return job["metadata"].get("annotations") or {}


def _containers(pod: Object) -> list[Object]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def _exits(pods: list[Object]) -> set[str]:
    return {
        f"{container['name']} ended with exit status {ended['exitCode']} ({ended.get('reason', 'Error')})"
        for pod in pods
        for container in _containers(pod)
        if (ended := container.get("state", {}).get("terminated")) and ended["exitCode"]
    }
