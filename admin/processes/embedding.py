"""`embedded`: the whole fabric within an application's process."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from os import PathLike
from typing import Any

import uvloop
from pydantic import ValidationError

from ...config import Settings, load_settings
from ...config.enqueues import interception
from ...config.entry import explain
from ...config.home import TOKEN_FILE
from ...timetable import nearest
from ...workers import JobGroup, PluginError
from ...workers.loading import sources_of
from ...workers.plugin.durations import Duration, to_seconds
from ...workers.plugin.places import surroundings
from ..client.asynchronous import AsyncClient
from ..client.blocking import Client
from .serve import FilesToApply, started
from .startup import take_any_port_if_need_be
from .worker import WorkerOptions

log = logging.getLogger(__name__)

Source = JobGroup | str | PathLike[str]


class embedded:
    """Runs what `serve --jobs` runs, on a thread of its own, and gives a client once the jobs are registered.

    `with` gives a `Client`, and `async with` an `AsyncClient`. Meanwhile this process's typed calls go to it.
    `jobs` lists job groups, or what `--jobs` takes, and `apply` lists definitions files. Further keywords, such as
    `home` and `database_url`, take the place of the settings of those names. Leaving drains the worker.
    """

    def __init__(
        self,
        jobs: Source | Sequence[Source] = (),
        *,
        apply: str | PathLike[str] | Sequence[str | PathLike[str]] = (),
        processes: int | None = None,
        labels: Sequence[str] = (),
        drain: Duration = "30s",
        env: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> None:
        for name in settings.keys() - Settings.model_fields.keys():
            raise TypeError(f"embedded() has no option {name!r}{nearest(name, Settings.model_fields)}")
        self._jobs = list(jobs) if isinstance(jobs, list | tuple) else [jobs]
        self._files = [str(each) for each in (apply if isinstance(apply, list | tuple) else [apply])]
        self._worker: dict[str, Any] = {"processes": processes, "labels": labels, "env": dict(env or {})}
        self._drain = to_seconds(drain)
        self._given = settings
        self._running: _Running | None = None

    def __enter__(self) -> Client:
        try:
            self._client = Client(*self._open(self._start().result()))
        except BaseException:
            self._stop().result()
            raise
        return self._client

    def __exit__(self, *_: object) -> None:
        self._client.close()
        self._stop().result()

    async def __aenter__(self) -> AsyncClient:
        try:
            self._async_client = AsyncClient(*self._open(await asyncio.shield(asyncio.wrap_future(self._start()))))
        except BaseException:
            await asyncio.shield(asyncio.wrap_future(self._stop()))
            raise
        return self._async_client

    async def __aexit__(self, *_: object) -> None:
        ended = asyncio.wrap_future(self._stop())
        await self._async_client.close()
        await asyncio.shield(ended)

    def _start(self) -> "Future[tuple[str, str]]":
        if surroundings.in_worker:
            raise PluginError(
                "embedded() was entered by a worker that was importing the jobs; "
                'put it in a function, or under `if __name__ == "__main__":`'
            )
        if catcher := interception.catcher:  # a test of the application's, which must start nothing
            catcher.load(*self._jobs)
            catcher.apply(*self._files)
            return _done((catcher.url, "caught"))
        sources = [
            source
            for each in self._jobs
            for source in (sources_of(each) if isinstance(each, JobGroup) else [str(each)])
        ]
        settings = _settings(self._given)
        jobs = WorkerOptions(sources, drain=self._drain, **self._worker) if sources else None
        files = FilesToApply(self._files, "embedded", settings.tenant) if self._files else None
        self._running = _Running(settings, jobs, files, self._drain)
        return self._running.ready

    def _open(self, access: tuple[str, str]) -> tuple[str, str, str | None]:
        self._access = (*access, self._given.get("tenant"))
        surroundings.embedded.append(self._access)
        return self._access

    def _stop(self) -> "Future[None]":
        with contextlib.suppress(AttributeError, ValueError):  # it never opened
            surroundings.embedded.remove(self._access)
        running, self._running = self._running, None
        return running.stop() if running else _done(None)


class _Running:
    """The fabric's thread. The application's own event loop may be kept busy, and would hold up firings."""

    def __init__(self, settings: Settings, jobs: WorkerOptions | None, files: FilesToApply | None, drain: float):
        self.ready: Future[tuple[str, str]] = Future()
        self._ended: Future[None] = Future()
        self._loop = uvloop.new_event_loop()
        self._task = self._loop.create_task(self._serve(settings, jobs, files, drain))
        threading.Thread(target=self._run, name="jobfabric", daemon=True).start()

    def stop(self) -> "Future[None]":
        with contextlib.suppress(RuntimeError):  # it has ended by itself
            self._loop.call_soon_threadsafe(self._task.cancel)
        return self._ended

    async def _serve(
        self, settings: Settings, jobs: WorkerOptions | None, files: FilesToApply | None, drain: float
    ) -> None:
        async with started(settings, jobs, files, store_drain=drain, guest=True) as fabric:
            self.ready.set_result(
                (fabric.url, settings.first_token or (settings.home / TOKEN_FILE).read_text().strip())
            )
            await fabric.wait()

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.get_loop().run_until_complete(self._task)
        except asyncio.CancelledError:
            pass
        except Exception as error:
            if self.ready.done():
                log.error("the embedded fabric has stopped: %s", error)
            else:
                self.ready.set_exception(error)
        finally:
            self._ended.set_result(None)


def _settings(given: dict[str, Any]) -> Settings:
    try:
        settings = Settings(**given) if given else load_settings()
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(f"the setting {first['loc'][0]}: {explain(first)}") from None
    if "listen" not in settings.model_fields_set:
        take_any_port_if_need_be(settings)
    return settings


def _done(value: Any) -> "Future[Any]":
    future: Future[Any] = Future()
    future.set_result(value)
    return future
