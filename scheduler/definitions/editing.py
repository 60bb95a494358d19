"""Changing one calendar, schedule or blackout."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from ...config import DefinitionError, Problem, check_name
from ...config.keys import UNSET, flatten, nest
from ...timetable import nearest
from ..errors import Conflict, Refused
from ..rules.layers import Keys, StoredSchedule, amend, decode_keys, encode_keys, merge
from ..store.tables import key_of
from .change_set import L
from .draft import Draft
from .kinds import SCHEDULE, Kind
from .registry import offered_by
from .renaming import IS_DEFAULT
from .saving import Saved
from .tenants import find_tenant


def create(draft: Draft, kind: Kind[L], tenant: str, name: str, keys: Keys) -> Saved:
    find_tenant(draft.tx, tenant)
    _refuse_rename(kind, name, keys)
    spelled = kind.model.from_keys(name, {key: value for key, value in keys.items() if value is not None}).to_keys()
    base = encode_keys(_with_typed_params(draft, kind, name, spelled, spelled.get("job")))
    key = key_of(tenant, name)
    if kind.table.get(draft.tx, [key]):
        raise Conflict(f"there is already a {kind.word} {name!r}; use `{kind.word} edit` to change it", "name")
    return kind.save(draft, None, kind.table.type(key, tenant, name, base))


def edit(
    draft: Draft,
    kind: Kind[L],
    tenant: str,
    name: str,
    keys: Keys,
    version: int | None = None,
    stop_running: bool = False,
    again: bool = False,
) -> Saved:
    """Override single keys and parameters. One that is given as None loses its override.

    Those that `unset` lists lose the value that the definition gives them, too.
    """
    old = kind.find(draft.tx, tenant, name, version)
    saved = kind.save(draft, old, _edited(draft, kind, old, keys), stop_running, again)
    origins, why = old.origins(), "it has no edit to drop, so it keeps its value; to remove that, unset it"
    kept = [key for key, value in _flat(keys).items() if value is None and origins.get(key) == "definition"]
    saved.warnings += [Problem(_path(kind, name, key), why) for key in kept]
    return saved


def _edited(draft: Draft, kind: Kind[L], old: L, keys: Keys) -> L:
    name, known = old.name, [*_keys_of(kind), UNSET]
    _refuse_rename(kind, name, keys)
    if unknown := [key for key in keys if key not in known]:
        why = f"a {kind.word} has no such key{nearest(unknown[0], known)}"
        raise DefinitionError.at(_path(kind, name, unknown[0]), why)
    unset = _unset(kind, old, keys)
    layer = amend(amend(decode_keys(old.edit), nest(dict.fromkeys(keys.get(UNSET) or ()))), keys)
    layer.pop(UNSET, None)
    # The model gives each value its one spelling. Only a schedule has no key that it cannot do without.
    whole = layer if kind is SCHEDULE else merge(decode_keys(old.base), layer, {UNSET: unset})
    spelled = kind.model.from_keys(name, whole).to_keys()
    job_name = spelled.get("job") or replace(old, edit=None).settings().get("job")
    spelled = _with_typed_params(draft, kind, name, spelled, job_name)
    layer = {key: spelled[key] for key in layer}
    unset = sorted(set(unset) - flatten(layer).keys())
    return replace(old, edit=encode_keys(layer | {UNSET: unset} if unset else layer))


def _unset(kind: Kind[L], old: L, keys: Keys) -> list[str]:
    """The keys of the definition that are taken away after this edit. Naming one in any other way ends that."""
    asked, layers = keys.get(UNSET), old.layers()
    if asked is not None and not (isinstance(asked, list) and all(isinstance(key, str) for key in asked)):
        why = 'expected a list of keys, such as ["keep_runs", "params.limit"]'
        raise DefinitionError.at(_path(kind, old.name, UNSET), why)
    defined, given = flatten(layers["definition"]), _flat(keys)
    for key in asked or ():
        if key in given:
            why = "it is both given and unset; do one or the other"
        elif key in flatten(layers.get("job", {})):
            why = "the job's default schedule sets it, so it cannot be removed; give it another value"
        elif key not in (known := defined | flatten(layers["edit"])):
            why = "it has no value to remove" + (nearest(key, known) or "; a default can only be replaced")
        else:
            continue
        raise DefinitionError.at(_path(kind, old.name, key), why)
    earlier = [] if UNSET in keys and asked is None else layers["edit"].get(UNSET, [])
    kept = [key for key in earlier if key not in given and key.partition(".")[0] not in given]
    return kept + [key for key in asked or () if key in defined]


def _flat(keys: Keys) -> Keys:
    """These are not checked yet, so `params` may be anything."""
    return flatten(keys) if isinstance(keys.get("params", {}), dict) else keys


def _path(kind: Kind[Any], name: str, key: str) -> tuple[str, ...]:
    return (f"{kind.word}s", name, *key.split(".", 1))


def _refuse_rename(kind: Kind[Any], name: str, keys: Keys) -> None:
    if kind is SCHEDULE and keys.get("renamed_from") is not None:
        why = "this key is only for `apply`; use `schedule rename`"
        raise DefinitionError.at(("schedules", name, "renamed_from"), why)


def _with_typed_params(draft: Draft, kind: Kind[Any], name: str, keys: Keys, job_name: str | None) -> Keys:
    """A command line gives "7" where 7 is meant. Saved as 7, it is shown and exported as a file would have it."""
    if not job_name or "params" not in keys:
        return keys
    job = draft.catalog.current_jobs(draft.tx, [job_name]).get(job_name)
    if job is None:
        return keys
    return kind.model.from_keys(name, keys | {"params": job.parameters.typed(keys["params"])}).to_keys()


def _keys_of(kind: Kind[Any]) -> list[str]:
    return [field.alias or name for name, field in kind.model.model_fields.items()]


def reset(
    draft: Draft,
    kind: Kind[L],
    tenant: str,
    name: str,
    keys: Sequence[str] = (),
    version: int | None = None,
    again: bool = False,
) -> Saved:
    """Drop the edits of these keys (`params.NAME` for a parameter), or all of them."""
    old = kind.find(draft.tx, tenant, name, version)
    dropped: Keys = dict.fromkeys(key for key in keys or decode_keys(old.edit) if not key.startswith("params."))
    if params := [key.removeprefix("params.") for key in keys if key.startswith("params.")]:
        dropped.setdefault("params", dict.fromkeys(params))
    return kind.save(draft, old, _edited(draft, kind, old, dropped), again=again)


def rename(
    draft: Draft, tenant: str, name: str, new_name: str, version: int | None = None, again: bool = False
) -> Saved:
    """The schedule keeps all that it has, its source included."""
    old = SCHEDULE.find(draft.tx, tenant, name, version)
    key = key_of(tenant, check_name("schedule", new_name))
    if old.is_default_schedule:
        raise Refused(IS_DEFAULT.format(name))
    if new_name != name and SCHEDULE.table.get(draft.tx, [key]):
        raise Conflict(
            f"there is already a schedule {new_name!r}; choose another name, or delete that one first", "name"
        )
    saved = SCHEDULE.save(draft, old, replace(old, key=key, name=new_name), again=again)
    if old.source and new_name != name:
        why = f"rename it in its source {old.source!r} too, or the next `apply` brings the name {name!r} back"
        saved.warnings.append(Problem(("schedules", new_name), why))
    return saved


def delete(draft: Draft, kind: Kind[L], tenant: str, name: str, version: int | None = None) -> Saved:
    old = kind.find(draft.tx, tenant, name, version)
    if (
        isinstance(old, StoredSchedule)
        and old.is_default_schedule
        and offered_by(draft, decode_keys(old.defaults)["job"])
    ):
        raise Refused(f"{name!r} is its job's default schedule and would come back; pause it, or set enabled = false")
    saved = kind.save(draft, old, None)
    if old.source:
        why = f"remove it from its source {old.source!r} too, or the next `apply` brings it back"
        saved.warnings.append(Problem((f"{kind.word}s", name), why))
    return saved
