"""The plugins as imported in this process, and how a child comes to have them."""

import contextlib
import os
import sys
from pathlib import Path
from typing import NoReturn

import psutil

from ...config import telemetry
from ..common.launch import ChildDescriptors, Role, Setup, command_line
from ..common.processes import adopt_orphans, hold_current_folder
from ..loading import jobs_by_name, load_groups
from ..plugin.errors import PluginError
from ..plugin.places import surroundings
from ..plugin.secrets import SecretStore, take_variables
from .capture import capture
from .carrier import Carrier
from .randomness import count_generators
from .shared import SharedChild
from .solo import SoloChild


class Plugins:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._secrets = SecretStore(take_variables(os.environ), Path(setup.secrets_dir) if setup.secrets_dir else None)
        sys.path.extend(folder for folder in setup.path if folder not in sys.path)
        try:
            self._exporters = telemetry.exporters("traces")  # imported once here, and started in each child
        except ValueError as error:
            raise PluginError(str(error)) from None
        self._folder = hold_current_folder()  # an import may leave it, and `setup.sources` are relative to it
        process = psutil.Process()
        open_before, generators_before = process.num_fds(), count_generators()
        surroundings.in_worker, surroundings.sole_attempt = True, lambda: capture.sole
        self.groups = load_groups(setup.sources)
        if framework := surroundings.framework:
            for group in self.groups:
                group.arounds.insert(0, lambda ctx: framework.around_run())
        # A fork would lose the threads that an import started, and share its connections and random numbers. The
        # system libraries of macOS do not survive one.
        self.forkable = (
            sys.platform != "darwin"
            and process.num_threads() == 1
            and process.num_fds() <= open_before
            and count_generators() <= generators_before
        )

    def serve_as_child(self, role: Role, descriptors: ChildDescriptors) -> None:
        adopt_orphans()
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        if role == "carrier":
            Carrier(descriptors.control).main(self.groups)
            return
        kind = SharedChild if role == "shared" else SoloChild
        child = kind(descriptors, jobs_by_name(self.groups), self._secrets, self._setup.memory_limit)
        with contextlib.ExitStack() as stack:
            if self._exporters:
                from .tracing import exporting

                child.tracer = stack.enter_context(exporting(self._exporters))
            child.main()

    def exec_child(self, role: Role, descriptors: ChildDescriptors) -> NoReturn:
        """Replace this process with a child that imports the plugins for itself."""
        for descriptor in descriptors:
            os.set_inheritable(descriptor, True)
        command = command_line(role, self._setup, descriptors)
        os.fchdir(self._folder)
        os.execve(command[0], command, {**os.environ, **self._secrets.variables})
