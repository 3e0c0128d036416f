"""Which file names belong to which reader."""

import re
from pathlib import Path

from tectum import DataError
from tectum.reading import read_top, reading

DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".data")
PARQUET = (".parquet", ".pq")
IDX_NAME = re.compile(
    r"(?P<stem>.*?)[-._](idx\d*([-._]ubyte|[-._]int)?|ubyte)(\.gz)?", re.IGNORECASE
)
ARCHIVE_NAME = re.compile(r"(?P<stem>.*)_(?P<part>TRAIN|TEST)(?P<end>\.(ts|tsv|txt)(\.gz)?)", re.I)


def suffix(path: Path) -> str:
    """In lower case, and without a final ``.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def idx_files(folder: Path) -> dict[str, Path]:
    """A folder's IDX files by stem, such as ``train-images``. Plain ones stand for their .gz."""
    with reading(folder):
        paths = sorted(folder.iterdir(), reverse=True)
    names = ((IDX_NAME.fullmatch(path.name), path) for path in paths if path.name[0] != ".")
    return {name["stem"].lower(): path for name, path in names if name and path.is_file()}


def is_archive_file(path: Path, encoding: str) -> bool:
    """A ``.ts`` file, or a table that is named as the UCR archive's are and has no header."""
    name = ARCHIVE_NAME.fullmatch(path.name)
    if suffix(path) == ".ts" or not (name and name["part"].isupper()):
        return suffix(path) == ".ts"
    rows = [re.split(r"[\s,;]+", line.strip()) for line in read_top(path, encoding).splitlines()]
    widest = max(map(len, rows), default=0)
    values = next((row[1:] for row in rows if 2 * len(row) > widest), [])
    numbers = [cell for cell in values if re.match(r'(?i)"?([-+.\u2212\d]|nan$)', cell)]
    return 2 * len(numbers) > len(values) > 1


def archive_files(folder: Path) -> list[Path]:
    """A folder's training files. Where one comes in several formats, ``.ts`` stands for all."""
    with reading(folder):
        paths = sorted(folder.iterdir(), reverse=True)
    names = ((ARCHIVE_NAME.fullmatch(path.name), path) for path in paths if path.name[0] != ".")
    train = {name["stem"]: path for name, path in names if name and name["part"].upper() == "TRAIN"}
    # The archive's folders are named after their sets, and some hold variants too.
    own = train.get(folder.resolve().name)
    return [path for path in ([own] if own else train.values()) if is_archive_file(path, "utf-8")]


def archive_pair(path: Path) -> tuple[Path, Path | None]:
    """The file that a file or folder stands for and, if that is a training file, its test file."""
    if path.is_dir():
        if len(files := archive_files(path)) != 1:
            found = ", ".join(sorted(file.name for file in files)) or "none"
            raise DataError(f"{path} should hold one _TRAIN file. Found: {found}. Name a file.")
        path = files[0]
    name = ARCHIVE_NAME.fullmatch(path.name)
    if not name or name["part"].upper() != "TRAIN":
        return path, None
    tests = (path.with_name(f"{name['stem']}_{part}{name['end']}") for part in ("TEST", "test"))
    return path, next(filter(Path.is_file, tests), None)
