"""For readers of data files: how much a file may hold, and reading it within that."""

import contextlib
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from tectum._errors import DataError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

__all__ = ["Typed", "check_size", "read_bytes", "read_top", "read_utf8", "read_xml", "reading"]

MAX_BYTES = 8 * 2**30
MAX_EXPANSION = 300
"""How many times its own size a file may unpack to, once that is more than ``ALWAYS_ALLOWED``."""
ALWAYS_ALLOWED = 256 * 2**20
TEXT_ALWAYS_ALLOWED = 16 * 2**20
"""Less, since text takes many times its size to parse, and real text never packs so well."""


class Typed(str):
    """An option as the user typed it, unlike one that came from a model file.

    Only such an option may name code to import.
    """


def check_size(
    subject: object, size: int, *, packed: int | None = None, allowed: int = ALWAYS_ALLOWED
) -> None:
    """Refuse data that take ``size`` bytes in memory, and ``packed`` bytes in their file."""
    if size > MAX_BYTES:
        raise DataError(
            f"{subject} needs {size // 2**20:,} MiB, and the limit is {MAX_BYTES // 2**30} GiB."
        )
    if packed is not None and size > max(allowed, MAX_EXPANSION * packed):
        raise DataError(
            f"{subject} unpacks to over {MAX_EXPANSION} times its size, which is the limit beyond "
            f"{allowed // 2**20} MiB. If it is sound, save it without compression."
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


def read_bytes(path: Path, allowed: int = ALWAYS_ALLOWED) -> bytes:
    """A local file's contents, unpacked if its name ends in ``.gz``."""
    blocks, size = [], 0
    with reading(path), path.open("rb") as file:
        check_size(path, on_disk := path.stat().st_size)
        stream = _unpacked(path, file)
        while block := stream.read(max(on_disk, 2**24)):
            blocks.append(block)
            check_size(path, size := size + len(block), packed=file.tell(), allowed=allowed)
    return b"".join(blocks)


def read_utf8(path: Path, encoding: str) -> bytes:
    """A text file's contents as valid UTF-8, without a byte-order mark."""
    contents = read_bytes(path, TEXT_ALWAYS_ALLOWED)
    if encoding == "utf-8" and contents.isascii():
        return contents  # two copies of a large file take half as long as parsing it
    try:
        return contents.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError as error:
        raise _unknown(encoding) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"{path}, line {line}: this is not {encoding} text. Save the file as UTF-8, or name "
            "its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from error


def read_top(path: Path, encoding: str, size: int = 2**16) -> str:
    """The text of a file's first bytes, to tell its format by. Bad bytes are replaced."""
    with reading(path), path.open("rb") as file:
        top = _unpacked(path, file).read(size)
    try:
        return top.decode(encoding, "replace").removeprefix("\ufeff")
    except LookupError as error:
        raise _unknown(encoding) from error


def read_xml(path: Path, max_bytes: int) -> tuple["Element", list[str]]:
    """The root, and the text of each comment. An error calls the file "It", for you to name."""
    from tectum._xml import parse  # hook modules import this one, and must stay light

    return parse(path, max_bytes)


def _unpacked(path: Path, file: BinaryIO) -> BinaryIO | gzip.GzipFile:
    return gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file


def _unknown(encoding: str) -> DataError:
    return DataError(f"--encoding: no text encoding is called {encoding!r}.")
