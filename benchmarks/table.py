"""The rows that `compare.py` measures, and what jobfabric is held to in each."""

from dataclasses import dataclass

OURS = "jobfabric"


@dataclass(frozen=True)
class System:
    label: str
    script: str
    options: tuple[str, ...] = ()


SYSTEMS = {
    OURS: System("jobfabric", "jobfabric"),
    "embedded": System("jobfabric, embedded", "jobfabric", ("--store", "embedded")),
    "taskiq": System("Taskiq", "taskiq"),
    "celery": System("Celery", "celery"),
    "canvas": System("Celery with Redis", "celery_canvas"),
    "pgqueuer": System("PgQueuer", "pgqueuer"),
    "graphile": System("Graphile Worker", "graphile"),
    "apscheduler": System("APScheduler in memory", "apscheduler", ("--store", "memory")),
}
MORE_IS_BETTER = {"runs_per_s", "share"}


@dataclass(frozen=True)
class Goal:
    """A bound on a figure of ours: by itself, or as a multiple of a peer's, or of our own in another row."""

    kind: str  # floor or target
    figure: str
    bound: float
    of: str | None = None  # a system's name, or a row's

    def met(self, value: float) -> bool:
        return value >= self.bound if self.figure in MORE_IS_BETTER else value <= self.bound


@dataclass(frozen=True)
class Row:
    name: str
    workload: str
    n: int
    figures: tuple[str, ...]  # the first is the one that is drawn
    goals: tuple[Goal, ...] = ()
    others: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    seconds: int = 3
    sized: bool = True  # whether n is an amount of work, which --size may change
    once: bool = False  # the place is not what it is about, so it runs only in the last that is chosen


def bounds(figure: str, floor: float, target: float | None = None, of: str | None = None) -> tuple[Goal, ...]:
    return tuple(Goal(kind, figure, bound, of) for kind, bound in (("floor", floor), ("target", target)) if bound)


def ahead(*figures: str) -> tuple[Goal, ...]:
    return tuple(Goal("target", figure, 1, peer) for figure in figures for peer in ("pgqueuer", "graphile"))


RATE, LATENESS, CLOCK = ("runs_per_s",), ("p99_ms", "p50_ms"), ("clock_max_ms", "took_s", "peak_rss_mb")
BURST, LOAD = ("runs_per_s", "history_s"), ("runs_per_s", "cores_busy")
FAN_IN = ("runs_per_s", "cost_ratio")
CROWD = bounds("runs_per_s", 1, 2, "taskiq")
HARDER = bounds("runs_per_s", 0.5, 0.8, "burst")
NO_DEARER = bounds("cost_ratio", 1.5, 1.1)
# With slots to spare, the workers are not what limits a distant database's runs.
SCALE = ("--workers", "2", "--worker-options=--concurrency 20000")
WORST = {"rows": 18_000, "bytes": 4000, "names": 500_000, "apply": 30_000, "priorities": 2001}

ROWS = (
    Row("crowd-1", "crowd", 32, RATE, CROWD, ("taskiq", "celery", "pgqueuer"), seconds=2, sized=False),
    Row("crowd-8", "crowd", 32, RATE, CROWD, ("taskiq",), ("--processes", "8"), seconds=2, sized=False),
    Row(
        "trickle",
        "trickle",
        1,
        ("p50_ms", "p99_ms"),
        bounds("p50_ms", 1.5, of="pgqueuer") + ahead("p50_ms", "p99_ms"),
        ("pgqueuer", "graphile", "taskiq", "celery"),
        sized=False,
    ),
    *(
        Row(f"busy-{ms or 'mix'}", "busy", ms, ("share",), bounds("share", 0.9, 0.97), seconds=2, sized=False)
        for ms in (20, 100, 500, 0)
    ),
    Row(
        "drain",
        "drain",
        10_000,
        (*RATE, "observed_per_s"),
        bounds("runs_per_s", 3, of="celery") + ahead("runs_per_s"),
        ("celery", "pgqueuer", "graphile"),
    ),
    Row("burst", "burst", 10_000, BURST, bounds("runs_per_s", 5, 10, "taskiq"), ("embedded", "taskiq", "apscheduler")),
    Row("burst-100000", "burst", 100_000, BURST, HARDER),
    *(
        Row(f"burst-{variant}", "burst", 10_000, BURST, HARDER, options=("--variant", variant))
        for variant in ("locks", "max-runtime", "concurrency")
    ),
    Row(
        "steady-10",
        "steady",
        10,
        LATENESS,
        bounds("p99_ms", 1, 0.5, "taskiq"),
        ("embedded", "taskiq"),
        seconds=10,
        sized=False,
    ),
    # The floors of these two are the ratios of release 0.1.0: they must not get worse.
    Row("steady-500", "steady", 500, LATENESS, bounds("p99_ms", 0.12, of="taskiq"), ("embedded", "taskiq"), seconds=5),
    Row(
        "idle",
        "idle",
        100_000,
        ("rss_mb", "cpu_pct", "ready_s"),
        bounds("rss_mb", 0.56, of="taskiq") + bounds("cpu_pct", 0.05, of="taskiq"),
        ("taskiq",),
        seconds=8,
        once=True,
    ),
    Row("chord", "chord", 5000, FAN_IN, (Goal("target", "runs_per_s", 2, "canvas"),), ("canvas",)),
    Row("chord-100000", "chord", 100_000, FAN_IN, bounds("cost_ratio", 1.25)),
    Row("chain", "chain", 100, FAN_IN, bounds("cost_ratio", 2), ("canvas",), sized=False),
    *(Row(f"worst-{case}", f"worst_{case}", n, CLOCK, bounds("clock_max_ms", 250, 50)) for case, n in WORST.items()),
    Row("sustained", "sustained", 10_000, LOAD, seconds=6, sized=False),
    Row("cost-snapshot", "snapshot", 60_000, ("cost_ratio",), NO_DEARER, once=True),
    Row("cost-priorities", "priorities", 2001, ("cost_ratio",), NO_DEARER, once=True),
    Row("scale-1", "scale", 30_000, LOAD, options=SCALE, seconds=6, sized=False, once=True),
    Row(
        "scale-3",
        "scale",
        30_000,
        LOAD,
        bounds("runs_per_s", 1.2, 2, "scale-1"),
        options=(*SCALE, "--schedulers", "3"),
        seconds=6,
        sized=False,
        once=True,
    ),
)
