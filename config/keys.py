"""A definition's keys, one to a line, as edits, audits and diffs name them."""

from collections.abc import Mapping
from typing import Any

UNSET = "unset"  # in an edit: the keys whose values it takes away
ORIGINS, HIDDEN = "origins", "hidden"  # beside the settings on either side of an audited change


def flatten(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Each parameter as a key of its own, `params.name`."""
    params = {f"params.{name}": value for name, value in keys.get("params", {}).items()}
    return {name: value for name, value in keys.items() if name != "params"} | params


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """The other way round."""
    params = {name.removeprefix("params."): value for name, value in flat.items() if name.startswith("params.")}
    keys = {name: value for name, value in flat.items() if not name.startswith("params.")}
    return keys | {"params": params} if params else keys
