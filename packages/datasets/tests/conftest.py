import pytest

import tectum


@pytest.fixture
def read(tmp_path):
    """Save text or bytes under a name, and read them as the command line would."""

    def read(contents, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tectum.read_data(path, **options)

    return read
