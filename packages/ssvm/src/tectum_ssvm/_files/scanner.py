"""Cuts SVM-light's lines into labels, fields and ``index:value`` pairs, in compiled code."""

from typing import NamedTuple

import numpy as np

from tectum import Array
from tectum_ssvm._jit import kernel, leaf

_TAB, _FEED, _RETURN, _SPACE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _COLON = b"\t\n\r #+-.0:"
_LOWER_CASE, _E, _NINE = 32, ord("e"), ord("9")
_QID, _SID, _COST = (int.from_bytes(name) for name in (b"qid", b"sid", b"cost"))
_MOST_DIGITS = 18
_POWERS = np.array([float(10**power) for power in range(23)])
"""Those that a float holds exactly."""


class Scanned(NamedTuple):
    """Arrays with room for every row and every pair."""

    places: Array
    """The index of each row's line."""
    labels: Array
    """Where each row's label starts and ends in the text."""
    costs: Array
    """Likewise."""
    queries: Array
    ends: Array
    indices: Array
    values: Array
    """NaN where the digits are too many to round here. Those are in ``spelt``, in order."""
    spelt: Array


class Counts(NamedTuple):
    rows: int
    pairs: int
    letters: int
    bad_start: int
    bad_end: int
    """The cell at which scanning stopped, if any, in the row after the last one counted."""


def scan(contents: bytes) -> tuple[Scanned, Counts]:
    text = np.frombuffer(contents, np.uint8)
    rows, pairs = contents.count(b"\n") + contents.count(b"\r") + 1, contents.count(b":")
    out = Scanned(
        places=np.empty(rows, np.int64),
        labels=np.zeros((rows, 2), np.int64),
        costs=np.zeros((rows, 2), np.int64),
        queries=np.full(rows, -1),
        ends=np.zeros(rows + 1, np.int64),
        indices=np.empty(pairs, np.int64),
        values=np.empty(pairs),
        spelt=np.empty(len(text) + 1, np.uint8),
    )
    return out, Counts(*_scan(text, out))


@kernel
def _scan(text: Array, out: Scanned) -> tuple[int, int, int, int, int]:
    at = line = row = pairs = letters = cells = 0
    while at <= len(text):
        byte = _byte(text, at)
        if byte in (_FEED, _RETURN):
            if cells:
                row, cells = row + 1, 0
                out.ends[row] = pairs
            line += byte == _FEED or _byte(text, at + 1) != _FEED
            at += 1
        elif byte == _HASH:
            while _byte(text, at) != _FEED and text[at] != _RETURN:
                at += 1
        elif _ends_cell(byte):
            at += 1
        else:
            start, (colon, at) = at, _cell(text, at)
            out.places[row], cells = line, cells + 1
            if colon == at and cells == 1:
                out.labels[row, 0], out.labels[row, 1] = start, at
                continue
            is_number, value = _number(text, colon + 1, at)
            index = _whole(text, start, colon)
            if not is_number or (index < 0 and not _field(text, start, colon, at, out, row)):
                return row, pairs, letters, start, at
            if index >= 0:
                out.indices[pairs], out.values[pairs] = index, value
                pairs += 1
                if np.isnan(value):
                    for place in range(colon + 1, at + 1):
                        out.spelt[letters] = text[place] if place < at else _SPACE
                        letters += 1
    return row, pairs, letters, 0, 0


@leaf
def _byte(text: Array, at: int) -> int:
    return int(text[np.uint64(at)]) if at < len(text) else _FEED


@leaf
def _ends_cell(byte: int) -> bool:
    return _TAB <= byte <= _RETURN or byte in (_SPACE, _HASH)


@leaf
def _cell(text: Array, at: int) -> tuple[int, int]:
    """The place of the cell's first colon, or else of its end, and that of its end."""
    while not _ends_cell(_byte(text, at)) and _byte(text, at) != _COLON:
        at += 1
    colon = at
    while not _ends_cell(_byte(text, at)):
        at += 1
    return colon, at


@leaf
def _field(text: Array, start: int, colon: int, end: int, out: Scanned, row: int) -> bool:
    """Take note of ``qid:``, ``sid:`` or ``cost:``, if the cell is one of them."""
    name = 0
    for at in range(start, min(colon, start + 5)):
        name = name << 8 | text[at] | _LOWER_CASE
    if name == _QID:
        out.queries[row] = _whole(text, colon + 1, end)
        return bool(out.queries[row] >= 0)
    if name == _COST:
        out.costs[row, 0], out.costs[row, 1] = colon + 1, end
    return name in (_COST, _SID)


@leaf
def _digits(text: Array, at: int, end: int, number: int) -> tuple[int, int]:
    """The number with these digits appended, of which 18 count, and where they end."""
    while at < end and _ZERO <= _byte(text, at) <= _NINE:
        digit = _byte(text, at) - _ZERO
        number = 10 * number + digit if number < 10 ** (_MOST_DIGITS - 1) else 10**_MOST_DIGITS
        at += 1
    return number, at


@leaf
def _whole(text: Array, start: int, end: int) -> int:
    """The number that digits alone spell, or -1."""
    number, at = _digits(text, start, end, 0)
    return number if start < at == end <= start + _MOST_DIGITS else -1


@leaf
def _sign(text: Array, at: int) -> tuple[int, int]:
    byte = _byte(text, at)
    return -1 if byte == _MINUS else 1, at + (byte in (_MINUS, _PLUS))


@leaf
def _number(text: Array, start: int, end: int) -> tuple[bool, float]:
    """Whether this is a number, and its value if one operation gives that (Clinger 1990)."""
    sign, start = _sign(text, start)
    mantissa, at = _digits(text, start, end, 0)
    count, exponent = at - start, 0
    if at < end and text[at] == _POINT:
        point, (mantissa, at) = at + 1, _digits(text, at + 1, end, mantissa)
        count, exponent = count + at - point, point - at
    if count and at < end and text[at] | _LOWER_CASE == _E:
        direction, first = _sign(text, at + 1)
        size, at = _digits(text, first, end, 0)
        count, exponent = count * (at > first), exponent + direction * size
    if not count or at != end:
        return False, 0.0
    if mantissa > 2**53 or abs(exponent) >= len(_POWERS):
        return True, np.nan
    power = _POWERS[abs(exponent)]
    return True, sign * (mantissa / power if exponent < 0 else mantissa * power)
