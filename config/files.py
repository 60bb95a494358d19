"""Reading definitions files, and pointing at a problem's line in them. Nothing here needs pydantic."""

import math
import re
import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, time
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import rtoml

from .problems import MAX_SHOWN, DefinitionError, Problem, describe
from .text import excerpt, read_text

SECTIONS = ("calendars", "schedules", "blackouts")
_ALWAYS = SECTIONS[:2]  # keys have blackouts only if there are any
MAX_SOURCE = 200

FilePath = str | PathLike[str]
FileSources = dict[str, dict[str, list[str]]]  # by source and section, the names that a file defines

_KEY = r"""(?:[\w-]++|"[^"]*+"|'[^']*+')"""
_KEY_LINE = re.compile(rf"\s*+(\[*+)\s*+({_KEY}(?:\s*+\.\s*+{_KEY})*+)\s*+[]=]")


def read_keys(*paths: FilePath) -> dict[str, Any]:
    """Parse and merge files into JSON data, checking no more than that no name is defined twice."""
    return _merge(paths)[0]


def read_sources(*paths: FilePath) -> tuple[dict[str, Any], FileSources]:
    """As `read_keys`, and also what each file defines, by the name that the file has as a source."""
    keys, defined_in = _merge(paths)
    sources = {path: default_source([path]) for path in paths}
    files: FileSources = {source: {section: [] for section in _ALWAYS} for source in sources.values()}
    for (section, name), path in defined_in.items():
        files[sources[path]].setdefault(section, []).append(name)
    return keys, files


def default_source(paths: Iterable[FilePath]) -> str:
    """These very files on this very host. Two teams may each have a schedules.toml, and must not prune each other's."""
    source = f"{socket.gethostname()}:{','.join(sorted({str(Path(path).resolve()) for path in paths}))}"
    if len(source) <= MAX_SOURCE and source.isprintable():
        return source
    return f"files-{sha256(ascii(source).encode()).hexdigest()[:32]}"


def is_of_files(source: str) -> bool:
    """Whether `default_source` gave the name."""
    return ":/" in source or source.startswith("files-")


def is_file_here(source: str) -> bool:
    """Whether the source is a file that this host still has."""
    host, _, path = source.partition(":")
    with suppress(OSError):  # it may be in a folder of someone else's
        return host == socket.gethostname() and Path(path).is_file()
    return False


def _merge(paths: Iterable[FilePath]) -> tuple[dict[str, Any], dict[tuple[str, str], FilePath]]:
    merged: dict[str, Any] = {section: {} for section in _ALWAYS}
    source: dict[tuple[str, str], FilePath] = {}
    for path in paths:
        problems = []
        for section, entries in _parse(path).items():
            if section not in SECTIONS or not isinstance(entries, dict):
                problems.append(misplaced(section))
                continue
            for name, keys in entries.items():
                if name in merged.setdefault(section, {}):
                    problems.append(Problem((section, name), f"also defined in {source[section, name]}; keep one"))
                source[section, name] = path
                merged[section][name] = _as_json(keys, (section, name), problems)
        if problems:
            raise DefinitionError(problems, locate(problems, path))
    return merged, source


def misplaced(section: str) -> Problem:
    """The refusal of a top-level key that is no table of calendars, schedules or blackouts."""
    return Problem(
        (section,), "expected tables headed [calendars.NAME], [schedules.NAME] or [blackouts.NAME], and nothing else"
    )


def locate(problems: Iterable[Problem], *paths: FilePath) -> str:
    """The text of these problems, each led by the file and line of its key, as near as can be found."""
    problems = list(problems)
    shown = [problem.path for problem in problems[:MAX_SHOWN]]
    wanted = {keys[:depth] for keys in shown for depth in range(1, len(keys) + 1)}
    places: dict[tuple[str, ...], str] = {}
    for path in paths:
        for line, keys in _keys_by_line(_read_again(path)):
            for depth in range(1, len(keys) + 1):
                if keys[:depth] in wanted:
                    places.setdefault(keys[:depth], f"{path}, line {line}")

    def place(keys: tuple[str, ...]) -> str:
        # A problem in an entry that no file holds must not be blamed on the section's first line.
        prefixes = [keys, *(keys[:depth] for depth in range(len(keys) - 1, 1, -1))]
        return next((places[prefix] for prefix in prefixes if prefix in places), ", ".join(map(str, paths)))

    return describe(problems, [place(keys) for keys in shown])


def _read_again(path: FilePath) -> str:
    """Empty if that cannot be done, as with a pipe."""
    try:
        return read_text(Path(path)) if Path(path).is_file() else ""
    except (OSError, DefinitionError):
        return ""


def _parse(path: FilePath) -> dict[str, Any]:
    def refuse(place: object, message: str) -> DefinitionError:
        problems = [Problem((), message)]
        return DefinitionError(problems, describe(problems, [str(place)]))

    try:
        text = read_text(Path(path))
    except OSError as error:
        raise refuse(path, f"cannot be read: {error.strerror}") from None
    except DefinitionError as error:
        raise refuse(path, str(error)) from None
    try:
        return rtoml.loads(text)
    except ValueError as error:
        if found := re.fullmatch(r"(?s)(.*) at line (\d+) column (\d+)", str(error)):
            fault = f"{found[1]}, at column {found[3]} of {excerpt(text, int(found[2]))}"
            raise refuse(f"{path}, line {found[2]}", f"not valid TOML: {fault}") from None
        raise refuse(path, f"not valid TOML: {error}") from None


def _as_json(value: Any, path: tuple[str, ...], problems: list[Problem]) -> Any:
    if isinstance(value, dict):
        return {
            key: item if isinstance(item, str) else _as_json(item, (*path, key), problems)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_as_json(item, path, problems) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        problems.append(Problem(path, f"{value} has no JSON form; use a finite number"))
    return value


def _keys_by_line(text: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The number of each header or assignment, with the full key that it sets. The parser keeps no positions."""
    table: tuple[str, ...] = ()
    in_long_string = False
    for number, line in enumerate(text.split("\n"), 1):
        if not in_long_string and (found := _KEY_LINE.match(line)):
            keys = tuple(key.strip("\"'") for key in re.findall(_KEY, found[2]))
            if found[1]:
                table, keys = keys, ()
            yield number, table + keys
        in_long_string ^= (line.count('"""') + line.count("'''")) % 2 == 1
