"""A column of time stamps, in the spellings that people and programs use."""

import contextlib
import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import dateutil.parser  # type: ignore[import-untyped]
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tectum import Array, DataError, TimeStep
from tectum_datasets._arrow import first, is_text, matches
from tectum_datasets._examples import Sequences
from tectum_datasets._numbers import ANY_NUMBER
from tectum_datasets._schema import Schema
from tectum_datasets._sheet import Sheet

MICROSECONDS = pa.timestamp("us")
MAX_LENGTH = 100
COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
EPOCH_SECONDS = 3e8, 4.2e9  # 1979 to 2103
CLOCK = (
    r"(?i)^(?P<before>.*?)(?:^|[\sT_,]+)"
    r"(?P<clock>\d{1,2}(?::\d\d){1,2}|\d{1,2}\s?[ap]\.?m\b\.?)(?:[.,](?P<fraction>\d+))?"
    r"(?P<half>\s?[ap]\.?m\b\.?)?\s*(?P<zone>(?:utc|gmt)?\s?[-+]\d\d?(?::?\d\d)?|[a-z]{1,4}\b)?"
    r"(?P<after>\s.*)?$"
)
MONTH_DOT_YEAR = r"^(0[1-9]|1[0-2])\.((?:19|20)\d\d)$"
RESPELLINGS = (
    (r"^(\S{6,} +\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3"),
    (r"^(\S{6,} +\d\d?)\.(\d\d)$", r"\1:\2"),
    (r"^(\d{8})[T ](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r"^(\d{8})[T ](\d\d)(\d\d)", r"\1 \2:\3"),
    (r"^(\d{4})M(\d\d?)$", r"\1-\2"),
    (MONTH_DOT_YEAR, r"\2-\1"),
)
YEAR_LAST = r"^\D*(?P<first>\d\d?)[-./ ] ?(?P<second>\d\d?)[-./ ] ?(?P<year>\d{4}|\d\d)$"
QUARTER = re.compile(r"(?i)(\d{4})\W?Q([1-4])|Q([1-4])\W?(\d{4})")
# Hours east of UTC. Names with several meanings, such as CST and IST, are left out.
ZONES = {
    "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
    "JST": 9, "EST": -5, "EDT": -4, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}  # fmt: skip


def read_stamps(
    sheet: Sheet, schema: Schema, decimal: str | None, sequences: Sequences
) -> tuple[Schema, Array]:
    """A sheet's one column as ``datetime64`` or numbers, and the schema with what it settled."""
    column, cells = _Column(sheet, sheet.names[0]), sheet.columns[0]
    offsets = None
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        if getattr(cells.type, "tz", None):
            offsets = _microseconds(pc.local_timestamp(cells)) - _microseconds(cells)
            cells = pc.local_timestamp(cells)
        local = _microseconds(cells)
    elif pa.types.is_duration(cells.type):
        return schema, cells.to_numpy() / np.timedelta64(1, "s")
    elif pa.types.is_time(cells.type) or _is_spelt(cells):
        schema, local, offsets = column.spelt(cells.cast(pa.string()), schema)
        if local.dtype.kind != "M":
            column.refuse_midnight(local, sequences)
    else:
        local = _from_numbers(column.numbers(decimal))
    if local.dtype.kind != "M":
        return schema, local
    if not schema.utc and TimeStep.counts_days(local):
        return schema, _coarse(local)
    if offsets is None and schema.time_zone:
        offsets = column.offsets_in(schema.time_zone, local, sequences)
    if offsets is None:
        return schema, _coarse(local)
    return replace(schema, utc=True), _coarse(local - offsets)


def _is_spelt(cells: Any) -> bool:
    """Whether stamps are more than numbers. Either way, a cell of the other kind is an error."""
    if not is_text(cells):
        return False
    are_numbers = pc.mean(matches(cells[:100], ANY_NUMBER)).as_py() > 0.5
    return not are_numbers or pc.all(matches(cells, MONTH_DOT_YEAR)).as_py()


@dataclass
class _Column:
    sheet: Sheet
    name: str

    def error(self, row: int, problem: str) -> DataError:
        cell = str(self.sheet.cells(self.name)[row])
        return self.sheet.error(self.name, row, f"{cell!r:.60} {problem}")

    def numbers(self, decimal: str | None) -> Array:
        with contextlib.suppress(pa.ArrowException):  # a float would round nanoseconds
            return pc.cast(self.sheet.cells(self.name), pa.int64()).to_numpy()
        values = self.sheet.numbers(self.name, decimal or self.sheet.decimal_mark([self.name]))
        self.sheet.refuse_blanks(self.name, np.isnan(values))
        return values

    def spelt(self, cells: Any, schema: Schema) -> tuple[Schema, Array, Array | None]:
        """Local times, or seconds where there are only clocks, and any offsets from UTC."""
        with contextlib.suppress(pa.ArrowInvalid):
            return schema, _microseconds(cells), None
        if (row := first(pc.greater(pc.binary_length(cells), MAX_LENGTH))) >= 0:
            raise self.error(row, f"is no time stamp: it has over {MAX_LENGTH} characters.")
        for pattern, usual in RESPELLINGS:
            if pc.any(matches(cells, pattern)).as_py():
                cells = pc.replace_substring_regex(cells, pattern, usual)
        parts = pc.extract_regex(cells, CLOCK)

        def part(*names: str, otherwise: Any = "") -> Any:
            joined = pc.binary_join_element_wise(*(pc.struct_field(parts, n) for n in names), "")
            return pc.utf8_trim_whitespace(pc.coalesce(joined, otherwise))

        clock = self._each(part("clock", "half"), _time_of_day, "m8[us]")
        fraction = pc.binary_join_element_wise("0.", part("fraction"), "0", "").cast(pa.float64())
        clock += np.round(fraction.to_numpy() * 1e6).astype("m8[us]")
        dates = part("before", "after", otherwise=cells)
        if pc.all(pc.equal(dates, "")).as_py():
            return schema, clock / np.timedelta64(1, "s"), None
        schema = replace(schema, date_order=schema.date_order or self._order(dates))
        local = self._each(dates, lambda text: _date(text, schema.date_order), "M8[us]") + clock
        zones = part("zone")
        if pc.all(lacks_zone := pc.equal(zones, "")).as_py():
            return schema, local, None
        if (row := first(lacks_zone)) >= 0:
            raise self.error(row, "has no time zone, and other rows have one.")
        return schema, local, self._each(zones, _offset, "m8[us]")

    def refuse_midnight(self, seconds: Array, sequences: Sequences) -> None:
        """Sorting would put the morning before the evening that it follows."""
        rows = np.arange(len(seconds))[sequences.order]
        is_inner = np.diff(sequences.of_rows()[rows]) == 0
        for row in rows[1:][is_inner & (np.abs(np.diff(seconds[rows])) > 12 * 3600)][:1]:
            raise self.error(row, "may be on another day. Add the date, as in --time date,time.")

    def _each(self, texts: Any, parse: Callable[[str], Any], dtype: str) -> Array:
        """Parse each distinct text once: a long file has few dates, and few times of day."""
        distinct, values = pc.unique(texts), []
        for text in distinct.to_pylist():
            try:
                values.append(parse(text))
            except (ValueError, ArithmeticError) as error:
                row = first(pc.equal(texts, text))
                raise self.error(row, f"is no time stamp: {error!s:.150}") from error
        return np.array(values, dtype)[pc.index_in(texts, distinct).to_numpy()]

    def _order(self, dates: Any) -> str | None:
        """Whether the day or the month comes first, as a number above 12 proves."""
        parts = pc.extract_regex(dates, YEAR_LAST)
        one, two = (pc.struct_field(parts, n).cast(pa.int8()) for n in ("first", "second"))
        by_day, by_month = (first(pc.greater(numbers, 12)) for numbers in (one, two))
        if (row := first(matches(dates, r"^\d\d?-\d\d?-\d\d$"))) >= 0:
            raise self.error(
                row, "may begin or end with its year. Give --date-order ymd, dmy or mdy."
            )
        if min(by_day, by_month) >= 0 and by_day != by_month:
            other = self.sheet.locate(min(by_day, by_month))
            raise self.error(max(by_day, by_month), f"orders day and month unlike {other}.")
        if max(by_day, by_month) >= 0:
            return "dmy" if by_day >= 0 else "mdy"
        if (row := first(pc.not_equal(one, two))) >= 0:
            raise self.error(row, "may have its day or month first. Give --date-order dmy or mdy.")
        return None

    def offsets_in(self, zone: str, local: Array, sequences: Sequences) -> Array:
        """An hour comes twice when clocks go back. The order of the rows tells which is which."""

        def utc(ambiguous: str = "earliest", nonexistent: str = "earliest") -> Array:
            zoned = pc.assume_timezone(local, zone, ambiguous=ambiguous, nonexistent=nonexistent)
            return _microseconds(zoned)

        try:
            earlier, later = utc(), utc(ambiguous="latest")
        except pa.ArrowInvalid as error:
            raise DataError(f"--time-zone is a name such as Europe/Paris, not {zone!r}.") from error
        for row in np.flatnonzero(earlier != utc(nonexistent="latest"))[:1]:
            raise self.error(int(row), f"does not exist in {zone}: the clocks skipped it.")
        sequence, seen = sequences.of_rows(), set()
        direction = 1 if local[0] <= local[-1] else -1
        for row in np.flatnonzero(earlier != later)[::direction]:
            if (sequence[row], local[row]) in seen:
                earlier[row] = later[row]
            seen.add((sequence[row], local[row]))
        return local - earlier


class _Calendar(dateutil.parser.parserinfo):  # type: ignore[misc]
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """Data are about the past: a year of two digits is at most ten years ahead."""
        latest = datetime.date.today().year + 10
        return year if century_specified or year > 99 else latest - (latest - year) % 100


_PARSER = dateutil.parser.parser(_Calendar())


def _date(text: str, order: str | None) -> datetime.datetime:
    if quarter := QUARTER.fullmatch(text):
        return datetime.datetime(
            int(quarter[1] or quarter[4]), 3 * int(quarter[2] or quarter[3]) - 2, 1
        )
    if numbers := re.match(YEAR_LAST, text):
        # dateutil would silently swap a day and a month that do not fit the order.
        by_letter = dict(zip(order or "dmy", map(int, numbers.groups()), strict=True))
        year = _PARSER.info.convertyear(by_letter["y"], len(numbers["year"]) == 4)
        return datetime.datetime(year, by_letter["m"], by_letter["d"])
    if re.match(r"\d{4}-?W\d\d", text):
        return datetime.datetime.fromisoformat(text)
    if re.search(r"(?<![\d.])\d\d?[-./]\d\d?[-./]\d", text):
        raise ValueError("what follows the date is no time of day, such as 14:30.")
    default = datetime.datetime(4, 1, 1)
    date = _PARSER.parse(text, default=default, yearfirst=order == "ymd", tzinfos=_no_zone)
    if date.year < 1000:
        raise ValueError("it needs a year, which beside a month alone has four digits.")
    if (numbers := re.match(r"\d{4}\D(\d\d)\D", text)) and int(numbers[1]) != date.month:
        raise ValueError("after the year comes the month.")
    return date


def _no_zone(name: str | None, offset: int | None) -> None:
    if offset or name not in (None, "UTC"):
        raise ValueError("a zone must follow a time with colons, such as 14:30+02:00.")


def _time_of_day(text: str) -> datetime.timedelta:
    if re.fullmatch("24(:00)+", text):
        return datetime.timedelta(days=1)
    midnight = datetime.datetime(2000, 1, 1)
    return _PARSER.parse(text or "0:00", default=midnight, ignoretz=True) - midnight


def _offset(text: str) -> datetime.timedelta:
    if text.upper() in ZONES:
        return datetime.timedelta(hours=ZONES[text.upper()])
    if not (offset := re.search(r"([-+])(\d\d?):?(\d\d)?$", text)):
        raise ValueError(f"{text} is no zone, or may be several. Write an offset, such as +02:00.")
    sign = -1 if offset[1] == "-" else 1
    return sign * datetime.timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))


