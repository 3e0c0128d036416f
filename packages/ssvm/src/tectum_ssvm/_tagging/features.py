"""A template applied to whole columns of integer codes at once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from tectum import Array, DataError, SpecError
from tectum.reading import check_size
from tectum_ssvm._tagging.template import EDGES, Field, Template, column_name
from tectum_ssvm._tagging.vocabulary import ABSENT, encode, find


def token_table(sentences: Sequence[Any]) -> Array:
    """The ``(tokens, columns)`` text of sentences, whose tokens are words or rows of columns."""
    pieces = [np.asarray(sentence, object) for sentence in sentences if len(sentence)]
    shapes = {piece.shape[1:] for piece in pieces}
    if len(shapes) != 1 or pieces[0].ndim not in (1, 2):
        raise DataError(
            "Sentences must be lists of tokens, and all tokens words or rows of as many columns."
        )
    table = np.concatenate(pieces)
    return table.reshape(len(table), -1)


@dataclass
class Features:
    """A number for each value that a template's patterns took in training."""

    template: Template
    columns: int
    vocabularies: list[list[str]] = field(default_factory=list)
    """The values of each of the template's fields."""
    joins: list[list[Array]] = field(default_factory=list)
    """For each pattern and each term but its first, the sorted keys that were seen.

    A key pairs the number of the terms so far with the next term's, so none can overflow.
    """

    @classmethod
    def learn(cls, template: Template, table: Array, lengths: Array) -> tuple[Self, Array]:
        """The features of some training sentences, and what ``apply`` gives for those."""
        if (last := max(one.column for one in template.fields)) >= table.shape[1]:
            names = ", ".join(map(column_name, range(table.shape[1])))
            raise SpecError(f"The template reads {column_name(last)}, and the data have {names}.")
        features = cls(template, table.shape[1])
        return features, features._numbers(table, lengths, learn=True)

    @property
    def sizes(self) -> list[int]:
        """How many features each pattern has."""
        values = dict(zip(self.template.fields, self.vocabularies, strict=True))
        patterns = zip(self.template.patterns, self.joins, strict=True)
        sizes = [len(joins[-1] if joins else values[terms[0].field]) for terms, joins in patterns]
        return sizes + [1] * len(self.template.edges)

    def apply(self, table: Array, lengths: Array) -> Array:
        """``(tokens, patterns)`` feature numbers, which run on from one pattern to the next.

        A value that is new, or that reaches outside its sentence, is ``ABSENT``.
        """
        if table.shape[1] != self.columns:
            raise DataError(f"The model takes {self.columns} columns, not {table.shape[1]}.")
        return self._numbers(table, lengths, learn=False)

    def _numbers(self, table: Array, lengths: Array, *, learn: bool) -> Array:
        count = len(self.template.names)
        check_size(f"{count} features for each of {len(table):,} tokens", 16 * count * len(table))
        numbers = np.empty((count, len(table)), np.int32)
        for index, values in enumerate(self._patterns(table, lengths, learn=learn)):
            numbers[index] = values
        starts = np.cumsum([0, *self.sizes[:-1]], dtype=np.int32)
        numbers += starts[:, None] * (numbers != ABSENT)
        return np.ascontiguousarray(numbers.T)

    def _patterns(self, table: Array, lengths: Array, *, learn: bool) -> Iterator[Array]:
        codes = self._codes(table, learn=learn)
        sizes = dict(zip(codes, map(len, self.vocabularies), strict=True))
        behind = np.arange(len(table)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        ahead = np.repeat(lengths, lengths) - 1 - behind

        def is_inside(offset: int) -> Array:
            return behind >= -offset if offset < 0 else ahead >= offset

        def shifted(one: Field, offset: int) -> Array:
            return np.where(is_inside(offset), np.roll(codes[one], -offset), ABSENT)

        for index, (first, *others) in enumerate(self.template.patterns):
            if learn:
                self.joins.append([])
            numbers = shifted(*first)
            for depth, term in enumerate(others):
                values = shifted(*term)
                is_known = (numbers != ABSENT) & (values != ABSENT)
                keys = np.where(is_known, numbers * sizes[term.field] + values, ABSENT)
                if learn:
                    self.joins[index].append(np.unique(keys[is_known]))
                numbers = find(keys, self.joins[index][depth])
            yield numbers
        for edge in self.template.edges:
            yield np.where(is_inside(EDGES[edge]), ABSENT, 0)

    def _codes(self, table: Array, *, learn: bool) -> dict[Field, Array]:
        """Each field's code for each token. A function is called once for each distinct word."""
        fields = self.template.fields
        columns = {index: _distinct(table[:, index]) for index in {one.column for one in fields}}
        codes = {}
        for index, one in enumerate(fields):
            words, places = columns[one.column]
            values = one.apply(words)
            if learn:
                self.vocabularies.append(list(dict.fromkeys(values)))
            codes[one] = encode(values, self.vocabularies[index])[places]
        return codes

    def export(self) -> dict[str, Any]:
        return {**vars(self), "template": str(self.template)}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        return cls(**{**saved, "template": Template.parse(saved["template"])})


def _distinct(column: Array) -> tuple[list[str], Array]:
    cells = column.tolist()
    if odd := set(map(type, cells)) - {str, np.str_}:
        name = odd.pop().__name__
        raise DataError(f"Tokens must be text, or rows of as many columns of text, not {name}.")
    words = list(dict.fromkeys(cells))
    return words, encode(cells, words)
