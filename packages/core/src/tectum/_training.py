"""The contracts between models, problems and trainers."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from tectum._backend import Backend
from tectum._graph.value import Array, Value

if TYPE_CHECKING:
    from tectum._dataset import Dataset
    from tectum._fit import Run

Scores = Mapping[str, float]
"""Figures by name, such as ``loss`` and ``accuracy``."""


class Problem(Protocol):
    """What a model and its data pose. Each kind adds what its trainers need."""

    @property
    def kinds(self) -> Collection[str]:
        """Such as "differentiable", "energy", "structured", "black box" and "episodic"."""

    @property
    def parameters(self) -> Array:
        """The model's own flat array, which is trained in place."""

    def validate(self) -> Scores:
        """Scores on held-out data, or none. The parameters with the lowest "loss" are kept."""


class Differentiable(Problem, Protocol):
    """A problem of the kind "differentiable". Its arrays are buffers of ``backend``."""

    backend: Backend

    @property
    def examples(self) -> int: ...

    def gradients(
        self, weights: Callable[[], Any], rows: Array, seed: tuple[int, ...], truncate: int | None
    ) -> Iterator[tuple[Any, Any]]:
        """Yield the mean loss on some examples, and its gradient, at the current ``weights()``.

        That is once, or with ``truncate`` once for each window of so many steps.
        """


class BlackBox(Problem, Protocol):
    """A problem of the kind "black box".

    It may offer ``replicate``, a function that can be pickled and makes a problem with the same
    ``losses``. Populations are then shared among workers.
    """

    def losses(self, population: Array, seed: tuple[int, ...]) -> Array:
        """What is to be minimised, for each row of a (candidates, parameters) array."""


class Trainer(Protocol):
    """Improves a problem's parameters, an epoch at a time, under ``tectum.fit``."""

    solves: ClassVar[str]
    """The kind of problem that it takes."""

    def train(self, problem: Any, state: dict[str, Any], seed: int, epoch: int) -> Iterator[Scores]:
        """Yield scores after each epoch past ``epoch``, and return once there is no more to gain.

        At each yield, ``problem.parameters`` and ``state``, which holds arrays and plain data,
        must be all that is needed to go on. Random numbers that are drawn from (seed, epoch) need
        no state.
        """


class UpdateRule(Protocol):
    """A step over weights and their gradient, written in ``ops``, that any trainer may use."""

    def initial_state(self, size: int) -> tuple[Array, ...]: ...

    def settings(self) -> tuple[float, ...]:
        """The numbers that ``update`` is given at run time, so that they compile nothing."""

    def update(
        self, weights: Value, gradient: Value, state: tuple[Value, ...], settings: tuple[Value, ...]
    ) -> tuple[Value, tuple[Value, ...]]:
        """The new weights and state."""


class Model(Protocol):
    """What the command line needs of an entry in ``tectum.models``.

    Its options reach the factory, and on resuming ``set_params``, as the keywords ``layers``,
    ``trainer``, ``loss``, ``backend``, ``epochs`` and ``random_state``. One that is fitted in one
    go needs no ``run_``, ``epochs`` or resuming. A model may also have:

    - ``holds_out``, false if it must learn from every example, as an index does;
    - ``schema_``, how its data were read, and ``needs_targets``, false if it is scored without any;
    - ``network_``, whose ``backend`` is set by ``predict --backend`` and ``evaluate --backend``;
    - ``infer_NAME(data, ...)``, for ``predict --add "NAME(...)"``. It returns further columns by
      name, each with a value for every row of predictions: an array, or a list of one for each
      sequence;
    - ``draw(figure, data, added)``, for ``predict --plot``, where ``added`` holds those columns;
    - ``record(data, path)``, for ``evaluate --video``.
    """

    run_: Run

    def learn(
        self, data: Dataset, *, checkpoint: Callable[[], None] | None = None, resume: bool = False
    ) -> object:
        """Train, and call ``checkpoint`` whenever the model is in a state worth saving."""

    def infer(self, data: Dataset) -> Any:
        """A prediction for each example: an array, or a list with an array for each sequence.

        A model whose rows are not those of the data, such as a forecast's, returns named columns.
        """

    def evaluate(self, data: Dataset) -> Scores:
        """Scores such as "accuracy", or "mse" in the data's own units."""

    def baseline(self, data: Dataset) -> Scores:
        """The same scores for a trivial guess that is taken from the training data.

        Further guesses put their names first, as in "last_season_mse".
        """

    def describe(self) -> Mapping[str, Any]:
        """Plain facts for a summary, "backend" among them."""

    def set_params(self, **settings: Any) -> object: ...

    def export(self) -> Mapping[str, Any]:
        """All that ``restore`` needs, as plain data and arrays."""

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self: ...
