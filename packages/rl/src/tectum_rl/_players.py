"""The policy's side of a rollout, which the plain path and the fast paths share."""

from __future__ import annotations

import numpy as np

from tectum import Array, DataError
from tectum_rl._batch import Batch
from tectum_rl._moments import Moments


class Players:
    """A batch's policies. ``players(observations)`` gives their outputs, with a row for each."""

    def __init__(self, batch: Batch) -> None:
        rows, inputs = len(batch.seeds), batch.policy.inputs
        self._stream = batch.policy.stream(parameters=batch.parameters)
        # With a copy for each row, a step need not broadcast, which takes longer than its sums.
        self._mean = np.tile(batch.normaliser.mean, (rows, 1))
        self._scale = np.tile(batch.normaliser.scale, (rows, 1))
        self._measure, self._step = batch.measure, 0
        self.steps = np.full(rows, batch.max_steps)
        """How often each row acted before it was retired."""
        self._is_live = np.ones(rows, bool)
        # Sums are taken about the first observation, so that a large mean costs no digits.
        self._first, self._sums, self._squares = np.zeros((3, rows, inputs))
        self._final = np.zeros((2, rows, inputs))

    def __call__(self, observations: Array) -> Array:
        """Retired rows are ignored, and get zeros."""
        self._step += 1
        if self._measure:
            if self._step == 1:
                self._first[:] = observations
            change = observations - self._first
            self._sums += change
            self._squares += change * change
        try:
            return self._stream((observations - self._mean) * self._scale)
        except DataError as error:
            message = f"The observation before step {self._step} is unusable: {error}"
            raise DataError(message) from error

    def retire(self, rows: Array) -> Array:
        """End these rows' episodes. Returns the rows that play on."""
        self._stream.retire(rows)
        self.steps[rows], self._is_live[rows] = self._step, False
        if self._measure:
            self._final[:, rows] = self._sums[rows], self._squares[rows]
        return np.flatnonzero(self._is_live).astype(np.int32)

    def moments(self) -> Moments | None:
        """For ``Rollout.moments``, once all the episodes are over."""
        if not self._measure:
            return None
        totals = np.where(self._is_live[:, None], (self._sums, self._squares), self._final)
        change, square = totals / self.steps[:, None]
        variance = np.maximum(square - change**2, 0)
        return Moments(self.steps, self._first + change, variance)  # type: ignore[arg-type]
