"""The backend for `django.tasks`, or for its backport `django_tasks`. Every task is a run of one job."""

import os
import re
import socket
from datetime import datetime
from importlib import import_module
from traceback import format_exception
from typing import TYPE_CHECKING, Any

import django
from django.conf import settings as django_settings
from django.core import checks
from django.utils import timezone
from django.utils.module_loading import import_string

from ...workers import Context, Fail, Job, JobGroup, NoSuchRun, RunFailed
from ...workers.plugin.places import surroundings
from . import settings

if TYPE_CHECKING:
    from ...config.answers import Attempt, RunDetail

_API = "django.tasks" if django.VERSION >= (6,) else "django_tasks"
base, exceptions, signals = (import_module(f"{_API}.{part}") for part in ("base", "exceptions", "signals"))
BaseTaskBackend: Any = import_module(f"{_API}.backends.base").BaseTaskBackend
normalize_json = import_module("django.utils.json" if django.VERSION >= (6,) else "django_tasks.utils").normalize_json

Status = base.TaskResultStatus
_STATUSES = {
    "waiting": Status.READY,
    "starting": Status.READY,
    "running": Status.RUNNING,
    "stopping": Status.RUNNING,
    "succeeded": Status.SUCCESSFUL,
}
_FAILURES = ("failed", "timed_out", "lost", "stopped", "skipped")
_RAISED = re.compile(r"^([^\W\d][\w.<>]*)(?::|$)", re.MULTILINE)  # the line of a stack trace that names the exception

tasks = JobGroup(settings.read()["TASKS_GROUP"], "The tasks of django.tasks")


@tasks.job
def run(
    ctx: Context, task: str, args: list[Any], kwargs: dict[str, Any], using: dict[str, Any], enqueued_at: str
) -> Any:
    """Run a task of django.tasks."""
    params = {"task": task, "args": args, "kwargs": kwargs, "using": using, "enqueued_at": enqueued_at}
    try:
        result = _task_result(ctx.run_id, params)
    except LookupError as error:
        raise Fail(str(error)) from error
    sender, now = type(result.task.get_backend()), timezone.now()
    if ctx.attempt > 1:
        earlier = run.get_run(ctx.run_id).details()["attempt_list"][: ctx.attempt - 1]
        _add_attempts(result, earlier)
    result.worker_ids.append(f"{socket.gethostname()}-{os.getpid()}")
    _set(result, status=Status.RUNNING, started_at=result.started_at or now, last_attempted_at=now)
    signals.task_started.send(sender, task_result=result)
    try:
        context = [base.TaskContext(task_result=result)] if result.task.takes_context else []
        value = normalize_json(result.task.call(*context, *result.args, **result.kwargs))
    except BaseException as error:
        path = f"{type(error).__module__}.{type(error).__qualname__}"
        result.errors.append(base.TaskError(exception_class_path=path, traceback="".join(format_exception(error))))
        _set(result, status=Status.FAILED, finished_at=timezone.now())
        signals.task_finished.send_robust(sender, task_result=result)
        if isinstance(error, SystemExit) and not error.code:  # for a job, that would be success
            raise Fail("the task called sys.exit()") from error
        raise
    _set(result, status=Status.SUCCESSFUL, finished_at=timezone.now(), _return_value=value)
    signals.task_finished.send_robust(sender, task_result=result)  # the work is done, whatever a receiver raises
    return value


