"""A tagger: a template in front of a chain SVM or a network."""

import copy
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

import tectum
from tectum import Array, DataError, Dataset, HostLoss, Run, Scores, SpecError
from tectum.reading import check_size
from tectum_ssvm._files.lines import cut
from tectum_ssvm._structures.chain import ChainSVM
from tectum_ssvm._structures.sequences import Packed
from tectum_ssvm._tagging.chunks import are_chunk_tags, chunk_scores
from tectum_ssvm._tagging.embedding import embed, look_up
from tectum_ssvm._tagging.features import Features, token_table
from tectum_ssvm._tagging.template import Template
from tectum_ssvm._tagging.vocabulary import ABSENT, flatten

NETWORK_DEFAULTS = {"loss": "chain_hinge", "epochs": 30, "patience": 3, "per_step": True}
DEFAULT_LAYERS = ("bidirectional(lstm(64))",)


class Tagger(BaseEstimator):  # type: ignore[misc]
    """Labels each token of a sentence. A token is a word, or a row of columns such as word and POS.

    Sequences that are features already, as matrices or dicts, go to the chain SVM as they are.

    Parameters
    ----------
    template : str, default=None
        "chunking", "names", "token", patterns such as ``"w[0] w[-1]|w[0]"``, or a file of them.
        None is "token" for a network, "chunking" for labels with NP chunks and tokens with a
        second column, and otherwise "names".
    C, tol, forbidden : default=None
        As in ``ChainSVM``. Here and below, None leaves the inner model's own default.
    layers : list of layers or specs, default=None
        If given, the inner model is tectum-nn's classifier, with an embedding of the template's
        features first. Write that as ``embedding(units)``, or leave it out.
    loss : loss or spec, default=None
        None is ``hinge`` for the chain SVM, and ``chain_hinge`` for a network.
    trainer, backend, epochs, max_seconds, random_state
        For the inner model. Only a network has a backend.

    Attributes
    ----------
    model_ : ChainSVM or NetworkClassifier
    template_ : Template or None

    Examples
    --------
    >>> tagger = Tagger(C=1).fit([["Ann", "ran"], ["see", "Bob"]], [["B-PER", "O"], ["O", "B-PER"]])
    >>> tagger.predict([["see", "Eve"]])[0].tolist()
    ['O', 'B-PER']
    """

    model_: Any
    _features: Features | None
    _rows: Array | None
    """The embedding's row for each feature, if the inner model is a network."""
    _guess: Any

    def __init__(
        self,
        template: str | None = None,
        *,
        C: float | None = None,  # noqa: N803
        tol: float | None = None,
        forbidden: Any = None,
        layers: Any = None,
        loss: Any = None,
        trainer: Any = None,
        backend: Any = None,
        epochs: int | None = None,
        max_seconds: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.template = template
        self.C = C
        self.tol = tol
        self.forbidden = forbidden
        self.layers = layers
        self.loss = loss
        self.trainer = trainer
        self.backend = backend
        self.epochs = epochs
        self.max_seconds = max_seconds
        self.random_state = random_state

    @property
    def run_(self) -> Run:
        return self.model_.run_

    @property
    def classes_(self) -> Array:
        return self.model_.classes_

    @property
    def template_(self) -> Template | None:
        return self._features.template if self._features else None

    @property
    def schema_(self) -> dict[str, Any]:
        """How to read a file for this tagger: ``tectum.read_data(path, **tagger.schema_)``."""
        features = self._features
        return {"format": "conll", "tag_sets": [None] * features.columns} if features else {}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, resume: bool = False) -> Self:
        """Train on a list of sentences, with a list of labels and perhaps a weight for each."""
        return self.learn(Dataset(list(X), list(y), weights=sample_weight), resume=resume)

    def learn(
        self, data: Dataset, *, checkpoint: Callable[[], None] | None = None, resume: bool = False
    ) -> Self:
        lengths, labels = _lengths(data.x), _labels(data)
        # All is learned in a copy, so that an error before the first epoch's end loses nothing.
        draft = copy.copy(self)
        if resume:
            check_is_fitted(self)
            draft.model_ = copy.copy(self.model_).set_params(**self._settings(self._is_network()))
            numbers = self._numbers(data.x, lengths)
        else:
            numbers = draft._build(data.x, lengths, labels)

        def adopt() -> None:
            self.__dict__ = dict(vars(draft))
            if checkpoint:
                checkpoint()

        if numbers is not None and draft._rows is None:
            chains = Packed(draft._matrix(numbers), lengths)
            draft.model_._train(chains, labels, data.weights, resume=resume, checkpoint=adopt)
        else:
            rows = draft._rows
            x = data.x if numbers is None or rows is None else cut(look_up(numbers, rows), lengths)
            inner = Dataset(x, data.y, "classification", per_step=True, weights=data.weights)
            draft.model_.learn(inner, checkpoint=adopt, resume=resume)
        return self

    @property
    def network_(self) -> tectum.Network:
        """The inner model's, if it is a network."""
        return self.model_.network_

    def _is_network(self) -> bool:
        return self.layers is not None or isinstance(tectum.losses.build(self.loss), HostLoss)

    def _settings(self, is_network: bool) -> dict[str, Any]:
        """What was given for the inner model."""
        given = {k: v for k, v in self.get_params(deep=False).items() if v is not None}
        for name in ("C", "tol", "forbidden") if is_network else ("backend",):
            if name in given:
                kind = "without" if is_network else "with"
                raise SpecError(f"{name} is only for a tagger {kind} layers.")
        return {name: value for name, value in given.items() if name not in ("template", "layers")}

    def _build(self, X: Any, lengths: Array, labels: list[Any]) -> Array | None:
        """Make the features and the inner model, and return the feature numbers of ``X``."""
        is_network = self._is_network()
        settings = self._settings(is_network)
        self._guess = Counter(labels).most_common(1)[0][0]
        self._features = self._rows = None
        if not _is_text(X[lengths.argmax()]):
            if is_network or self.template is not None:
                raise SpecError("Templates and layers need words, and these data are features.")
            self.model_ = ChainSVM(**settings)
            return None
        table = token_table(X)
        is_chunking = table.shape[1] > 1 and not {"B-NP", "I-NP"}.isdisjoint(labels)
        default = "token" if is_network else "chunking" if is_chunking else "names"
        template = Template.named(str(self.template or default), table.shape[1])
        self._features, numbers = Features.learn(template, table, lengths)
        if is_network:
            hidden = DEFAULT_LAYERS if self.layers is None else self.layers
            self._rows, layers = embed(numbers, self._features.sizes, hidden)
            self.model_ = tectum.models.build(
                "classifier", layers=layers, **NETWORK_DEFAULTS | settings
            )
        else:
            kinds, width = len(set(labels)), sum(self._features.sizes)
            check_size(f"A tagger of {kinds:,} labels x {width:,} features", 8 * kinds * width)
            self.model_ = ChainSVM(**settings)
        return numbers

    def _numbers(self, X: Any, lengths: Array) -> Array | None:
        return self._features.apply(token_table(X), lengths) if self._features else None

    def _matrix(self, numbers: Array) -> csr_array:
        assert self._features is not None
        is_present = numbers != ABSENT
        columns = numbers[is_present]
        ends = np.concatenate([[0], is_present.sum(axis=1).cumsum()]).astype(np.int32)
        shape = len(numbers), sum(self._features.sizes)
        return csr_array((np.ones(len(columns), np.float32), columns, ends), shape=shape)

    def predict(self, X: Any) -> list[Array]:
        """An array of labels for each sentence."""
        check_is_fitted(self)
        lengths = _lengths(X)
        numbers = self._numbers(X, lengths)
        if numbers is None:
            return self.model_.predict(X)
        if self._rows is None:
            return cut(self.model_.predict(self._matrix(numbers), lengths=lengths), lengths)
        return list(self.model_.predict(cut(look_up(numbers, self._rows), lengths)))

    def infer(self, data: Dataset) -> list[Array]:
        return self.predict(data.x)

    def score(self, X: Any, y: Any) -> float:
        """Chunk F1 if the labels are chunk tags, and otherwise the accuracy over all tokens."""
        scores = self.evaluate(Dataset(list(X), list(y)))
        return scores.get("f1", scores["accuracy"])

    def evaluate(self, data: Dataset) -> Scores:
        """The accuracy, and ``chunk_scores`` for chunk tags. A label that is new is an error."""
        return self._scores(data, [labels.tolist() for labels in self.infer(data)])

    def baseline(self, data: Dataset) -> Scores:
        """The scores for always giving the commonest training label."""
        return self._scores(data, [[self._guess] * length for length in _lengths(data.x)])

    def _scores(self, data: Dataset, predicted: Sequence[Sequence[Any]]) -> Scores:
        hits = np.array(_labels(data), object) == np.array(flatten(predicted), object)
        chunks = chunk_scores(data.y, predicted) if are_chunk_tags(self.classes_.tolist()) else {}
        return {"accuracy": float(hits.mean()), **chunks}

    def describe(self) -> dict[str, Any]:
        own = {"template": self._features.template.names} if self._features else {}
        return own | self.model_.describe()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that ``tectum.load`` opens, with the template and its vocabulary."""
        tectum.save(self, path)

    def export(self) -> dict[str, Any]:
        check_is_fitted(self)
        return {
            "features": self._features and self._features.export(),
            "rows": self._rows,
            "guess": self._guess,
            "inner": {"model": tectum.models.name_of(type(self.model_)), **self.model_.export()},
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        kind: Any = tectum.models[saved["inner"]["model"]]
        inner = kind.restore(saved["inner"])
        features = Features.restore(saved["features"]) if saved["features"] else None
        model = cls(str(features.template) if features else None)
        own = model.get_params(deep=False)
        model.set_params(**{k: v for k, v in inner.get_params(deep=False).items() if k in own})
        model.model_, model._features = inner, features
        model._rows, model._guess = saved["rows"], saved["guess"]
        return model


def _lengths(X: Any) -> Array:
    if not isinstance(X, list | tuple) or any(isinstance(sentence, str) for sentence in X):
        raise DataError("A tagger takes a list of sentences, each of them a list of tokens.")
    lengths = np.array([one.shape[0] if hasattr(one, "shape") else len(one) for one in X], int)
    if not lengths.any():
        raise DataError("There are no tokens.")
    return lengths


def _labels(data: Dataset) -> list[Any]:
    """The labels of all tokens, end to end."""
    if data.y is None or not all(hasattr(labels, "__len__") for labels in data.y):
        raise DataError("A tagger needs a list of labels for each sentence.")
    for index, (length, labels) in enumerate(zip(_lengths(data.x), data.y, strict=True)):
        if len(labels) != length:
            raise DataError(f"Sentence {index} has {length} tokens and {len(labels)} labels.")
    return flatten(data.y)


def _is_text(sentence: Any) -> bool:
    if issparse(sentence) or isinstance(sentence[0], Mapping):
        return False
    return any(isinstance(cell, str) for cell in np.array(sentence[0], object).flat)
