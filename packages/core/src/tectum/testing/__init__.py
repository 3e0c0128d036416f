"""The conformance kit: a check for each registry, which anyone can run on their own components."""

from typing import TYPE_CHECKING

from tectum._plugins.lazy import lazy_exports

if TYPE_CHECKING:
    from tectum.testing._distribution import check_distribution, check_registered
    from tectum.testing._example import Example
    from tectum.testing._gradients import check_gradient, finite_differences
    from tectum.testing._kit import (
        check_backend,
        check_dataset,
        check_environment,
        check_layer,
        check_loss,
        check_model,
        check_trainer,
    )
    from tectum.testing._outcomes import Outcome, Report

__all__ = [
    "Example", "Outcome", "Report", "check_backend", "check_dataset", "check_distribution",
    "check_environment", "check_gradient", "check_layer", "check_loss", "check_model",
    "check_registered", "check_trainer", "finite_differences",
]  # fmt: skip

__getattr__ = lazy_exports(
    __name__,
    dict.fromkeys(__all__, "_kit")
    | dict.fromkeys(["check_distribution", "check_registered"], "_distribution")
    | dict.fromkeys(["check_gradient", "finite_differences"], "_gradients")
    | dict.fromkeys(["Outcome", "Report"], "_outcomes")
    | {"Example": "_example"},
)
