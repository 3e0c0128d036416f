"""An LSH forest (Bawa, Condie and Ganesan 2005): rows sorted by their hashes, in many tables.

A key is a string of hash values, so the rows that lie beside a query's key share the longest
prefixes with it. A window of them stands in for a bucket, whose width then needs no choosing, and
every query has as many candidates, so that a batch of them is one rectangular array.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tectum import Array

_CANDIDATES_PER_WINDOW_ROW = 4


class Forest(NamedTuple):
    keys: Array
    """``(tables, rows)``, rising along each table."""
    rows: Array
    """The row that each key belongs to."""

    @classmethod
    def of(cls, keys: Array) -> "Forest":
        """From the ``(rows, tables)`` keys of the rows."""
        tables = np.ascontiguousarray(keys.T)
        rows = np.empty(tables.shape, np.int32)
        for table, order in zip(tables, rows, strict=True):
            # An unstable sort scatters equal keys, but differently from one machine to the next.
            order[:] = table.argsort(kind="stable")
            table[:] = table[order]
        return cls(tables, rows)

    def places(self, keys: Array) -> Array:
        """``(queries, tables)``: where the keys of queries would go."""
        return np.column_stack(list(map(np.searchsorted, self.keys, keys.T)))

    def candidates(self, places: Array, count: int, least: int) -> Array:
        """The ``count`` rows seen most often near each query's places, and -1 if they run out.

        The first ``least`` never run out.
        """
        tables, size = self.rows.shape
        window = min(max(count // _CANDIDATES_PER_WINDOW_ROW, least, -(-count // tables)), size)
        starts = np.clip(places - window // 2, 0, size - window)
        seen = sliding_window_view(self.rows, window, axis=1)[np.arange(tables), starts]
        seen = np.sort(seen.reshape(len(places), -1))
        is_first = np.ones(seen.shape, bool)
        is_first[:, 1:] = seen[:, 1:] != seen[:, :-1]
        firsts = np.flatnonzero(is_first)
        # With the votes above the row in one number, selecting needs no array of indices.
        ranked = np.full(seen.shape, -1)
        ranked.ravel()[firsts] = np.diff(firsts, append=seen.size) << 32 | seen.ravel()[firsts]
        return np.partition(ranked, -count)[:, -count:].astype(np.int32)
