"""Parquet files."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tectum.reading import check_size, read_bytes, reading
from tectum_datasets._sheet import Sheet


def read_parquet(path: Path) -> Sheet:
    import pyarrow.parquet  # reading a CSV file should not wait for it

    # Given a name rather than bytes, pyarrow would also open URLs.
    contents = pa.py_buffer(read_bytes(path))
    packed = path.stat().st_size
    with reading(path, pa.ArrowException, ValueError):
        metadata = pyarrow.parquet.read_metadata(pa.BufferReader(contents))
        groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        size = sum(max(g.total_byte_size, 8 * g.num_rows * g.num_columns) for g in groups)
        check_size(path, size, packed=packed)
        # Text stays encoded until its size is known.
        leaves = [metadata.schema.column(index).path for index in range(metadata.num_columns)]
        table = pyarrow.parquet.ParquetFile(
            pa.BufferReader(contents), read_dictionary=leaves
        ).read()
        check_size(path, size + sum(map(_text_bytes, table.columns)), packed=packed)
        index = (table.schema.pandas_metadata or {}).get("index_columns", [])
        # pandas stores its index last, where the target is looked for, and prints it first.
        places = sorted(enumerate(table.column_names), key=lambda item: item[1] not in index)
        names = ["" if name.startswith("__index_level_") else name.strip() for _, name in places]
        columns = [_decoded(table.column(place)) for place, _ in places]
    return Sheet(path, names, columns, lambda row: f"row {row + 1}")


def _text_bytes(column: Any) -> int:
    if not _is_encoded_text(column):
        return 0
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(length, min_count=0).as_py() for length in lengths)


def _is_encoded_text(column: Any) -> bool:
    return pa.types.is_dictionary(column.type) and column.type.value_type in (
        pa.string(), pa.large_string(), pa.binary(), pa.large_binary()
    )  # fmt: skip


def _decoded(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    is_string = column.type in (pa.string(), pa.large_string())
    return pc.utf8_trim_whitespace(column.cast(pa.string())) if is_string else column
