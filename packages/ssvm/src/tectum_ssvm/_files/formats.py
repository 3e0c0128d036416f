"""Which format a file has: as the user says, else by its suffix, else by its first lines."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tectum import DataError
from tectum.reading import read_top
from tectum_ssvm._tagging.tags import mostly_chunk_tags


class Format(NamedTuple):
    reader: str
    model: str
    suffixes: tuple[str, ...] = ()


FORMATS = {
    "conll": Format("read_conll", "tagger", (".conll", ".iob", ".iob2", ".bio", ".bioes")),
    "crfsuite": Format("read_crfsuite", "tagger", (".crfsuite",)),
    "svmhmm": Format("read_svmhmm", "tagger", (".svmhmm",)),
    "svmlight": Format("read_svmlight", "multiclass_svm", (".svmlight", ".libsvm")),
    "multilabel": Format("read_svmlight", "multilabel_svm"),
}
TOP_LINES = 500
_SCHEMA_KEYS = "tag_sets", "labels", "first_index", "input_count", "label_numbers", "dense"

_SPARSE_ROW = re.compile(r"\s*([-+\d.,eE]*\s+|[^\s:]+ +)?(\d+|qid|sid|cost):[-+.\d][^\s:]*(\s|$)")
_NUMBER_BEFORE_THE_END = re.compile(r"""(^|[\s,;|])["']?[-+]?\.?\d[-+.\deE]*["']?[\s,;|]+\S""")
_TIME_STAMP = re.compile(r"\S*\d[-./]\w+[-./]\d+ \d\d?:\d\d|\d\d?:\d\d[,;\t][^:]*$")
_TABLE_NAME = re.compile(r"(?i)\.(csv|tsv)(\.gz)?$")
_GAP = re.compile(r"[\s,;]")
_NAMED_ATTRIBUTE = re.compile(r"\t[^\t]+[=:][^\t]")


def format_of(path: Path, options: Mapping[str, Any]) -> str | None:
    """A key of ``FORMATS``, or None for a file that is left to other readers."""
    if given := options.get("format"):
        name = re.sub(r"[-_ ]", "", str(given).lower())
        if name not in (*FORMATS, "table"):
            raise DataError(f"--format is {', '.join(FORMATS)} or table, not {given!r}.")
        return name if name in FORMATS else None
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if "input_columns" in options or suffix == ".ts":  # a table's model, or the UCR archive
        return None
    for name, known in FORMATS.items():
        if suffix in known.suffixes:
            return name
    top = read_top(path, options.get("encoding") or "utf-8")
    return None if "\0" in top else _by_contents(path, top.strip().splitlines()[:TOP_LINES])


def options_for(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the format's reader understands. Core refuses a user's that nobody looks up."""
    known = *_SCHEMA_KEYS, "encoding", *["task"] * (name == "svmlight")
    return {"format": name} | {key: options[key] for key in known if key in options}


def _by_contents(path: Path, lines: list[str]) -> str | None:
    rows = [line.strip() for line in lines if line.strip(" \t,;")]
    uncommented = [row for row in rows if not row.startswith("#")]
    # A time of day, such as 10:30, looks like a feature.
    is_table = (
        _TABLE_NAME.search(path.name) and not _SPARSE_ROW.match("".join(uncommented[:1]))
    ) or _most(_TIME_STAMP.match(row) for row in uncommented)
    if not is_table and _most(_SPARSE_ROW.match(r) for r in uncommented if ":" in r or " " in r):
        return "svmhmm" if _most("qid:" in row for row in uncommented) else "svmlight"
    # A table has numbers for inputs, and needs no blank lines to part its sentences.
    has_numbers = _most(_NUMBER_BEFORE_THE_END.search(row) for row in rows if _GAP.search(row))
    has_tabs = _most("\t" in row for row in rows)
    cells = [row.split("\t" if has_tabs else None) for row in rows]
    is_csv = path.name.lower().endswith((".csv", ".csv.gz")) or not _most(len(c) > 1 for c in cells)
    if is_csv and has_numbers:
        return None
    ends_in_tags = mostly_chunk_tags([_GAP.split(row)[-1].strip('"') for row in rows])
    if is_csv:
        return "conll" if ends_in_tags else None
    if ends_in_tags:
        return "conll"
    begins_with_tags = mostly_chunk_tags([row[0] for row in cells])
    if not begins_with_tags and (has_numbers or len(rows) == len(lines)):
        return None
    if has_tabs and _most(map(_NAMED_ATTRIBUTE.search, rows)):
        return "crfsuite"
    is_ragged = max(Counter(map(len, cells)).values()) < 0.9 * len(rows)
    if has_tabs and (is_ragged or begins_with_tags):
        raise DataError(
            f"Cannot tell the format of {path}. Give --format crfsuite if each line has its label "
            "and then attributes, --format conll if each ends with its label, or --format table."
        )
    return "conll"


def _most(tests: Iterable[object]) -> bool:
    results = list(map(bool, tests))
    return 2 * sum(results) > len(results)
