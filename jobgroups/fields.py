"""Kinds of value that the tables of the worker's configuration have in common."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from ..timetable import parse_duration


def _absolute(path: Path) -> Path:
    if not path.expanduser().is_absolute():
        raise ValueError("write the whole path, beginning with / or ~")
    return path.expanduser()


def _duration(text: object) -> timedelta:
    if not isinstance(text, str):
        raise ValueError('write a duration with its unit, such as "90s" or "7d"')
    return timedelta(seconds=parse_duration(text))


AbsolutePath = Annotated[Path, AfterValidator(_absolute)]
Duration = Annotated[timedelta, Field(gt=timedelta(0)), BeforeValidator(_duration)]
