"""Which runs a person means. Lists, totals, causes and bulk actions all take their conditions from here."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import JSON, ColumnElement, Table, Text, and_, case, cast, func, literal, or_, select
from sqlalchemy.dialects.postgresql import ARRAY

from ..rules.search import EndedSince, Terms, param_terms, spellings, term
from ..rules.states import FINISHED, UNFINISHED, State, Trigger
from ..store import scoping
from ..store.bulk import among_rows
from ..store.renames import belongs_to
from ..store.tables import live, runs, undone
from .runs import made_ahead
from .view import View, begins_with

Conditions = list[ColumnElement[bool]]


@dataclass(frozen=True, slots=True)
class RunFilter:
    schedule: str | None = None
    job: str | None = None
    states: Sequence[str] = ()
    trigger: str | None = None
    since: float | None = None  # of the planned time; both ends are included
    until: float | None = None
    ended_since: float | None = None
    date: str | None = None  # the business date
    params: Sequence[tuple[str, str]] = ()  # names, with a dot before a nested field, and values as people write them
    key: str | None = None
    parent: str | None = None  # the id of the run that enqueued them
    error: str | None = None  # words that are all in the reason
    cause: str | None = None
    undone: bool = False  # only those that keep an alert open

    @property
    def unfinished(self) -> list[str]:
        """The states that are wanted of `live`."""
        may_be = self.ended_since is None and not self.cause
        return [state for state in UNFINISHED if may_be and (state in self.states or not self.states)]

    @property
    def finished(self) -> list[str]:
        """Those that are wanted of `runs`."""
        states = [state for state in FINISHED if state in self.states or not self.states]
        troubled = self.error or self.cause or self.undone
        return [state for state in states if not (troubled and state == State.SUCCEEDED)]

    @property
    def any_state(self) -> bool:
        """Then `runs` alone has all that is asked of them, since it has the unfinished ones too."""
        return len(self.unfinished) + len(self.finished) == len(State)

    @property
    def tables(self) -> list[Table]:
        return [runs] * bool(self.finished) + [live] * bool(self.unfinished and not self.any_state)

    @property
    def has_successes(self) -> bool:
        """Without those, the runs are in `live` or in the index of troubled ones, which are both small."""
        return State.SUCCEEDED in self.finished


def conditions(view: View, table: Table, wanted: RunFilter, prefix: str | None = None) -> Conditions:
    """For `runs` or `live`. Where no success is wanted, they keep to the columns of the index of troubled runs.

    `prefix` is the name, of those that the wanted schedule has had, that the ids are to begin with.
    """
    c = table.c
    found = [c.tenant == view.tenant, *scoping.of_runs(view.scope, table)]
    if table is live:
        found += [c.state.in_(wanted.unfinished), ~made_ahead(view)]
    elif wanted.any_state:
        ahead = select(live.c.number).where(live.c.number == c.number, made_ahead(view)).scalar_subquery()
        if wanted.trigger in (None, Trigger.SCHEDULE):
            found.append(case((c.state.is_(None), ahead)).is_(None))
    elif wanted.has_successes:
        found.append(c.state.in_(wanted.finished))
    else:
        found += [c.trouble.in_(wanted.finished), c.trouble.is_not(None)]
    equal = {"job": wanted.job, "trigger": wanted.trigger, "business_date": wanted.date, "cause": wanted.cause}
    found += [c[name] == value for name, value in equal.items() if value]
    if wanted.since is not None:
        found.append(c.planned_at >= wanted.since)
    if wanted.until is not None:
        found.append(c.planned_at <= wanted.until)
    if wanted.ended_since is not None:
        found.append((c.finished_at if wanted.has_successes else c.troubled_at) >= wanted.ended_since)
    if name := wanted.schedule:
        found.append(or_(*(begins_with(c.id, f"{each}@") for each in ([prefix] if prefix else view.names_of(name)))))
        if table is live:
            found.append(c.plan == view.key(name))
        elif view.has_rename(name):
            found.append(belongs_to(name))
    for word in (wanted.error or "").lower().split():
        if table is live:  # SQLite's `lower` knows only ASCII, as does PostgreSQL's in the locale C
            cases = dict.fromkeys([word] if word.isascii() else [word, word.capitalize(), word.upper()])
            found += [c.failures + c.losses > 0, or_(*(c.reason.icontains(each, autoescape=True) for each in cases))]
        else:
            found.append(c.error.contains(word, autoescape=True))
    if wanted.undone:
        listed = select(undone.c.run).where(undone.c.tenant == view.tenant)
        found.append(among_rows(c.number, listed) if table is live else c.number.in_(listed))
    for field in ("key", "parent"):
        if value := getattr(wanted, field):
            found.append(_has(view, c.origin, field, spellings(value)))
    return found + [_has(view, c.params, name, spellings(value)) for name, value in wanted.params]


def _has(view: View, stored: ColumnElement[str], name: str, values: list[str]) -> ColumnElement[bool]:
    """Whether a field of stored JSON is spelled as one of these. Only a text with tables inside it is parsed."""
    path, position = name.split("."), func.strpos if view.tx.on_postgresql else func.instr
    fields = [f'"{path[-1]}":{each}{end}' for each in values for end in (("",) if each[-1] == '"' else ",}")]
    holds = or_(*(position(stored, field) > 0 for field in fields))
    if view.tx.on_postgresql:  # which refuses to parse a NUL, wherever it stands
        field = cast(func.replace(stored, r"\u0000", r"\u0001"), JSON).op("#>")(literal(path, ARRAY(Text)))
        parsed = and_(cast(field, Text).in_([each.replace(r"\u0000", r"\u0001") for each in values]))
    else:  # Asked for one path, SQLite gives the value and not its spelling. For a field that is missing it gives null.
        at = "$" + "".join(f'."{step}"' for step in path)
        twice = func.json_extract(stored, at, at).in_([f"[{each},{each}]" for each in values])
        parsed = and_(twice, func.json_type(stored, at).is_not(None))
    return and_(holds, or_(stored.not_like("_%{%"), parsed) if len(path) == 1 else parsed)


def needs_search(view: View, wanted: RunFilter) -> bool:
    """Whether it asks for something that only the search index has."""
    ended = wanted.ended_since is not None and wanted.has_successes
    return bool(wanted.date or wanted.params or wanted.key or wanted.parent or view.scope.maker or ended)


def terms(view: View, wanted: RunFilter) -> list[Terms]:
    """A run that matches has one term out of each. The rarest tend to come first."""
    tenant = view.tenant
    found: list[Terms] = [param_terms(tenant, name, value) for name, value in wanted.params]
    facts = {"key": wanted.key, "parent": wanted.parent, "actor": view.scope.maker, "date": wanted.date}
    facts |= {"job": wanted.job, "trigger": wanted.trigger}
    found += [{term(tenant, kind, value)} for kind, value in facts.items() if value]
    if wanted.schedule:
        found.append({term(tenant, "name", name) for name in view.names_of(wanted.schedule)})
    found = found or [{term(tenant, "tenant")}]
    return found if wanted.ended_since is None else [EndedSince(wanted.ended_since), *found]
