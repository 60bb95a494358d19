"""Applying definitions files."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse
from typing import Any

from msgspec.structs import replace
from sqlalchemy import select

from ...config import Definitions, Problem
from ...config.checks import MAX_PROBLEMS
from ..errors import Forbidden, Refused
from ..rules.layers import Keys, Layered, StoredSchedule, encode_keys
from ..store import scoping, tables
from ..store.bulk import Update, among
from ..store.tables import key_of
from ..store.transaction import Tx
from .change_set import L, Swap
from .draft import Draft
from .kept_pauses import keep_pauses
from .kinds import BLACKOUT, CALENDAR, SCHEDULE, Kind
from .renaming import declared_renames, inferred_renames, mend_prerequisites
from .saving import Saved, save
from .sources import UNNAMED, Sources, left_out, still_firing
from .tenants import find_tenant

NAMES_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Options:
    prune: bool = False  # remove what the same sources applied earlier and now lack
    allow_empty: bool = False  # even from a source that defines nothing
    stop_running: bool = False
    again: bool = False


def apply(draft: Draft, tenant: str, keys: Mapping[str, Any], sources: Sources, options: Options) -> Saved:
    """`keys` is what definitions files hold."""
    tx = draft.tx
    find_tenant(tx, tenant)
    if options.prune and not sources.all:
        raise Refused(
            "prune needs a source, or it would remove what other programs applied; name yours, "
            f"or give the source {UNNAMED!r} for all that was applied with none"
        )
    given = Definitions.from_keys(keys).to_keys()
    given.setdefault("blackouts", {})
    renamed, warnings = _find_renames(draft, tenant, given["schedules"], sources)
    warnings += mend_prerequisites(tx, tenant, given["schedules"], renamed)

    calendars = _compare(tx, CALENDAR, tenant, given["calendars"], sources, {})
    schedules = _compare(tx, SCHEDULE, tenant, given["schedules"], sources, renamed)
    blackouts = _compare(tx, BLACKOUT, tenant, given["blackouts"], sources, {})
    applied: list[Swap[Any]] = [*calendars, *schedules, *blackouts]
    revived = {
        swap.either.name: renamed[swap.either.name]
        for swap in schedules
        if swap.either.name in renamed and not swap.old
    }
    accounted_for = {*given["schedules"], *renamed.values()}
    leaving = _leaving(draft, SCHEDULE, tenant, sources, accounted_for)
    hidden = _hidden_by_edits(CALENDAR, (swap.new for swap in calendars))
    hidden += _hidden_by_edits(SCHEDULE, (swap.new for swap in schedules))
    hidden += _hidden_by_edits(BLACKOUT, (swap.new for swap in blackouts))
    lifted = _leaving(draft, BLACKOUT, tenant, sources, set(given["blackouts"]))
    unwanted = _leaving(draft, CALENDAR, tenant, sources, set(given["calendars"]))
    differences = [
        *_differences(CALENDAR, calendars, () if options.prune else unwanted),
        *_differences(SCHEDULE, schedules, () if options.prune else leaving),
        *_differences(BLACKOUT, blackouts, () if options.prune else lifted),
    ]
    if options.prune:
        if not options.allow_empty:
            _refuse_to_empty(given, sources, [*leaving, *unwanted, *lifted])
        calendars += [Swap(old, None) for old in unwanted]
        schedules += _prune(draft, leaving)
        blackouts += [Swap(old, None) for old in lifted]
    else:
        why = "the blackout {!r} has left its source, and still holds; `apply --prune` removes it"
        hidden += [Problem((), why.format(each.name)) for each in lifted if each.turns_at]

    saved = save(
        draft,
        tenant,
        calendars,
        schedules,
        blackouts,
        stop_running=options.stop_running,
        again=options.again,
        revived=revived,
    )
    _take_over(draft, tenant, sources, applied)
    saved.warnings = warnings[:MAX_PROBLEMS] + saved.warnings + hidden
    saved.differences = differences[:MAX_PROBLEMS]
    taken_from = {swap.old.source or UNNAMED for swap in applied if swap.old}
    saved.left = still_firing(() if options.prune else leaving, applied=True)
    if not draft.scope.narrowed:
        saved.left += left_out(draft, tenant, sources, accounted_for, taken_from)
    return saved


def _find_renames(
    draft: Draft, tenant: str, given: Mapping[str, Keys], sources: Sources
) -> tuple[dict[str, str], list[Problem]]:
    """The old name for each new one, and warnings. It takes `renamed_from`, which is no setting, out of the keys."""
    tx = draft.tx
    former = {name: keys.pop("renamed_from") for name, keys in given.items() if "renamed_from" in keys}
    for name in filterfalse(draft.scope.has_name, former.values()):  # also a deleted one, whose history it would get
        raise Forbidden(f"the token reaches only {draft.scope}, and not the schedule {name!r}")
    renamed, warnings = declared_renames(tx, tenant, former, given.keys())
    if not (leaving := _leaving(draft, SCHEDULE, tenant, sources, {*given, *renamed.values()})):
        return renamed, warnings
    swaps = _compare(tx, SCHEDULE, tenant, given, sources, renamed)
    entering = (swap.either for swap in swaps if not swap.old and swap.either.name not in renamed)
    inferred = inferred_renames(leaving, entering, renamed)
    why = "it has the same keys as {!r}, which has left its source, so that schedule is renamed"
    warnings = [each for each in warnings if each.path[1] not in inferred]
    warnings += [Problem(("schedules", name), why.format(old_name)) for name, old_name in sorted(inferred.items())]
    return renamed | inferred, warnings


def _compare(
    tx: Tx, kind: Kind[L], tenant: str, given: Mapping[str, Keys], sources: Sources, renamed: Mapping[str, str]
) -> list[Swap[L]]:
    """A swap for each definition. One that changes nothing keeps its source for now."""
    stored = kind.table.get(tx, (key_of(tenant, renamed.get(name, name)) for name in given))
    swaps = []
    for name, keys in given.items():
        key, base = key_of(tenant, name), encode_keys(keys)
        old = stored.get(key_of(tenant, renamed.get(name, name)))
        if old and (old.name, old.base) == (name, base):
            swaps.append(Swap(old, old))
        else:
            new, source = old or kind.table.type(key, tenant, name), sources.of(f"{kind.word}s", name)
            swaps.append(Swap(old, replace(new, key=key, name=name, base=base, source=source)))
    return swaps


def _leaving(draft: Draft, kind: Kind[L], tenant: str, sources: Sources, staying: set[str]) -> list[L]:
    """What the sources applied earlier, and now lack. What lies beyond a narrowed token is left alone."""
    if draft.scope.narrowed and kind is not SCHEDULE:
        return []
    c, tx, reached = kind.table.c, draft.tx, scoping.of_schedules(draft.scope, tables.schedules)
    query = select(c.key).where(c.tenant == tenant, among(c.source, "sources"), *reached)
    keys = tx.values(query, sources=sources.all)
    found = kind.table.get(tx, (key for key in keys if key.partition("/")[2] not in staying))
    return sorted(found.values(), key=lambda each: each.name)


def _refuse_to_empty(given: Mapping[str, Mapping[str, Keys]], sources: Sources, leaving: Sequence[Layered]) -> None:
    """A file that comes out empty is far more often a slip than a wish."""
    in_use = {sources.of(section, name) for section, entries in given.items() for name in entries}
    if in_use:  # several files may once have been applied under one name
        in_use.add(sources.name or UNNAMED)
    if emptied := [each for each in leaving if each.source not in in_use]:
        names = ", ".join(each.name for each in emptied[:NAMES_SHOWN])
        more = f" and {len(emptied) - NAMES_SHOWN:,} more" if len(emptied) > NAMES_SHOWN else ""
        raise Refused(
            f"the source {emptied[0].source!r} defines nothing, so pruning would remove {names}{more}; "
            "if that is meant, add --allow-empty (allow_empty in the API)"
        )


def _prune(draft: Draft, leaving: Sequence[StoredSchedule]) -> list[Swap[StoredSchedule]]:
    """A job's default schedule only loses what the source said about it."""
    deleted = [each for each in leaving if not each.is_default_schedule]
    keep_pauses(draft, deleted)
    draft.mark((each.key for each in deleted), "pruned")
    return [Swap(old, replace(old, base=None, source=None) if old.is_default_schedule else None) for old in leaving]


