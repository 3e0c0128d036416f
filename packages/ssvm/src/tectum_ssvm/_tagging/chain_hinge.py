"""The structured hinge of a chain, as the loss of any network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tectum import Array, DataError, HostLoss
from tectum.settings import Checked, Positive
from tectum_ssvm._structures.viterbi import viterbi


@dataclass(frozen=True)
class ChainHinge(HostLoss, Checked):
    """By how much the best labelling, with ``margin`` added for each wrong label, beats the truth.

    A labelling scores the network's output for each of its labels, plus the loss's own
    ``transitions`` (from x to), ``start`` and ``end``. The loss is summed over a sequence's steps,
    and targets are label indices. Taskar, Guestrin and Koller (2003).

    >>> zeros = {name: np.zeros(shape) for name, shape in ChainHinge().parameter_shapes(2).items()}
    >>> ChainHinge().value_and_gradient(zeros, np.eye(2) / 4, np.array([[0], [1]]))[0]
    1.5
    """

    margin: Positive = 1.0

    def parameter_shapes(self, outputs: int) -> Mapping[str, tuple[int, ...]]:
        return {"transitions": (outputs, outputs), "start": (outputs,), "end": (outputs,)}

    def value_and_gradient(
        self, parameters: Mapping[str, Array], output: Array, target: Array
    ) -> tuple[float, Array, Mapping[str, Array]]:
        steps, labels = output.shape
        is_true = target.reshape(steps, 1) == np.arange(labels)
        if is_true.sum() != steps:
            raise DataError(f"chain_hinge takes label indices from 0 to {labels - 1} as targets.")
        costs = self.margin * ~is_true
        rival = _best_path(parameters, output + costs)
        truth, is_rival = is_true.astype(float), np.eye(labels)[rival]
        for_output = is_rival - truth
        gradients = {
            "transitions": is_rival[:-1].T @ is_rival[1:] - truth[:-1].T @ truth[1:],
            "start": for_output[:1].sum(axis=0),
            "end": for_output[-1:].sum(axis=0),
        }
        # A score is linear in both, so the gradients also give the difference of the two scores.
        value = np.vdot(costs, is_rival) + np.vdot(for_output, output)
        value += sum(np.vdot(gradient, parameters[name]) for name, gradient in gradients.items())
        return float(value), for_output, gradients

    def decode(self, parameters: Mapping[str, Array], outputs: Sequence[Array]) -> list[Array]:
        return [_best_path(parameters, output)[:, None] for output in outputs]


def _best_path(parameters: Mapping[str, Array], output: Array) -> Array:
    unary = np.array(output, float, order="C")
    unary[:1] += parameters["start"]
    unary[-1:] += parameters["end"]
    return viterbi(unary, np.array(parameters["transitions"], float))
