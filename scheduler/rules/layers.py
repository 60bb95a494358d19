"""Who decides a setting: an edit overrides a definitions file, which overrides the job's own default schedule."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ...config.keys import UNSET, flatten, nest

Keys = dict[str, Any]


def decode_keys(text: str | None) -> Keys:
    keys: Keys = msgspec.json.decode(text) if text else {}
    return keys


def encode_keys(keys: Mapping[str, Any] | None) -> str | None:
    """Sorted, so that equal settings are equal text."""
    return msgspec.json.encode(keys, order="sorted").decode() if keys else None


def merge(*layers: Keys) -> Keys:
    """Later layers win, key by key and parameter by parameter. An edit can also take values away."""
    merged: Keys = {}
    for layer in layers:
        params = merged.get("params", {}) | layer.get("params", {})
        merged |= layer
        if params:
            merged["params"] = params
        if unset := merged.pop(UNSET, None):
            merged = nest({name: value for name, value in flatten(merged).items() if name not in unset})
    return merged


def amend(layer: Keys, changes: Keys) -> Keys:
    """Set the keys and parameters that `changes` gives, and drop those that it gives as None."""
    amended = _set_or_drop(layer, changes)
    if isinstance(changes.get("params"), dict):
        amended["params"] = _set_or_drop(layer.get("params", {}), changes["params"])
    return {name: value for name, value in amended.items() if (name, value) != ("params", {})}


def _set_or_drop(values: Keys, changes: Keys) -> Keys:
    return {name: value for name, value in (values | changes).items() if value is not None or name not in changes}


class Layered(msgspec.Struct, gc=False):
    """A calendar, schedule or blackout as it is stored. The fields are in the order of the tables."""

    key: str
    tenant: str
    name: str
    base: str | None = None
    edit: str | None = None
    source: str | None = None
    version: int = 0
    changed_at: float = 0.0

    def layers(self) -> dict[str, Keys]:
        return {"definition": decode_keys(self.base), "edit": decode_keys(self.edit)}

    def settings(self) -> Keys:
        return merge(*self.layers().values())

    def origins(self) -> dict[str, str]:
        """For each key that is set, the layer that it comes from."""
        layers = self.layers()
        unset = {UNSET, *layers["edit"].get(UNSET, ())}
        return {name: origin for origin, layer in layers.items() for name in flatten(layer) if name not in unset}

    @property
    def is_default_schedule(self) -> bool:
        return False

    def edited(self) -> list[str]:
        """The keys to which the edit gives a value that no other layer does."""
        layers = self.layers()
        edit, beneath = flatten(layers.pop("edit")), flatten(merge(*layers.values()))
        return [name for name, value in edit.items() if name not in beneath or beneath[name] != value]

    def hidden(self) -> list[str]:
        """The keys of the definition that an edit overrides with another value, or takes away."""
        if not self.edit:
            return []
        base, edit = flatten(decode_keys(self.base)), flatten(decode_keys(self.edit))
        unset = [name for name in edit.get(UNSET, ()) if name in base]
        return [name for name, value in edit.items() if base.get(name, value) != value] + unset


class StoredCalendar(Layered, gc=False):
    stack: str = ""  # the digest of it and all that it rests on
    valid_until: str | None = None  # the earliest in that stack


class StoredBlackout(Layered, gc=False):
    turns_at: float | None = None  # when it next begins or ends


class Pause(msgspec.Struct, omit_defaults=True):
    by: str
    at: float
    note: str | None = None


class StoredSchedule(Layered, gc=False):
    defaults: str | None = None
    pause: str | None = None
    paused_until: float | None = None
    job: str = ""
    calendar: str | None = None
    prerequisites: str | None = None

    def layers(self) -> dict[str, Keys]:
        layers = super().layers()
        defaults = decode_keys(self.defaults)
        # A schedule of another job may happen to have the default schedule's name.
        if defaults and merge(*layers.values()).get("job", defaults["job"]) == defaults["job"]:
            return {"job": defaults} | layers
        return layers

    @property
    def is_default_schedule(self) -> bool:
        """Once a job has dropped its default schedule, only the job's name stays in that layer."""
        return len(decode_keys(self.defaults)) > 1

    @property
    def paused(self) -> Pause | None:
        return msgspec.json.decode(self.pause, type=Pause) if self.pause else None
