"""The plugin API, and the worker that runs plugins."""

from .context import Context
from .errors import Fail, PluginError, RegistrationRefused, Skip
from .groups import Job, JobGroup
from .loading import find_job, load_groups
from .parameters import Section
from .worker import Worker

__all__ = [
    "Context",
    "Fail",
    "Job",
    "JobGroup",
    "PluginError",
    "RegistrationRefused",
    "Section",
    "Skip",
    "Worker",
    "find_job",
    "load_groups",
]
