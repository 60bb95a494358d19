"""How reading definitions and each importer grow with their input: `python benchmarks/importers.py [ENTRIES]`.

Each is timed on ENTRIES entries and on a tenth of that, in processor time. Linear growth is a factor of 10.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path

from jobfabric.config import (
    Imported,
    import_crontab,
    import_holidays,
    import_kubernetes,
    import_swiftmq,
    load_definitions,
    read_keys,
)

MAX_HOLIDAYS = 20_000  # a calendar lists a bounded number of days


def clock(number: int) -> str:
    return f"{number // 60 % 24:02}:{number % 60:02}"


def day(number: int) -> date:
    return date(2000, 1, 1) + timedelta(days=number)


def definitions(count: int) -> str:
    return "".join(
        f'[schedules.s{n}]\njob = "a/b"\nwhen = "at {clock(n)}"\nzone = "Europe/Berlin"\nparams = {{ n = {n} }}\n'
        for n in range(count)
    )


def crontab(count: int) -> str:
    return "PATH=/usr/bin:/bin\n" + "".join(f"{n % 60} {n // 60 % 24} * * * /opt/report {n}\n" for n in range(count))


def router(count: int) -> str:
    schedules = "".join(
        f'<schedule name="s {n}" job-group="Queue Manager" job-name="Queue Purger" time-expression="at {clock(n)}">'
        f'<parameters><parameter name="Queue Name" value="q{n}"/></parameters></schedule>\n'
        for n in range(count)
    )
    return f'<swiftlet name="sys$scheduler"><schedules>{schedules}</schedules></swiftlet>'


def cron_jobs(count: int) -> str:
    return "".join(
        f"---\nkind: CronJob\nmetadata: {{name: job-{n}}}\nspec:\n  schedule: {n % 60} {n // 60 % 24} * * *\n"
        "  jobTemplate: {spec: {template: {spec: {containers: [{name: main, image: tools}]}}}}\n"
        for n in range(count)
    )


def holiday_table(count: int) -> str:
    return "Name;Date\n" + "".join(f"Day {n};{day(n):%d/%m/%Y}\n" for n in range(count))


def holiday_events(count: int) -> str:
    events = "".join(f"BEGIN:VEVENT\nUID:{n}\nDTSTART;VALUE=DATE:{day(n):%Y%m%d}\nEND:VEVENT\n" for n in range(count))
    return f"BEGIN:VCALENDAR\n{events}END:VCALENDAR\n"


def schedules(imported: Imported) -> int:
    return len(imported.definitions.schedules)


def holidays(path: Path) -> int:
    return len(import_holidays(path.read_bytes(), name="days").definitions.calendars["days"].dates or ())


def seconds(make: Callable[[int], str], read: Callable[[Path], int], count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        path.write_text(make(count))
        began = time.process_time()
        found = read(path)
        elapsed = time.process_time() - began
    if found != count:
        raise SystemExit(f"{make.__name__}: {found:,} of {count:,} entries were read")
    return elapsed


def main(entries: int) -> None:
    days = min(entries, MAX_HOLIDAYS)
    cases: list[tuple[str, Callable[[int], str], Callable[[Path], int], int]] = [
        ("parse definitions", definitions, lambda path: len(read_keys(path)["schedules"]), entries),
        ("load definitions", definitions, lambda path: len(load_definitions(path).schedules), entries),
        ("crontab", crontab, lambda path: schedules(import_crontab(path.read_bytes(), zone="UTC")), entries),
        ("swiftmq", router, lambda path: schedules(import_swiftmq(path.read_bytes(), "Europe/Berlin")), entries),
        ("kubernetes", cron_jobs, lambda path: schedules(import_kubernetes(path.read_bytes())), entries),
        ("holidays, CSV", holiday_table, holidays, days),
        ("holidays, iCalendar", holiday_events, holidays, days),
    ]
    print(f"{'':20}{'entries':>9}{'a tenth':>10}{'all':>10}{'growth':>8}")
    for name, make, read, count in cases:
        seconds(make, read, 100)  # loads the libraries
        small, large = seconds(make, read, count // 10), seconds(make, read, count)
        print(f"{name:20}{count:9,}{small:9.2f}s{large:9.2f}s{large / small:7.1f}x", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
