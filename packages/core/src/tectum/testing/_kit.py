"""The check for each registry.

Each takes a spec, an object or a function that makes one, with the settings of an ``Example``.
It returns a ``Report``. It raises ``AssertionError`` with every check that failed, and
``unittest.SkipTest``, which pytest honours, if none could run.
"""

from collections.abc import Callable
from typing import Any
from unittest import SkipTest

from tectum._errors import BackendError
from tectum._plugins import registries
from tectum._plugins.registry import Registry
from tectum._plugins.spec import Spec
from tectum.testing._backends import backend_checks
from tectum.testing._datasets import dataset_checks
from tectum.testing._environments import environment_checks
from tectum.testing._example import Example
from tectum.testing._expect import expect
from tectum.testing._hooks import kit_hooks
from tectum.testing._layers import layer_checks
from tectum.testing._losses import loss_checks
from tectum.testing._models import model_checks
from tectum.testing._outcomes import Checks, Outcome, Report, attempt
from tectum.testing._trainers import trainer_checks

_CONTRACTS: dict[str, tuple[Callable[[Any, Example], Checks], str]] = {
    "layers": (layer_checks, "a tectum.Layer"),
    "trainers": (trainer_checks, "a tectum.Trainer, which has solves and train"),
    "environments": (environment_checks, "a gymnasium.Env"),
    "losses": (loss_checks, "a tectum.Loss or tectum.HostLoss"),
    "backends": (backend_checks, "a tectum.Backend"),
    "models": (model_checks, "a tectum.Model"),
    "datasets": (dataset_checks, "a tectum.Dataset"),
}


def examine(registry: Registry, example: Example, name: str) -> Report:
    """Run core's checks and those that plugins add. The first, "setup", makes the component."""
    checks: dict[str, Callable[[], object]] = {}

    def set_up() -> None:
        own_checks, contract = _CONTRACTS[registry.name]
        try:
            component = example.make(registry)
        except BackendError as error:
            raise SkipTest(f"It is unavailable here: {error}") from error
        checks.update(own_checks(component, example))
        for further in kit_hooks().call.tectum_checks(component=component):
            checks.update(further)
        expect(checks, f"It gives a {type(component).__name__}, which is not {contract}.")

    if (setup := attempt("setup", set_up)).status != "passed":
        return Report(registry.name, name, [setup])
    outcomes = [attempt(title, checks[title]) for title in checks if title not in example.excused]
    outcomes += [
        Outcome(title, "skipped", f"Excused by its author: {reason}")
        for title, reason in example.excused.items()
    ]
    return Report(registry.name, name, outcomes)


def _check(registry: Registry, component: Any, settings: dict[str, Any]) -> Report:
    is_spec = isinstance(component, str | Spec)
    name = str(component) if is_spec else getattr(component, "__name__", type(component).__name__)
    return examine(registry, Example(component, **settings), name).require()


def check_layer(layer: Any, /, **settings: Any) -> Report:
    """Check gradients, agreement with the reference backend, batches, streams, seeds and files."""
    return _check(registries.layers, layer, settings)


def check_trainer(trainer: Any, /, **settings: Any) -> Report:
    """Check that a trainer lowers a loss, and repeats, resumes and reloads bit for bit."""
    return _check(registries.trainers, trainer, settings)


def check_environment(environment: Any, /, **settings: Any) -> Report:
    """Run Gymnasium's checks, and check spaces and seeds over whole episodes."""
    return _check(registries.environments, environment, settings)


def check_loss(loss: Any, /, **settings: Any) -> Report:
    """Check gradients, agreement with the reference backend, decoding and files."""
    return _check(registries.losses, loss, settings)


def check_backend(backend: Any, /, **settings: Any) -> Report:
    """Compare a backend with the reference on every kind of graph, and with finite differences."""
    return _check(registries.backends, backend, settings)


def check_model(model: Any, /, **settings: Any) -> Report:
    """Train, score, save, load and resume a model. An estimator gets scikit-learn's checks too."""
    return _check(registries.models, model, settings)


def check_dataset(dataset: Any, /, **settings: Any) -> Report:
    """Check that a data set is what it says, and the same each time."""
    return _check(registries.datasets, dataset, settings)