class Backend(BaseTaskBackend):  # type: ignore[misc]
    """`OPTIONS` holds options of `using` for all tasks, and under "queues" further ones for each queue."""

    supports_defer = True
    supports_async_task = True
    supports_get_result = True
    supports_priority = True

    def enqueue(self, task: Any, args: Any, kwargs: Any) -> Any:
        job, params = self._call(task, args, kwargs)
        result = _task_result(job.enqueue(**params).id, params, task)
        signals.task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> Any:
        try:
            found = run.get_run(str(result_id)).details()
            result = _task_result(found["id"], found["params"])
        except (NoSuchRun, LookupError) as error:
            raise exceptions.TaskResultDoesNotExist(result_id) from error
        _add_attempts(result, found["attempt_list"])
        _set(result, status=_STATUSES.get(found["state"], Status.FAILED), finished_at=_time(found["finished_at"]))
        if result.status == Status.SUCCESSFUL:
            _set(result, _return_value=found["result"])
        elif result.status == Status.FAILED and not result.errors:
            result.errors.append(_error(found))
        return result

    def check(self, **_: Any) -> list[checks.CheckMessage]:
        if surroundings.framework is None:
            return [checks.Error("jobfabric.integrations.django is not in INSTALLED_APPS", id="jobfabric.E001")]
        try:
            for queue in (None, *self.options.get("queues", ())):
                self._job(queue)
        except (TypeError, ValueError) as error:
            return [checks.Error(f"TASKS[{self.alias!r}]['OPTIONS']: {error}", id="jobfabric.E002")]
        return []

    def _call(self, task: Any, args: Any, kwargs: Any) -> tuple[Job[..., Any], dict[str, Any]]:
        self.validate_task(task)
        at = task.run_after and (
            task.run_after if timezone.is_aware(task.run_after) else timezone.make_aware(task.run_after)
        )
        using = {"backend": self.alias, "queue_name": task.queue_name, "priority": int(task.priority)}
        params = {
            "task": task.module_path,
            "args": normalize_json(args),
            "kwargs": normalize_json(kwargs),
            "using": using | {"run_after": at and at.isoformat()},
            "enqueued_at": datetime.now(timezone.get_default_timezone()).isoformat(),
        }
        return self._job(task.queue_name).using(priority=int(task.priority), at=at), params

    def _job(self, queue: str | None) -> Job[..., Any]:
        options = dict(self.options)
        own = options.pop("queues", {}).get(queue, {})
        return run.using(**options | own)


def _task_result(run_id: str, params: dict[str, Any], task: Any = None) -> Any:
    """As it is before the first attempt. Raises LookupError if the task's code is gone."""
    if task is None:
        try:
            task = import_string(params["task"])
        except ImportError as error:
            raise LookupError(f"the task {params['task']} cannot be imported: {error}") from error
        if not isinstance(task, base.Task):
            raise LookupError(f"{params['task']} is not a task; decorate it with @task")
        task = task.using(**params["using"] | {"run_after": _time(params["using"].get("run_after"))})
    return base.TaskResult(
        task=task,
        id=run_id,
        status=Status.READY,
        enqueued_at=_time(params["enqueued_at"]),
        started_at=None,
        finished_at=None,
        last_attempted_at=None,
        args=params["args"],
        kwargs=params["kwargs"],
        backend=task.backend,
        errors=[],
        worker_ids=[],
    )


def _add_attempts(result: Any, attempts: "list[Attempt]") -> None:
    if begun := [each for each in attempts if each["started_at"]]:
        _set(result, started_at=_time(begun[0]["started_at"]), last_attempted_at=_time(begun[-1]["started_at"]))
    result.worker_ids.extend(each["worker"] for each in begun)
    result.errors.extend(_error(each) for each in attempts if each["state"] in _FAILURES)


def _error(ended: "Attempt | RunDetail") -> Any:
    """An attempt that raised nothing, such as one that was killed, has `RunFailed` for its exception."""
    stack = ended["stack"] or ""
    path = f"jobfabric.workers.{RunFailed.__name__}"
    if raised := _RAISED.search(stack.rpartition("Traceback (most recent call last):\n")[2]):
        path = raised[1] if "." in raised[1] else f"builtins.{raised[1]}"
    return base.TaskError(exception_class_path=path, traceback=stack or f"{ended['state']}: {ended['reason']}")


def _time(text: str | None) -> datetime | None:
    if not text:
        return None
    instant = datetime.fromisoformat(text)
    return instant if django_settings.USE_TZ else timezone.make_naive(instant)


def _set(result: Any, **fields: Any) -> None:
    """A result is frozen, and Django's own backends fill it in this way.

    There is no public way to give it its value, so we too set `_return_value`. That is why pyproject.toml bounds the
    versions of Django and of the backport.
    """
    for name, value in fields.items():
        object.__setattr__(result, name, value)