def _take_over(draft: Draft, tenant: str, sources: Sources, applied: Iterable[Swap[Any]]) -> None:
    """A pipeline may name a new source on each run. That replans nothing, and is one entry in the audit trail."""
    taken: defaultdict[str, defaultdict[str, list[Layered]]] = defaultdict(lambda: defaultdict(list))
    for same in (swap.either for swap in applied if swap.old is swap.new):
        section = next(f"{kind.word}s" for kind in (SCHEDULE, CALENDAR, BLACKOUT) if type(same) is kind.table.type)
        if (source := sources.of(section, same.name)) != same.source:
            taken[source][section].append(same)
    for source, sections in taken.items():
        for section, entries in sections.items():
            update = Update(tables.metadata.tables[section], ("source", "key"))
            draft.write(partial(update, rows=[(source, each.key) for each in entries]))
        earlier = sorted({each.source for entries in sections.values() for each in entries if each.source})
        counts = {section: len(entries) for section, entries in sections.items()}
        draft.record(tenant, "source.take_over", source, None, {"from": earlier, **counts})


def _differences(kind: Kind[L], swaps: Iterable[Swap[L]], left_over: Iterable[L]) -> list[str]:
    """What is not as the definitions say, even once they are applied."""
    word, edited = kind.word, (swap.new for swap in swaps if swap.new and swap.new.edit)
    return [
        *(
            f"an edit of the {word} {each.name} sets {', '.join(keys)}; `{word} reset {each.name}` drops it"
            for each in edited
            if (keys := each.edited())
        ),
        *(f"the {word} {each.name} has left its source; `apply --prune` removes it" for each in left_over),
    ]


def _hidden_by_edits(kind: Kind[L], applied: Iterable[L | None]) -> list[Problem]:
    why = f"an edit hides this value; `{kind.word} reset` drops the edit"
    return [
        Problem((f"{kind.word}s", each.name, *key.split(".", 1)), why)
        for each in applied
        if each
        for key in each.hidden()
    ]