def _from_numbers(values: Array) -> Array:
    """Dates, if all are written like 20240131 or count from 1970. Years stay numbers."""
    low, high = values.min(), values.max()
    form = COMPACT.get(len(str(low))) if values.dtype.kind == "i" else None
    if form and "19" <= str(low) <= str(high) < "21":
        texts = pa.array(values).cast(pa.string())
        dates = pc.strptime(texts, form, "us", error_is_null=True)
        if pc.all(
            pc.equal(pc.strftime(dates.cast("timestamp[s]"), form), texts).fill_null(False)
        ).as_py():
            return _microseconds(dates)
    for per_second in 1, 10**3, 10**6, 10**9:
        if EPOCH_SECONDS[0] <= low / per_second and high / per_second <= EPOCH_SECONDS[1]:
            micro = values // 1000 if per_second == 10**9 else values * (10**6 // per_second)
            return np.round(micro).astype("M8[us]")
    return values


def _microseconds(cells: Any) -> Array:
    return np.asarray(pc.cast(cells, MICROSECONDS, safe=False)).copy()


def _coarse(stamps: Array) -> Array:
    """In the largest unit that loses nothing, so that they print as they were written."""
    coarse = (stamps.astype(unit) for unit in ("M8[D]", "M8[s]", "M8[ms]"))
    return next((each for each in coarse if (each == stamps).all()), stamps)
