"""How much a file may hold, and reading its bytes within that."""

import contextlib
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from tectum import DataError

MAX_BYTES = 8 * 2**30
MAX_EXPANSION = 300
"""How many times its own size a file may unpack to, once that is more than ``ALWAYS_ALLOWED``."""
ALWAYS_ALLOWED = 256 * 2**20


def check_size(subject: object, size: int, *, packed: int | None = None) -> None:
    """Refuse data that take ``size`` bytes in memory, and ``packed`` bytes in their file."""
    if size > MAX_BYTES:
        raise DataError(
            f"{subject} needs {size // 2**20:,} MiB, and the limit is {MAX_BYTES // 2**30} GiB."
        )
    if packed is not None and size > max(ALWAYS_ALLOWED, MAX_EXPANSION * packed):
        raise DataError(
            f"{subject} unpacks to over {MAX_EXPANSION} times its size, which is the limit beyond "
            f"{ALWAYS_ALLOWED // 2**20} MiB. If it is sound, save it without compression."
        )


@contextlib.contextmanager
def reading(path: Path, *errors: type[Exception]) -> Iterator[None]:
    """Report a file that is unreadable or damaged, as a library's ``errors`` may also signal."""
    damage: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error, *errors)
    try:
        yield
    except DataError:
        raise
    except damage as error:
        raise DataError(f"Cannot read {path}: {error}") from error


def read_bytes(path: Path) -> bytearray:
    """A local file's contents, unpacked if its name ends in ``.gz``."""
    contents = bytearray()
    with reading(path), path.open("rb") as file:
        check_size(path, path.stat().st_size)
        stream = gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file
        while block := stream.read(2**24):
            contents += block
            check_size(path, len(contents), packed=file.tell())
    return contents
