"""Public and market holidays. The holidays library is slow to import, so only a calendar that names a region does."""

import warnings
from datetime import date
from functools import cache, reduce
from itertools import islice
from operator import and_
from typing import TYPE_CHECKING

from .days import FIRST_YEAR, Days, layout, new_year
from .errors import TimetableError, nearest, quote

if TYPE_CHECKING:
    from holidays import HolidayBase


class Region(Days):
    """The holidays of a country, subdivision or market. Its weekends are not among them."""

    __slots__ = ("_kind", "_known", "_subdivision", "code")

    def __init__(self, code: str, kind: "type[HolidayBase]", subdivision: str | None) -> None:
        self.code = code
        self._kind = kind
        self._subdivision = subdivision
        self._known = range(max(kind.start_year, FIRST_YEAR), kind.end_year + 1)
        super().__init__(breaks=frozenset(self._known))

    def name_of(self, day: date) -> str:
        year = day.year if day.year in self._known else self._stand_ins(day.year)[0]
        language = "en_US" if "en_US" in self._kind.supported_languages else self._kind.default_language
        return str(self._kind(years=year, subdiv=self._subdivision, language=language)[day.replace(year=year)])

    def _stand_ins(self, year: int) -> list[int]:
        """The nearest known years whose dates fall on the same weekdays."""
        nearest_first = self._known if year < self._known.start else reversed(self._known)
        return list(islice((known for known in nearest_first if layout(known) == layout(year)), 4))

    def _compute(self, year: int) -> int:
        if year not in self._known:
            # What the stand-ins agree on are the holidays that follow the date or the weekday. With no marks at
            # all, a schedule for Christmas on a business calendar would be accepted, and fire in 2101.
            masks = [self.mask(known) for known in self._stand_ins(year)]
            return reduce(and_, masks) if masks else 0
        days = self._kind(years=year, subdiv=self._subdivision)
        return sum(1 << day.toordinal() - new_year(year) for day in days if day.year == year)


@cache
def _codes() -> dict[str, str]:
    from holidays.registry import COUNTRIES, FINANCIAL

    # A search through distant years would print the library's warning that its lunar tables end.
    warnings.filterwarnings("ignore", "Requested Holidays are available only", UserWarning)
    return {code.lower(): code for codes in (*FINANCIAL.values(), *COUNTRIES.values()) for code in codes}


def get_region(text: str) -> Region:
    """The region for `US`, `DE-BY` or `NYSE`, in any letter case."""
    code, dash, subdivision = text.strip().lower().partition("-")
    if code not in _codes():
        hint = nearest(code, _codes().values()) or "; use a code such as 'US', 'DE-BY' or 'NYSE'"
        raise TimetableError(f"unknown country or market {quote(text)}{hint}")
    whole = _region(_codes()[code], None)
    if not dash:
        return whole
    kind = whole._kind
    known = {name.lower(): name for name in kind.subdivisions}
    known |= {alias.lower(): name for alias, name in kind.subdivisions_aliases.items()}
    if subdivision not in known:
        hint = nearest(subdivision, [*kind.subdivisions, *kind.subdivisions_aliases]).replace("'", f"'{whole.code}-", 1)
        choices = f"its subdivisions are {', '.join(kind.subdivisions)}" if known else "it has none"
        raise TimetableError(f"unknown subdivision {quote(text)} of {whole.code} ({choices}){hint}")
    return _region(whole.code, known[subdivision])


@cache  # finite: only the library's own names get here
def _region(code: str, subdivision: str | None) -> Region:
    import holidays

    kind = type(getattr(holidays, code)())  # the module's attribute is a lazy loader, not the class
    return Region(f"{code}-{subdivision}" if subdivision else code, kind, subdivision)
