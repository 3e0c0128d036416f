"""Which file names belong to which reader."""

import re
from pathlib import Path

from tectum.reading import reading

DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".data")
PARQUET = (".parquet", ".pq")
IDX_NAME = re.compile(
    r"(?P<stem>.*?)[-._](idx\d*([-._]ubyte|[-._]int)?|ubyte)(\.gz)?", re.IGNORECASE
)


def suffix(path: Path) -> str:
    """In lower case, and without a final ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def idx_files(folder: Path) -> dict[str, Path]:
    """A folder's IDX files by stem, such as ``train-images``. Plain ones stand for their .gz."""
    with reading(folder):
        paths = sorted(folder.iterdir(), reverse=True)
    names = ((IDX_NAME.fullmatch(path.name), path) for path in paths if path.name[0] != ".")
    return {name["stem"].lower(): path for name, path in names if name and path.is_file()}
