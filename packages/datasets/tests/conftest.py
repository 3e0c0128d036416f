import functools

import pytest

import tectum
import tectum_datasets


@pytest.fixture
def read(tmp_path):
    """Save text or bytes under a name, and read them as the command line would."""

    def read(contents, name="data.csv", reader=tectum.read_data, **options):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return reader(path, **options)

    return read


@pytest.fixture
def read_table(read):
    """By the reader alone: with tectum-nn, ``read_data`` reshapes series for its forecaster."""
    return functools.partial(read, reader=tectum_datasets.read_table)
