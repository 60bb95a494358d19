"""Both sides of a change, as the audit trail keeps them. It must tell what held even when the job has since changed."""

from collections.abc import Callable

from ...config.keys import HIDDEN, ORIGINS, flatten, nest
from ..rules.layers import Keys, Layered, merge

Defaults = Callable[[Keys], Keys]


def tell_all(old: Layered, new: Layered, before: Keys, after: Keys) -> bool:
    """Whether the settings leave nothing for `sides` to add. It is quick, for the sake of a large `apply`."""
    layered = old.edit or new.edit or old.is_default_schedule or new.is_default_schedule
    return not layered and flatten(before).keys() == flatten(after).keys()


def sides(old: Layered, new: Layered, defaults: Defaults) -> tuple[Keys, Keys]:
    """Their settings, with `origins` for the keys that pass from one layer to another, or to or from their default.

    `hidden` has the keys that changed in a layer which a higher one overrides.
    """
    old_origins, new_origins = old.origins(), new.origins()
    passing = [key for key in old_origins | new_origins if old_origins.get(key) != new_origins.get(key)]
    hidden: tuple[Keys, Keys] = ({}, {})
    new_layers = new.layers()
    for layer, keys in old.layers().items():
        if layer == "edit" or (later := new_layers.get(layer, {})) == keys:
            continue
        was, now = flatten(keys), flatten(later)
        for key in was | now:
            if was.get(key) != now.get(key) and layer not in (old_origins.get(key), new_origins.get(key)):
                hidden[0][key], hidden[1][key] = was.get(key), now.get(key)
    return _side(old, passing, hidden[0], defaults), _side(new, passing, hidden[1], defaults)


def _side(stored: Layered, passing: list[str], hidden: Keys, defaults: Defaults) -> Keys:
    keys, own = stored.settings(), stored.origins() if passing else {}
    origins = {key: own.get(key, "default") for key in passing}
    if "default" in origins.values():
        keys = merge(keys, nest({k: v for k, v in flatten(defaults(keys)).items() if origins.get(k) == "default"}))
    if stored.source is None:  # it was made by hand, and no file stands behind it
        origins = {key: origin for key, origin in origins.items() if origin != "definition"}
    return keys | {name: part for name, part in ((ORIGINS, origins), (HIDDEN, hidden)) if part}
