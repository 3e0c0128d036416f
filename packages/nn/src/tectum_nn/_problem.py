"""A network and labelled data, as a problem for ``tectum.fit``."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tectum import Array, HostLoss, Network, Scores
from tectum_nn._examples import Checked, Examples, check_examples
from tectum_nn._host_objective import HostObjective
from tectum_nn._traced_objective import TracedObjective


class SupervisedProblem:
    """Minimise a network's loss: a ``tectum.Differentiable`` and a ``tectum.BlackBox``.

    ``train`` and ``validation`` are ``Examples``, or tuples such as ``(x, y)``. The loss is the
    weighted mean over the examples, or over all steps where each has a target. ``metrics`` turns
    the decoded validation outputs, one row for each target, into further scores.

    >>> import tectum
    >>> network = tectum.Network(1, ["dense(1)"], loss="squared")
    >>> x = np.linspace(-1, 1, 8)[:, None]
    >>> run = tectum.fit(SupervisedProblem(network, (x, 3 * x + 1)), "rprop", epochs=60)
    >>> network.parameters.round(2).tolist()
    [3.0, 1.0]
    """

    kinds = "differentiable", "black box"

    def __init__(
        self,
        network: Network,
        train: Examples | tuple[Any, ...],
        *,
        validation: Examples | tuple[Any, ...] | None = None,
        metrics: Callable[[Array], Scores] | None = None,
    ) -> None:
        self.network, self.backend, self._metrics = network, network.backend, metrics
        self.replicate = functools.partial(SupervisedProblem, network, train)
        data = check_examples(Examples(*train), network)
        self.examples = len(data.x)
        self._train, self._validation = self._objective(data), None
        if validation is not None:
            self._validation = self._objective(check_examples(Examples(*validation), network))

    def _objective(self, data: Checked) -> HostObjective | TracedObjective:
        if isinstance(self.network.loss, HostLoss):
            return HostObjective(self.network, self.network.loss, data)
        return TracedObjective(self.network, data)

    @property
    def parameters(self) -> Array:
        return self.network.parameters

    def gradients(
        self, weights: Callable[[], Any], rows: Array, seed: tuple[int, ...], truncate: int | None
    ) -> Iterator[tuple[Any, Any]]:
        """Yield a loss and its gradient, in buffers that the next batch may overwrite.

        With ``truncate`` there is a pair for each window, and their mean loss is the batch's.
        """
        return self._train.gradients(weights, rows, seed, truncate)

    def losses(self, population: Array, seed: tuple[int, ...]) -> Array:
        """Each candidate's loss on all training examples, without dropout."""
        return np.array([self._train.evaluate(one, decode=False)[0] for one in population])

    def validate(self) -> Scores:
        if self._validation is None:
            return {}
        loss, decoded = self._validation.evaluate(self.parameters, decode=bool(self._metrics))
        if self._metrics is None or decoded is None or not np.isfinite(loss):
            return {"loss": loss}
        return {"loss": loss, **self._metrics(decoded)}
