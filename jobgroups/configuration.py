"""The worker's own TOML file. It names brokers, commands, servers and folders, so that no schedule holds them.

The file is read at each use, so an edit applies to the next run.
"""

import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ..config import load_settings
from ..workers import Fail

_Model = TypeVar("_Model", bound=BaseModel)

DEFAULT_TENANTS = ["default", "system"]
EVERY_TENANT = "*"


def named(section: str, name: str, model: type[_Model], tenant: str, *, implied: bool = False) -> _Model:
    """The table `[section.name]`, if its `tenants` key admits this tenant. An `implied` table may be left out."""
    path, tables = _read(section)
    if implied:
        tables.setdefault(name, {})
    place = f"[{section}.{name}] in {path}"
    if name not in tables:
        nearest = get_close_matches(name, names(section, tenant), n=1)
        raise Fail(f"there is no {place}; add it on this worker" + (f", or use {nearest[0]!r}" if nearest else ""))
    if not _admits(tables[name], tenant):
        raise Fail(f"tenant {tenant!r} may not use {place}; add it to that table's `tenants` list")
    keys = {key: value for key, value in tables[name].items() if key != "tenants"}
    try:
        return model.model_validate(keys, extra="forbid")
    except ValidationError as error:
        # The values stay out of the message: they may be passwords.
        problems = "; ".join(
            _explain(problem["loc"], problem["type"], problem["msg"], model) for problem in error.errors()
        )
        raise Fail(f"{place}: {problems}") from None


def names(section: str, tenant: str) -> list[str]:
    """The names in a section that this tenant may use."""
    _, tables = _read(section)
    return sorted(name for name, table in tables.items() if _admits(table, tenant))


def _read(section: str) -> tuple[Path, dict[str, dict[str, Any]]]:
    settings = load_settings()
    usual = settings.home / "worker.toml"
    path = settings.worker_config or usual
    if path == usual and not path.exists():
        return path, {}
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig")).get(section, {})
    except OSError as error:
        raise Fail(f"cannot read {path}: {error.strerror}; check JOBFABRIC_WORKER_CONFIG") from None
    except ValueError as error:
        raise Fail(f"{path} is not TOML in UTF-8: {error}") from None
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise Fail(f"{path}: give each entry of {section!r} a table of its own, headed [{section}.NAME]")
    for name, table in tables.items():
        tenants = table.get("tenants", DEFAULT_TENANTS)
        if not isinstance(tenants, list) or not all(isinstance(tenant, str) for tenant in tenants):
            raise Fail(f'[{section}.{name}] in {path}: `tenants` must be a list of names, such as ["default"]')
    return path, tables


def _admits(table: dict[str, Any], tenant: str) -> bool:
    return not {tenant, EVERY_TENANT}.isdisjoint(table.get("tenants", DEFAULT_TENANTS))


def _explain(location: tuple[int | str, ...], kind: str, message: str, model: type[BaseModel]) -> str:
    key = ".".join(map(str, location))
    if kind == "missing":
        return f"add the key `{key}`"
    if kind == "extra_forbidden":
        known = [*model.model_fields, "tenants"]
        nearest = get_close_matches(key, known, n=1)
        return f"unknown key `{key}`, " + (f"did you mean `{nearest[0]}`?" if nearest else f"use {', '.join(known)}")
    message = message.removeprefix("Value error, ")
    return f"`{key}`: {message}" if key else message
