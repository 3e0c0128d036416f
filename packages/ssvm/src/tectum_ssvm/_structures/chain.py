"""Sequence labelling."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from tectum import Array, DataError
from tectum.settings import Size, check
from tectum_ssvm._oracle import Oracle
from tectum_ssvm._structures import viterbi
from tectum_ssvm._structures.base import BuiltIn, Layout, spread
from tectum_ssvm._structures.calibration import fit_temperature, probabilities
from tectum_ssvm._structures.chain_oracle import Chain, chain_oracle, potentials
from tectum_ssvm._structures.labels import cost_matrix, transition_rules
from tectum_ssvm._structures.rows import Rows
from tectum_ssvm._structures.sequences import Chains, Packed, read_chains


class ChainSVM(BuiltIn):
    """Labels each token of a sequence, with a score for each pair of neighbouring labels.

    ``X`` is a list of sequences. Each is a ``(tokens, features)`` array or sparse matrix, or a list
    with a feature dict or a list of feature names for each token. ``y`` has a list of hashable
    labels for each sequence. With ``lengths=``, ``X`` is instead one matrix of all tokens, and
    ``y`` and the results are flat.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether each label has a bias, and scores for starting and for ending a sequence.
    forbidden : "bio" or list of (from, to), default=None
        Transitions that no output has. "bio" keeps BIO, BIOES or BILOU tags well formed.
    costs : array or dict, default=None
        The cost of each ``[true, guess]``, or a dict of the pairs that do not cost 1.
    labels : list, default=None
        All the labels in order, for when ``y`` may lack some.

    The other settings are those of ``StructuredSVM``.

    Attributes
    ----------
    classes_, coef_, intercept_, transitions_, start_, end_, objective_, gap_
    vocabulary_ : dict or None
        The column of ``coef_`` for each feature name.

    Examples
    --------
    >>> X = [[{"word": "they"}, {"word": "fish"}], [{"word": "the"}, {"word": "fish"}]]
    >>> model = ChainSVM(C=10).fit(X, [["pronoun", "verb"], ["article", "noun"]])
    >>> model.predict([[{"word": "the"}, {"word": "boat"}]])[0].tolist()
    ['article', 'noun']
    """

    _FACTS = (*BuiltIn._FACTS, "temperature_")

    vocabulary_: dict[str, int] | None
    temperature_: float | None

    def __init__(
        self,
        C: float = 0.1,  # noqa: N803
        *,
        tol: float = 0.01,
        trainer: Any = None,
        fit_intercept: bool = True,
        forbidden: Any = None,
        costs: Any = None,
        labels: Any = None,
        loss: Any = "hinge",
        rescaling: str = "margin",
        epochs: int = 1000,
        max_seconds: float | None = None,
        warm_start: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.C, self.tol, self.trainer, self.fit_intercept = C, tol, trainer, fit_intercept
        self.forbidden, self.costs, self.labels = forbidden, costs, labels
        self.loss, self.rescaling, self.epochs = loss, rescaling, epochs
        self.max_seconds, self.warm_start, self.random_state = max_seconds, warm_start, random_state

    def _layout(self) -> Layout:
        labels = self.classes_
        links: Layout = {"transitions": (labels, labels), "start": (labels,), "end": (labels,)}
        return links | {"table": (1 + self.n_features_in_, labels)}

    @property
    def transitions_(self) -> Array:
        """``(from, to)``."""
        return self._blocks()["transitions"]

    @property
    def start_(self) -> Array:
        return self._blocks()["start"]

    @property
    def end_(self) -> Array:
        return self._blocks()["end"]

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        lengths: Any = None,
        resume: bool = False,
    ) -> Self:
        """Train. ``sample_weight`` multiplies C for each sequence."""
        return super().fit(_packed(X, lengths), y, sample_weight, resume=resume)

    def partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, lengths: Any = None
    ) -> Self:
        """Learn from more sequences, which may bring new labels and feature names."""
        return super().partial_fit(_packed(X, lengths), y, sample_weight)

    def predict(self, X: Any, *, lengths: Any = None) -> Any:
        """The best labels: an array for each sequence."""
        chains = self._chains(_packed(X, lengths))
        return chains.present(self.classes_[self._decode(chains)])

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, lengths: Any = None) -> float:
        """The share of tokens that get the right label."""
        return super().score(_packed(X, lengths), y, sample_weight)

    def predict_k_best(self, X: Any, k: int, *, lengths: Any = None) -> list[tuple[Array, Array]]:
        """For each sequence, ``(k, tokens)`` labels and their ``(k,)`` scores, best first.

        A sequence with fewer than ``k`` allowed labellings gives them all.
        """
        check(Size, k=k)
        found = []
        for unary, transitions in self._potentials(self._chains(_packed(X, lengths))):
            possible = len(self.classes_) ** min(len(unary), 64)
            paths, scores = viterbi.k_best(unary, transitions, min(int(k), possible))
            found.append((self.classes_[paths], scores))
        return found

    def max_marginals(self, X: Any, *, lengths: Any = None) -> Any:
        """``(tokens, labels)`` for each sequence: the best score with that label at that token."""
        chains = self._chains(_packed(X, lengths))
        return chains.present(self._max_marginals(chains))

    def calibrate(self, X: Any, y: Any, *, lengths: Any = None) -> Self:
        """Fit ``predict_proba`` and ``predict_confidence`` to sequences that training never saw."""
        chains = self._chains(_packed(X, lengths))
        is_right = self._places(chains.labels(y)) == self._decode(chains)
        self.temperature_ = fit_temperature(self._max_marginals(chains), is_right)
        return self

    def predict_proba(self, X: Any, *, lengths: Any = None) -> Any:
        """``(tokens, labels)`` for each sequence: the softmax of the calibrated max-marginals."""
        chains = self._chains(_packed(X, lengths))
        return chains.present(self._probabilities(chains))

    def predict_confidence(self, X: Any, *, lengths: Any = None) -> Any:
        """``(tokens,)`` for each sequence: the chance that the label from ``predict`` is right."""
        chains = self._chains(_packed(X, lengths))
        return chains.present(self._probabilities(chains).max(axis=1))

    def _probabilities(self, chains: Chains) -> Array:
        if self.temperature_ is None:
            raise NotFittedError(
                "An SVM's scores are no probabilities. After training, call calibrate(X, y) with "
                "held-out sequences."
            )
        return probabilities(self._max_marginals(chains), self.temperature_)

    def _max_marginals(self, chains: Chains) -> Array:
        return np.concatenate([viterbi.max_marginals(*pair) for pair in self._potentials(chains)])

    def _potentials(self, chains: Chains) -> Iterator[tuple[Array, Array]]:
        oracle, weights = self._pose(chains), np.require(self.weights_, requirements=["C", "W"])
        return (potentials(oracle.data, example, weights) for example in range(oracle.examples))

    def _decode(self, chains: Chains) -> Array:
        paths = self._pose(chains).decode(self.weights_).codes
        if (token := self._first_breach(paths, chains.offsets)) is not None:
            sequence = np.searchsorted(chains.offsets, token, "right") - 1
            raise DataError(
                f"forbidden leaves no labelling for a sequence as long as X[{sequence}]."
            )
        return paths

    def _compared(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Any]:
        chains = self._chains(X)
        truth = self._places(chains.labels(y))
        return truth, self._decode(chains), spread(sample_weight, chains.offsets)

    def _chains(self, X: Any) -> Chains:
        check_is_fitted(self)
        chains = read_chains(X, self.vocabulary_, grow=False)
        self._require_same_form(chains)
        return chains

    def _require_same_form(self, chains: Chains) -> None:
        if chains.vocabulary is None:
            self._require_width(chains.features.shape[1], reset=False)
        elif self.vocabulary_ is None:
            raise DataError("The model was trained on matrices, and X has features by name.")

    def _oracle(self, X: Any, y: Any, *, reset: bool) -> Oracle:
        chains = read_chains(X, None if reset else self.vocabulary_, grow=True)
        if not reset:
            self._require_same_form(chains)
        if reset or chains.vocabulary is not None:
            self.vocabulary_, self.n_features_in_ = chains.vocabulary, chains.features.shape[1]
        truth, self.temperature_ = self._learn_labels(chains.labels(y), reset=reset), None
        if (token := self._first_breach(truth, chains.offsets)) is not None:
            sequence = np.searchsorted(chains.offsets, token, "right") - 1
            start = chains.offsets[sequence]
            around = self.classes_[truth[max(start, token - 1) : token + 1]].tolist()
            raise DataError(
                f"y[{sequence}] has {' then '.join(map(repr, around))} at token {token - start}, "
                f"which forbidden={self.forbidden!r} rules out."
            )
        return self._pose(chains, truth)

    def _pose(self, chains: Chains, truth: Array | None = None) -> Oracle:
        start, transitions, end = transition_rules(self.forbidden, self.classes_)
        chain = Chain(
            offsets=chains.offsets,
            truth=np.zeros(chains.offsets[-1], np.int32) if truth is None else truth,
            costs=cost_matrix(self.costs, self.classes_),
            rules=np.vstack([transitions, start, end]),
            slack=truth is not None and self.rescaling == "slack",
        )
        rows = Rows.of(chains.features, intercept=self.fit_intercept)
        return chain_oracle(rows, chain, self._size())

    def _first_breach(self, paths: Array, offsets: Array) -> int | None:
        """The first token whose label breaks the rules."""
        if self.forbidden is None:
            return None
        start, transitions, end = transition_rules(self.forbidden, self.classes_)
        borders = np.unique(offsets)
        firsts, lasts = borders[:-1], borders[1:] - 1
        scores = transitions[np.roll(paths, 1), paths]
        scores[firsts] = start[paths[firsts]]
        scores[lasts] += end[paths[lasts]]
        return int(scores.argmin()) if scores.any() else None

    def export(self) -> dict[str, Any]:
        saved = super().export()
        return saved | {"vocabulary": None if self.vocabulary_ is None else list(self.vocabulary_)}

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        model, names = super().restore(saved), saved["vocabulary"]
        model.vocabulary_ = None if names is None else {name: i for i, name in enumerate(names)}
        if names is not None and len(names) != model.n_features_in_:
            raise ValueError("its vocabulary does not fit its weights")
        return model


def _packed(X: Any, lengths: Any) -> Any:
    return X if lengths is None else Packed(X, lengths)
