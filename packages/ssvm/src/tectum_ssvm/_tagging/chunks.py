"""Chunk precision, recall and F1, as in the CoNLL-2000 task (Tjong Kim Sang and Buchholz)."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from tectum import Array, DataError
from tectum_ssvm._tagging.tags import CHUNK_TAG
from tectum_ssvm._tagging.vocabulary import encode, flatten


def are_chunk_tags(labels: Collection[Any]) -> bool:
    is_tag = all(isinstance(label, str) and CHUNK_TAG.fullmatch(label) for label in labels)
    return is_tag and any(label[0] in "BI" for label in labels)


def chunk_scores(
    truth: Sequence[Sequence[str]], predicted: Sequence[Sequence[str]]
) -> dict[str, float]:
    """``f1``, ``precision`` and ``recall`` over all sentences, and ``f1_TYPE`` for each type.

    A chunk is right if its type, first token and last token all are. It opens at B or S, and also
    at an I or E that continues nothing. Tags may be BIO, BIOES or BILOU; any other counts as O.

    >>> chunk_scores([["B-NP", "I-NP", "B-VP"]], [["B-NP", "B-NP", "B-VP"]])["f1"]
    0.4
    """
    lengths = list(map(len, truth))
    if lengths != list(map(len, predicted)):
        raise DataError("The true and the predicted tags must have the same lengths.")
    both = flatten([*truth, *predicted])
    tags = list(dict.fromkeys(both))
    parts = [CHUNK_TAG.fullmatch(str(tag)) for tag in tags]
    places = np.array([part["place"] or "O" if part else "O" for part in parts], str)
    names, types = np.unique([part["type"] or "" if part else "" for part in parts], False, True)
    is_first = np.zeros(sum(lengths) + 1, bool)
    is_first[np.cumsum([0, *lengths])] = True
    true, found = (
        _chunks(places, types, codes, is_first) for codes in np.split(encode(both, tags), 2)
    )
    is_right = (true == found).all(axis=0)
    right, wanted, given = (
        np.bincount(kinds[kinds >= 0], minlength=len(names))
        for kinds in (true[0, is_right], true[0], found[0])
    )
    scores = {
        "f1": _share(2 * right.sum(), wanted.sum() + given.sum()),
        "precision": _share(right.sum(), given.sum()),
        "recall": _share(right.sum(), wanted.sum()),
    }
    for name, hits, total in zip(names, right, wanted + given, strict=True):
        if name:
            scores[f"f1_{name}"] = _share(2 * hits, total)
    return scores


def _chunks(places: Array, types: Array, codes: Array, is_first: Array) -> Array:
    """For each token, the type and the last token of the chunk that opens there, or else -1."""
    may_follow = np.isin(places, list("IEL"))[codes]
    may_go_on = np.isin(places, list("BI"))[codes]
    kinds, inside = types[codes], (places != "O")[codes]
    continues = np.zeros(len(codes) + 1, bool)
    continues[1:-1] = may_go_on[:-1] & may_follow[1:] & (kinds[:-1] == kinds[1:])
    continues &= ~is_first
    opens = inside & ~continues[:-1]
    chunks = np.full((2, len(codes)), -1)
    chunks[:, opens] = kinds[opens], np.flatnonzero(inside & ~continues[1:])
    return chunks


def _share(part: Any, whole: Any) -> float:
    return float(part / whole) if whole else 0.0
