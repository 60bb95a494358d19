"""The command that installs an optional part of jobfabric."""

import json
import shlex
from importlib.metadata import distribution


def how_to_install(extra: str) -> str:
    return install_command(extra, distribution("jobfabric").read_text("direct_url.json"))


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
