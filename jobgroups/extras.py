"""Libraries that only one job group needs."""

from importlib.util import find_spec

from ..config.extras import how_to_install
from ..workers import Fail


def require_extra(extra: str, module: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise Fail(f"{purpose} needs the `{extra}` extra; on this worker, run: {how_to_install(extra)}")
