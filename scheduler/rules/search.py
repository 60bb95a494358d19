"""The search index: which runs have a parameter's value, a key, a parent or a business date, and when they ended.

It is made for one *block* of run numbers at a time, some time after those runs were stored, so storing a run does not
pay for it. A *term* is the hash of one such fact. A block's terms are spread over a few rows, so that one row answers
for a term, and no row is written for each run. The index may name a run that does not match, but leaves none out.
"""

import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from zlib import crc32

import msgspec

from .run import Origin

BLOCK = 4096  # run numbers
BUCKETS = 64  # rows for each block
MOST_PARAMS = 100  # of one run, counting nested ones. A run with more is taken to have any
EVERY_PLACE = 2**BLOCK - 1
CROWDED = -1  # the term of such runs, which is in every bucket
ENDINGS = BUCKETS  # one more bucket, in which a term is the stretch of time in which runs ended
ENDING_SECONDS = 600

_BITMAP_BYTES = BLOCK // 8
_UNFINISHED = 2**32  # the stretch of runs that may yet end at any time
_ONES = re.compile("1")
_encode = msgspec.json.Encoder(order="sorted").encode
_read_origin = msgspec.json.Decoder(Origin).decode
_read_bucket = msgspec.msgpack.Decoder(dict[int, msgspec.Raw]).decode
_read_posting = msgspec.msgpack.Decoder(tuple[int, int, bytes]).decode


class Searchable(NamedTuple):
    """What is indexed of a run."""

    number: int
    planned_at: float
    finished_at: float | None
    tenant: str
    id: str
    job: str
    trigger: str
    business_date: str
    params: str
    origin: str | None


class Hits(NamedTuple):
    """Some runs of one block, which were all planned between two times."""

    block: int
    places: int = EVERY_PLACE  # a bit for each number
    earliest: float = -math.inf
    latest: float = math.inf

    @property
    def size(self) -> int:
        return self.places.bit_count()

    def numbers(self) -> list[int]:
        first = self.block * BLOCK
        return [first + one.start() for one in _ONES.finditer(bin(self.places)[:1:-1])]

    def union(self, other: "Hits") -> "Hits":
        span = min(self.earliest, other.earliest), max(self.latest, other.latest)
        return Hits(self.block, self.places | other.places, *span)

    def intersection(self, other: "Hits") -> "Hits":
        span = max(self.earliest, other.earliest), min(self.latest, other.latest)
        return Hits(self.block, self.places & other.places, *span)


class EndedSince(NamedTuple):
    at: float


Terms = set[int] | EndedSince  # of which a run has to have one


def term(tenant: str, kind: str, value: str = "") -> int:
    return crc32(f"{tenant} {kind} {value}".encode(errors="replace"))


def param_terms(tenant: str, name: str, text: str) -> set[int]:
    """A run whose parameter has this value has one of these."""
    return {CROWDED, *(_param_term(tenant, name, msgspec.json.decode(each)) for each in spellings(text))}


def _param_term(tenant: str, name: str, value: object) -> int:
    """The spellings of a value mostly share one, so that one bucket is read for them."""
    value = int(value) if type(value) is float and value.is_integer() else value
    return term(tenant, f"param {name}", value if type(value) is str else _encode(value).decode())


def spellings(text: str) -> list[str]:
    """The JSON that a person may mean. `7` finds the number, whole or not, and the text."""
    values: list[Any] = [text]
    with suppress(ValueError, RecursionError, OverflowError):
        values.append(value := msgspec.json.decode(text.lower() if text.lower() in ("true", "false") else text))
        if type(value) in (int, float) and value == int(value) == float(value):
            values += [int(value), float(value)]
    return sorted({_encode(value).decode() for value in values})


def _terms_of(run: Searchable) -> Iterator[int]:
    """Those that tend to differ from run to run."""
    tenant = run.tenant
    if run.origin:
        origin = _read_origin(run.origin)
        for kind, value in ("key", origin.key), ("parent", origin.parent), ("actor", origin.actor):
            if value:
                yield term(tenant, kind, value)
    params = list(msgspec.json.decode(run.params).items()) if run.params != "{}" else []
    for name, value in params:  # it grows by the fields of each table
        if len(params) > MOST_PARAMS:
            yield CROWDED
            return
        if type(value) is dict:
            params += [(f"{name}.{field}", inner) for field, inner in value.items()]
        yield _param_term(tenant, name, value)


def make_buckets(runs: Iterable[Searchable]) -> dict[int, bytes]:
    """The index of one block's runs."""
    times, alike, places, endings = [0.0] * BLOCK, defaultdict(list), defaultdict(list), defaultdict(list)
    for run in runs:
        place = run.number % BLOCK
        times[place] = run.planned_at
        alike[run.tenant, run.id.partition("@")[0], run.job, run.trigger, run.business_date].append(place)
        endings[_UNFINISHED if run.finished_at is None else int(run.finished_at // ENDING_SECONDS)].append(place)
        for each in _terms_of(run):
            places[each].append(place)
    for (tenant, *values), own in alike.items():
        for kind, value in zip(("name", "job", "trigger", "date", "tenant"), (*values, ""), strict=True):
            places[term(tenant, kind, value)] += own

    def posting(own: list[int]) -> tuple[int, int, bytes]:
        planned = [times[place] for place in own]
        return math.floor(min(planned)), math.ceil(max(planned)), _pack(own)

    buckets: defaultdict[int, dict[int, tuple[int, int, bytes]]] = defaultdict(dict)
    for each, own in places.items():
        for bucket in range(BUCKETS) if each == CROWDED else (each % BUCKETS,):
            buckets[bucket][each] = posting(own)
    buckets[ENDINGS] = {stretch: posting(own) for stretch, own in endings.items()}
    return {bucket: msgspec.msgpack.encode(postings) for bucket, postings in buckets.items()}


def buckets_of(terms: Terms) -> set[int]:
    return {ENDINGS} if isinstance(terms, EndedSince) else {each % BUCKETS for each in terms if each != CROWDED}


def hits_in(block: int, bucket: bytes, terms: Terms) -> Iterator[Hits]:
    postings = _read_bucket(bucket)
    if isinstance(terms, EndedSince):
        terms = {stretch for stretch in postings if stretch >= terms.at // ENDING_SECONDS}
    for each in terms:
        if each in postings:
            earliest, latest, packed = _read_posting(postings[each])
            yield Hits(block, _unpack(packed), earliest, latest)


def only(hits: Iterable[Hits], numbers: Iterable[int]) -> list[Hits]:
    """The hits that are among these runs."""
    places: defaultdict[int, list[int]] = defaultdict(list)
    for number in numbers:
        places[number // BLOCK].append(number % BLOCK)
    common = (each.intersection(Hits(each.block, _bits(places[each.block]))) for each in hits)
    return [each for each in common if each.places]


def _bits(places: Iterable[int]) -> int:
    bitmap = bytearray(_BITMAP_BYTES)
    for place in places:
        bitmap[place >> 3] |= 1 << (place & 7)
    return int.from_bytes(bitmap, "little")


def _pack(places: Sequence[int]) -> bytes:
    """As a list or as a bitmap, whichever is shorter. The length tells them apart."""
    if 2 * len(places) < _BITMAP_BYTES:
        return struct.pack(f"<{len(places)}H", *places)
    return _bits(places).to_bytes(_BITMAP_BYTES, "little")


def _unpack(packed: bytes) -> int:
    if len(packed) < _BITMAP_BYTES:
        return _bits(struct.unpack(f"<{len(packed) // 2}H", packed))
    return int.from_bytes(packed, "little")
