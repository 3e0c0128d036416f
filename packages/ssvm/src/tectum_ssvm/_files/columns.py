"""Lines of text as a table, whether an editor or a spreadsheet saved them."""

import csv
import re
import unicodedata
from itertools import chain

import numpy as np

from tectum import Array, DataError
from tectum_ssvm._files.lines import fault, quoted

_QUOTED = re.compile(r'"(?:[^"]|"")++"')


def read_columns(path: object, lines: list[bytes]) -> tuple[Array, Array]:
    """The cells of the lines that are not blank, and the index of each of those lines."""
    top = [line for line in lines[:1000] if line.strip()]
    for separator in ";,":
        if 2 * sum(separator.encode() in line and len(line.split()) == 1 for line in top) > len(
            top
        ):
            lines = [_with_tabs(path, place, line, separator) for place, line in enumerate(lines)]
            break
    widths = np.fromiter(map(len, map(bytes.split, lines)), int, len(lines))
    places = np.flatnonzero(widths)
    if not len(places):
        raise DataError(f"{path} has no tokens.")
    rows, widths = [lines[place] for place in places.tolist()], widths[places]
    if np.ptp(widths) and 2 * sum(b"\t" in row for row in rows) > len(rows):
        # Between tabs, a word may hold spaces.
        split = [[cell.strip() for cell in row.split(b"\t")] for row in rows]
        widths = np.array([len(row) - row.count(b"") for row in split])
        cells = list(filter(None, chain.from_iterable(split)))
    else:
        cells = b" ".join(rows).split()
    usual = np.bincount(widths).argmax()
    if len(odd := np.flatnonzero(widths != usual)):
        count = f"{widths[odd[0]]} column{'s' * int(widths[odd[0]] != 1)}"
        message = f"{quoted(rows[odd[0]])} has {count}, where most lines have {usual}."
        raise fault(path, places[odd[0]], message)
    # Equal cells share one string, which saves memory and is hashed only once.
    table = np.fromiter(map(_texts(set(cells)).__getitem__, cells), object, len(cells))
    return table.reshape(len(rows), usual), places


def _with_tabs(path: object, place: int, line: bytes, separator: str) -> bytes:
    try:
        cells = next(csv.reader([line.decode()], delimiter=separator))
    except csv.Error as error:
        raise fault(path, place, f"{error}.") from error
    return "\t".join(cells).encode()


def _texts(cells: set[bytes]) -> dict[bytes, str]:
    """Each cell's text. Quotes are a spreadsheet's only if all of them in the file pair up."""
    texts = {cell: unicodedata.normalize("NFC", cell.decode()) for cell in cells}
    with_quotes = {cell: text for cell, text in texts.items() if '"' in text}
    if all(map(_QUOTED.fullmatch, with_quotes.values())):
        texts |= {cell: text[1:-1].replace('""', '"') for cell, text in with_quotes.items()}
    return texts
