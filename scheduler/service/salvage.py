"""Takes apart a report that cannot be stored. Its worker would send it for ever, and no later one would get past it."""

from collections.abc import Sequence

from msgspec.structs import replace

from ...broker.messages import Carried, Enqueue, LogPart, Update
from ..turn.enqueues import Checked
from ..turn.updates import PART, Heard

UNSTORABLE = "what its worker sent could not be stored; the alert `set_aside` of the tenant `system` says why"

Item = tuple[LogPart | Enqueue | Carried | Update, Checked | None]


def take_apart(heard: Heard) -> list[Heard]:
    """What to try in its place, in order: its halves, or the bare bones of its one item, or no item at all.

    Only the last part speaks for the session and is confirmed. A report without items has no parts.
    """
    items = _items(heard)
    if len(items) > 1:
        first = _with(heard, items[: len(items) // 2])
        nameless = replace(first.report, number=PART, held=None, gone=[])
        return [first._replace(report=nameless), _with(heard, items[len(items) // 2 :])]
    return [_with(heard, [bare] if (bare := _bare(item)) and bare != item else []) for item in items]


def _items(heard: Heard) -> list[Item]:
    """An outcome comes after the logs and enqueues of its attempt."""
    report = heard.report
    asked: list[Enqueue | Carried] = [*report.enqueues, *(report.batch.runs if report.batch else ())]
    return [
        *((log, None) for log in report.logs),
        *zip(asked, heard.checked, strict=True),
        *((update, None) for update in report.updates),
    ]


def _with(heard: Heard, items: Sequence[Item]) -> Heard:
    batch = heard.report.batch
    report = replace(
        heard.report,
        logs=[item for item, _ in items if isinstance(item, LogPart)],
        enqueues=[item for item, _ in items if isinstance(item, Enqueue)],
        updates=[item for item, _ in items if isinstance(item, Update)],
        batch=batch and replace(batch, runs=[item for item, _ in items if isinstance(item, Carried)]),
    )
    return heard._replace(report=report, checked=[checked for _, checked in items if checked])


def _bare(whole: Item) -> Item | None:
    """Work that was asked for or done becomes a failed run, so that nothing goes missing unseen."""
    item, refused = whole[0], Checked(None, "{}", UNSTORABLE)
    if isinstance(item, Enqueue) and not item.signal_for:
        return Enqueue(item.run, item.binding, item.id, item.job), refused
    if isinstance(item, Carried):
        return Carried(item.id, item.job, problem=UNSTORABLE), refused
    if isinstance(item, Update) and item.state != "running":
        return Update(item.run, item.binding, "failed", reason=UNSTORABLE, retry=False), None
    return None
