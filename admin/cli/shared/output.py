"""Printing for people and for programs. All text passes through here, and none of it can steer a terminal."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import click

from ...wording import as_text

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES: dict[str, dict[str, Any]] = {
    "good": {"fg": "green"},
    "bad": {"fg": "red"},
    "doubtful": {"fg": "yellow"},
    "active": {"fg": "cyan"},
    "strong": {"bold": True},
    "faint": {"dim": True},
}
_STATES = {
    "good": ["succeeded", "scheduled", "live", "online", "active", "recovered"],
    "bad": ["failed", "timed_out", "lost", "missed", "error", "open"],
    "doubtful": [
        "waiting",
        "stopping",
        "stopped",
        "skipped",
        "paused",
        "waiting_for_job",
        "draining",
        "drained",
        "offline",
    ],
    "active": ["starting", "running"],
}
_STYLE_OF_STATE = {state: style for style, states in _STATES.items() for state in states}
_GAP = "  "
_LEAST_REMARK = 24


class Styled(NamedTuple):
    text: str
    style: str | None = None


def state(name: str) -> Styled:
    return Styled(name, _STYLE_OF_STATE.get(name, "faint"))


def harmless(text: str) -> str:
    """Control characters are spelled out, but for line ends and tabs."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def cell_text(value: object) -> str:
    return "" if value is None else as_text(value)


def say(*pieces: str | Styled, err: bool = False, end: str = "\n") -> None:
    click.echo("".join(map(_paint, pieces)) + end, nl=False, err=err)


def warn(message: str) -> None:
    for line in message.splitlines():
        say(Styled("Warning: ", "doubtful"), line, err=True)


def print_warnings(warnings: Iterable[Mapping[str, Any]]) -> None:
    """Those that came with the server's answer."""
    warn("\n".join(each["message"] for each in warnings))


def complain(message: str) -> None:
    say(Styled("Error: ", "bad"), message.replace("\n", "\n       "), err=True)


def print_json(data: object, *, one_line: bool = False) -> None:
    indent = 2 if sys.stdout.isatty() and not one_line else None
    click.echo(json.dumps(data, indent=indent, default=lambda value: value.isoformat()))


def print_toml(text: str) -> None:
    """TOML is UTF-8, whatever the locale is."""
    click.echo(text.encode(), nl=False)


def print_done(data: object, sentence: str, as_json: bool) -> None:
    """What a change gave: as data for a program, or as a sentence for a person."""
    if as_json:
        print_json(data)
    else:
        say(sentence)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, empty: str, remarks: bool = False
) -> None:
    """One line a row. Nothing is cut but, on a terminal, a last column of `remarks` that would wrap."""
    cells = [[_cell(value) for value in row] for row in rows]
    if not cells:
        say(empty)
        return
    cells.insert(0, [Styled(heading.upper(), "faint") for heading in headings])
    widths = [max(_width(row[column].text) for row in cells) for column in range(len(headings) - 1)]
    room = _room_beside(widths) if remarks and sys.stdout.isatty() else None
    lines = []
    for *leading, last in cells:
        if room and _width(last.text) > room:
            last = Styled(f"{_first_columns(last.text, room - 1)}…", last.style)
        padded = (_paint(cell) + " " * (width - _width(cell.text)) for cell, width in zip(leading, widths, strict=True))
        lines.append(_GAP.join([*padded, _paint(last)]).rstrip())
    click.echo("\n".join(lines))


def print_fields(fields: Mapping[str, object]) -> None:
    """A label and its value on each line. Those with no value are left out."""
    width = max(map(len, fields))
    for label, value in fields.items():
        if value not in (None, "", [], {}):
            text, style = value if isinstance(value, Styled) else Styled(cell_text(value))
            say(Styled(f"{label:{width}}", "faint"), _GAP, Styled(text.replace("\n", f"\n{'':{width}}{_GAP}"), style))


@contextmanager
def progress_bar(doing: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function to tell how much of how much is done. It is drawn on standard error, and only for a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(harmless(doing), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _cell(value: object) -> Styled:
    text, style = value if isinstance(value, Styled) else Styled(cell_text(value))
    return Styled(harmless(text).replace("\n", " ").replace("\t", " "), style)


def _room_beside(widths: Sequence[int]) -> int:
    from shutil import get_terminal_size  # shutil loads every compression module

    return max(get_terminal_size().columns - sum(widths) - len(_GAP) * len(widths), _LEAST_REMARK)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _first_columns(text: str, columns: int) -> str:
    if text.isascii():
        return text[:columns]
    from rich.cells import set_cell_size

    return set_cell_size(text, columns)


def _paint(piece: str | Styled) -> str:
    text, style = piece if isinstance(piece, Styled) else Styled(piece)
    text = harmless(text)
    return click.style(text, **_STYLES[style]) if text and style and not os.environ.get("NO_COLOR") else text
