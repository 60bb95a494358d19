"""Finds job groups in modules, files and installed entry points."""

import importlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterable, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from ..timetable import nearest
from .plugin.errors import PluginError
from .plugin.groups import Job, JobGroup

ENTRY_POINTS = "jobfabric.jobgroups"


def load_groups(names: Sequence[str]) -> list[JobGroup]:
    """Import plugins into this process. Each name is an entry point, a module or a `.py` file.

    `:GROUP` after it takes only the group of that name.
    """
    groups: dict[str, JobGroup] = {}
    for name in names:
        for group in _groups_in(name):
            if groups.setdefault(group.name, group) is not group:
                raise PluginError(f"{name}: another job group is already named {group.name!r}; rename one of them")
    return list(groups.values())


def jobs_by_name(groups: Iterable[JobGroup]) -> dict[str, Job[..., Any]]:
    return {job.name: job for group in groups for job in group.jobs.values()}


def find_job(groups: Iterable[JobGroup], name: str) -> Job[..., Any]:
    """The job called `group/job`, or just `job` if only one group has it."""
    jobs = jobs_by_name(groups)
    for spelling in (name, name.replace("_", "-")):
        found = [job for job in jobs.values() if spelling in (job.name, job.spec.name)]
        if len(found) == 1:
            return found[0]
        if found:
            raise PluginError(f"several jobs are named {name!r}; say which: {', '.join(job.name for job in found)}")
    hint = nearest(name, [*jobs, *(job.spec.name for job in jobs.values())])
    raise PluginError(f"there is no job {name!r}" + (hint or f"; the jobs are {', '.join(jobs)}"))


def groups_in(loaded: object) -> list[JobGroup]:
    """Those at the top level of a module, or in its list `job_groups`."""
    if not isinstance(loaded, ModuleType):
        return [loaded] if isinstance(loaded, JobGroup) else []
    listed = vars(loaded).get("job_groups")
    values = [*vars(loaded).values(), *(listed if isinstance(listed, list) else ())]
    return [value for value in values if isinstance(value, JobGroup)]


def sources_of(group: JobGroup) -> list[str]:
    """The names by which a worker's own processes find a group of this process, with all its jobs."""
    sources = []
    for name in dict.fromkeys([group.module, *(job.function.__module__ for job in group.jobs.values())]):
        module = sys.modules.get(name)
        file = getattr(module, "__file__", None)
        if module and file and group in _groups_behind(module):
            spec = module.__spec__  # None for a script
            packaged = spec is not None and bool(spec.parent)
            sources.append(f"{spec.name if spec and packaged else file}:{group.name}")
    if not sources:
        raise PluginError(
            f"job group {group.name}: jobs run in other processes, which import them; "
            "declare the group and its jobs at the top level of a .py file"
        )
    return sources


def _groups_behind(module: object) -> list[JobGroup]:
    """Also those of which it holds only a job."""
    jobs = [value for value in vars(module).values() if isinstance(value, Job)]
    return groups_in(module) + [job.group for job in jobs]


def _groups_in(name: str) -> list[JobGroup]:
    source, chosen = found.groups() if (found := re.fullmatch(r"(.+):([a-z0-9_-]+)", name)) else (name, None)
    try:
        loaded = _load(source)
    except PluginError as error:
        raise PluginError(f"{name}: {error}{_place(error)}") from None
    except (Exception, SystemExit) as error:
        raise PluginError(
            f"{name}: it could not be imported: {type(error).__name__}: {error}{_place(error)}"
        ) from error
    groups = [group for group in _groups_behind(loaded) if group.name == chosen] if chosen else groups_in(loaded)
    if chosen and not groups:
        raise PluginError(f"{source}: it has no job group named {chosen!r} at its top level")
    if not groups:
        raise PluginError(f'{name}: it has no job group; add one at its top level, as in jobs = JobGroup("name")')
    return groups


def _load(name: str) -> object:
    if name.endswith(".py") or "/" in name:
        return _load_file(Path(name))
    installed = entry_points(group=ENTRY_POINTS)
    if name in installed.names:
        return installed[name].load()
    _search_in(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # the plugin is there, and something that it imports is not
    known = [*installed.names, *(file.stem for file in Path.cwd().glob("*.py"))]
    raise PluginError(f"no module, file or installed job group has this name{nearest(name, known)}")


def _load_file(path: Path) -> ModuleType:
    if not path.is_file() or path.suffix != ".py":
        raise PluginError(f"there is no such .py file{nearest(str(path), map(str, path.parent.glob('*.py')))}")
    path = path.resolve()
    _search_in(path.parent)
    name = path.stem.replace(".", "_")
    taken = sys.modules[name].__spec__ if name in sys.modules else importlib.util.find_spec(name)
    if taken is None or taken.origin is None or Path(taken.origin).resolve() != path:
        name = f"jobfabric_plugin_{name}_{abs(hash(path)):x}"  # a plugin in `email.py` must not replace that module
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_in(folder: Path) -> None:
    # Last, so that a stray `queue.py` there hides nothing that is installed.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()


def _place(error: BaseException) -> str:
    """The last line of the plugin's own code that led to an error."""
    frames = traceback.extract_tb(error.__traceback__)
    for frame in reversed(frames):
        if frame.name == "<module>":
            return f" ({frame.filename}, line {frame.lineno})"
    return ""
