"""The worker's side of the template process."""

import asyncio
import contextlib
import os
import socket
import subprocess
from collections.abc import Callable, Mapping

from ...broker.messages import GroupSpec
from ..common.launch import ChildDescriptors, Role, Setup, command_line
from ..common.messages import Exited, Fork, Forked, FromTemplate, Kill, LineReader, Loaded, LoadFailed, to_line
from ..common.outcomes import describe_exit
from ..common.processes import kill_group
from ..plugin.errors import PluginError
from .channel import Channel

EXIT_SECONDS = 5.0

# The scheduler's and the operator's credentials. A worker finds them whenever it shares their shell or process.
_WITHHELD = {
    f"JOBFABRIC_{name}"
    for name in ("DATABASE_URL", "TOKEN", "FIRST_TOKEN", "PING_URL", "KEY", "OLD_KEY", "OIDC_CLIENT_SECRET")
}


class TemplateHandle:
    """Starts the template and asks it for children.

    `exited` is told when a child, and all it started, is gone. `lost` is told if the template itself dies.
    """

    def __init__(
        self, setup: Setup, env: Mapping[str, str], exited: Callable[[int, int | None], None], lost: Callable[[], None]
    ) -> None:
        self._exited = exited
        self._lost = lost
        self._pids: dict[int, int | None] = {}
        self._reader: LineReader[FromTemplate] = LineReader(FromTemplate)
        self._loaded: asyncio.Future[Loaded | LoadFailed | None] = asyncio.get_running_loop().create_future()
        # Settings are read in any letter case.
        inherited = {name: value for name, value in os.environ.items() if name.upper() not in _WITHHELD}
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                command_line("template", setup, [theirs.fileno()]),
                stdin=subprocess.DEVNULL,
                stdout=2,  # the worker's own output may be data that a program reads
                env={**inherited, **env},
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # it must survive Ctrl-C, and a kill of the worker's process group
            )
        self._channel = Channel(ours, self._receive, self._ended)

    async def groups(self) -> list[GroupSpec]:
        """Wait for the plugins to be imported."""
        answer = await asyncio.shield(self._loaded)
        if isinstance(answer, Loaded):
            return answer.groups
        await self.close()
        ending = describe_exit(self._process.returncode)
        raise PluginError(answer.reason if answer else f"the process that was importing the plugins {ending}")

    def fork(self, child: int, role: Role, descriptors: ChildDescriptors) -> None:
        socket.send_fds(self._channel.connection, [to_line(Fork(child, role))], descriptors)
        self._pids[child] = None

    def kill(self, child: int) -> None:
        self._channel.write(to_line(Kill(child)))

    async def close(self) -> None:
        """End the template, and with it every child."""
        self._channel.close()
        if not self._loaded.done():  # it is still importing, and would not notice
            kill_group(self._process.pid)
            self._loaded.set_result(None)
        with contextlib.suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(self._process.wait, EXIT_SECONDS)
        if self._process.returncode is None:
            self._process.kill()
            await asyncio.to_thread(self._process.wait)

    def _receive(self, data: bytes) -> None:
        for message in self._reader.feed(data):
            if isinstance(message, Forked):
                self._pids[message.child] = message.pid
            elif isinstance(message, Exited):
                del self._pids[message.child]
                self._exited(message.child, message.code)
            elif not self._loaded.done():
                self._loaded.set_result(message)

    def _ended(self) -> None:
        if not self._loaded.done():
            self._loaded.set_result(None)
            return
        for pid in filter(None, self._pids.values()):
            kill_group(pid)
        self._lost()
