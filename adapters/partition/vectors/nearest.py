"""Picks the scan that suits a selection, and shares a batch of queries among the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from longhold.adapters.partition.indexing.encoding import places_of
from longhold.adapters.partition.kernels.bitmaps import count_rows
from longhold.adapters.partition.vectors.codes import CodeList, Codes
from longhold.adapters.partition.vectors.estimates import leanings
from longhold.adapters.partition.vectors.scan import scan_codes, scan_planes
from longhold.adapters.partition.vectors.scores import Top, empty_top
from longhold.domain.ragged import Array

_FEW = 2048  # codes, which are judged sooner than planes are chosen
_NARROW = 32  # a selection of fewer than one code in this many is read code by code
_QUERIES_A_THREAD = 8
_CODES_A_QUERY = 1 << 13  # a query over more counts as several
_THREADS = min(os.cpu_count() or 1, 4)
_pool = ThreadPoolExecutor(_THREADS)  # the scan runs without the GIL


class Margins(NamedTuple):
    """Standard errors that are added to the estimates."""

    rough: float
    fine: float


TOP = Margins(2.0, 2.5)  # a row that is only just in the top is missed about once in 80 times
POOL = Margins(1.2, 1.4)  # for candidates, the last of which hardly count
EXACT = Margins(100.0, 100.0)  # so wide that no row is passed over wrongly


class Wanted(NamedTuple):
    selected: Array
    k: int
    floor: float  # the least cosine to accept
    strength: tuple[Any, ...]
    margins: Margins


class Scanned(NamedTuple):
    top: Top
    bytes_read: int  # for all the queries. Unlike their time, it does not depend on the machine


def nearest(table: Array, codes: Codes, wanted: Wanted, queries: Array) -> Scanned:
    scans = [_scan_of(table, codes.first, wanted.selected, wanted)]
    if len(further := codes.further):
        scans.append(_scan_of(table, further, places_of(further.lines, wanted.selected), wanted))
    scores, rows = empty_top(len(queries), wanted.k, wanted.floor)

    def fill(share: slice) -> int:
        asked = codes.centre, codes.signs, queries[share], wanted.floor, wanted.margins.fine
        top = scores[share], rows[share]
        return sum(scan((*asked, scan is not scans[0]), wanted.strength, *top) for scan in scans)

    work = len(queries) * max(count_rows(wanted.selected) // _CODES_A_QUERY, 1) if len(queries) > 1 else 0
    if (threads := min(work // _QUERIES_A_THREAD, len(queries), _THREADS)) > 1:
        step = -(-len(queries) // threads)
        read = sum(_pool.map(fill, (slice(at, at + step) for at in range(0, len(queries), step))))
    else:
        read = fill(slice(None))
    return Scanned((scores, rows), read)


def _scan_of(table: Array, codes: CodeList, selected: Array, wanted: Wanted) -> Callable[..., int]:
    if count_rows(selected) <= max(_FEW, len(codes) // _NARROW):
        return partial(scan_codes, table, codes.lines, selected)
    (planes := codes.planes).catch_up(codes.lines, wanted.strength[0])
    rough = planes.bits, planes.extremes, leanings(wanted.margins.rough)
    return partial(scan_planes, *rough, table, codes.lines, selected)
