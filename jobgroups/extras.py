"""Libraries that only one job group needs, and the command that installs them."""

import json
import shlex
from importlib.metadata import distribution
from importlib.util import find_spec

from ..workers import Fail


def require_extra(extra: str, module: str, purpose: str) -> None:
    if find_spec(module) is None:
        origin = distribution("jobfabric").read_text("direct_url.json")
        raise Fail(f"{purpose} needs the `{extra}` extra; on this worker, run: {install_command(extra, origin)}")


def install_command(extra: str, direct_url: str | None) -> str:
    """Names the place that jobfabric was installed from, since its bare name would send pip to a package index."""
    if direct_url is None:
        return f"pip install '.[{extra}]' (in jobfabric's source folder)"
    origin = json.loads(direct_url)
    url = origin["url"]
    if repository := origin.get("vcs_info"):
        url = f"{repository['vcs']}+{url}@{repository['commit_id']}"
    if origin.get("dir_info", {}).get("editable"):
        return shlex.join(["pip", "install", "-e", f"{url}[{extra}]"])
    return shlex.join(["pip", "install", f"jobfabric[{extra}] @ {url}"])
