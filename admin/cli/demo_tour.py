"""The demo's fabric, and what the demo does with it and says. It uses the fabric as any client would."""

import asyncio
import shlex
import shutil
import sysconfig
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path

import msgspec

from ...broker import Event, RunEvent
from ...config import Settings, answers
from ...config.home import TOKEN_FILE
from ...scheduler import DEFAULT_TENANT
from ..client.asynchronous import AsyncClient
from ..processes.serve import Fabric, FilesToApply, started
from ..processes.startup import take_any_port_if_need_be
from ..processes.worker import WorkerOptions
from ..wording import counted
from .shared.output import Styled, print_table, say
from .shared.run_output import print_event
from .shared.times import moment

CALENDAR, SETTLE, SCAN, SYNC = "library-days", "settle-fines", "library-overdue-scan", "catalogue-sync"
OFTEN = "every 3s"
WAIT_SECONDS = 60
READING_SECONDS = 1.2  # between the parts, for a person

EXAMPLES = "jobfabric.examples"
DRAIN_SECONDS = 2.0


def demo_settings(given: Settings, home: Path) -> Settings:
    """Whatever the environment names, the demo touches no real broker or database, and listens on loopback only."""
    settings = Settings.model_construct(home=home, listen=f"127.0.0.1:{given.port}", log_level="WARNING")
    take_any_port_if_need_be(settings)
    return settings


@asynccontextmanager
async def _demo_fabric(settings: Settings) -> AsyncIterator[Fabric]:
    modules = [f"{EXAMPLES}.library", f"{EXAMPLES}.demo"]
    jobs = WorkerOptions(modules, drain=DRAIN_SECONDS, env={"LIBRARY_DB": str(settings.home / "library.db")})
    definitions = FilesToApply([str(files(EXAMPLES) / name) for name in ("library.toml", "demo.toml")], "demo")
    async with started(settings, jobs, definitions) as fabric:
        yield fabric


class _EventPrinter:
    """Prints the runs' events once it is live, and keeps what the summary needs."""

    def __init__(self) -> None:
        self.endings: Counter[str] = Counter()
        self.fired = asyncio.Event()  # the clock has fired a run, and it has ended
        self.live = False

    def receive(self, events: list[Event]) -> None:
        for event in events:
            if not isinstance(event, RunEvent) or event.tenant != DEFAULT_TENANT or not self.live:
                continue
            if event.state != "starting" and (event.state != "waiting" or event.attempt):
                with suppress(BrokenPipeError):  # the tour finds that out for itself
                    print_event(msgspec.json.decode(msgspec.json.encode(event)), _subject(event))
            if event.state not in ("waiting", "starting", "running", "stopping"):
                self.endings[event.state] += 1
                if event.trigger == "schedule":
                    self.fired.set()


def _subject(event: RunEvent) -> str:
    """Shorter than the run's id, so that a line fits."""
    day = f" for {event.planned_at:%a %d %b}" if event.trigger == "backfill" else ""
    return f"{(event.schedule or event.job) + day:27}"


async def give_tour(settings: Settings, *, stay: bool) -> None:
    """Unless it is to `stay` for a person to explore, it ends once everything has been shown."""
    printer = _EventPrinter()
    async with _demo_fabric(settings) as fabric:
        token = (settings.home / TOKEN_FILE).read_text()
        async with AsyncClient(fabric.url, token, DEFAULT_TENANT) as client:
            schedules = await client.schedules()
            _heading("Three schedules")
            rows = (
                [each["name"], moment(each["next_at"], each["zone"]), each["when"], each["calendar"]]
                for each in schedules
            )
            print_table(["name", "next firing", "when", "calendar"], rows, empty="No schedules.")
            fabric.scheduler.listeners.append(printer.receive)
            printer.live = True
            try:
                await _show_features(client, READING_SECONDS if stay else 0)
                _heading(f"Now the clock takes over: an edit moves the nightly scan to {OFTEN}")
                await client.edit_schedule(SCAN, {"when": OFTEN})
                say("Console: ", Styled(fabric.sign_in_link or fabric.url, "active"))
                if stay:
                    _suggest_commands(settings, fabric.url)
                    await fabric.wait()
                await asyncio.wait_for(printer.fired.wait(), WAIT_SECONDS)
            finally:
                printer.live = False
                _print_summary(printer.endings)


async def _show_features(client: AsyncClient, pause: float) -> None:
    await asyncio.sleep(pause)
    _heading("A fan-out: the scan enqueues one reminder for each overdue loan")
    await _wait_for(client, await client.run_now(SCAN, force=True))
    await _wait_for(client, *await client.runs(job="library/send-reminder"))

    await asyncio.sleep(pause)
    _heading("A retry: the first attempt fails, and a second follows after a delay")
    await _wait_for(client, await client.run_now(SYNC, force=True))

    await asyncio.sleep(pause)
    _heading("A business-day calendar: a backfill of the past week runs on its open days only")
    today = datetime.now(UTC).date()
    first, last = today - timedelta(days=7), today - timedelta(days=1)
    for day in await client.calendar_days(CALENDAR, first, last):
        if not day["open"]:
            say(Styled(f"{datetime.fromisoformat(day['day']):%a %d %b} is closed: {day['reason']}", "faint"))
    for run_id in (await client.backfill(SETTLE, first, last))["runs"]:
        await client.wait(run_id, WAIT_SECONDS)


async def _wait_for(client: AsyncClient, *runs: answers.Run) -> None:
    for run in runs:
        await client.wait(run["id"], WAIT_SECONDS)


def _suggest_commands(settings: Settings, url: str) -> None:
    say("\nFrom another terminal:")
    say(f"  export JOBFABRIC_HOME={shlex.quote(str(settings.home))} JOBFABRIC_URL={url}")
    if not shutil.which("jobfabric"):  # as under `make demo`, whose environment is not activated
        say(f'  export PATH={shlex.quote(sysconfig.get_path("scripts"))}:"$PATH"')
    for example in ("schedule list", f"calendar show {CALENDAR}", f"schedule why {SETTLE} --at 18:30"):
        say(f"  jobfabric {example}")
    say(Styled("\nCtrl-C ends the demo.\n", "faint"))


def _print_summary(endings: Counter[str]) -> None:
    _heading("Summary")
    tally = ", ".join(f"{count} {state}" for state, count in endings.most_common())
    say(f"{counted(endings.total(), 'run')}: {tally or 'none ended'}. Nothing is kept.")
    say("To write jobs of your own: jobfabric plugin new NAME")


def _heading(text: str) -> None:
    say("\n", Styled(text, "strong"))
