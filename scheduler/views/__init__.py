"""The queries for people. Each gives one of the types in `config.answers`."""

from .reader import Reader
from .run_filter import RunFilter
from .schedules import ScheduleFilter

__all__ = ["Reader", "RunFilter", "ScheduleFilter"]
