"""A component, with whatever the kit cannot guess about it."""

import copy
import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from tectum._backend import Backend
from tectum._dataset import Dataset
from tectum._plugins.registry import Registry
from tectum._plugins.spec import Spec
from tectum._training import Problem


@dataclass(frozen=True)
class Example:
    """A small instance of a component to run the checks on."""

    component: Any
    """A spec, an object, or a function of no arguments that makes one."""
    _: KW_ONLY
    inputs: int = 4
    """The width of what a layer is given, or of the output that a loss scores."""
    data: Dataset | None = None
    """What a model learns. For a loss, outputs ``x`` and their targets ``y``, each a matrix."""
    problem: Callable[[], Problem] | None = None
    """Makes the same small problem anew, for a trainer."""
    backend: Backend | Spec | str = "auto"
    """The one to compare with the reference."""
    classes: Collection[type] = ()
    """Those among its settings that no registry has, as ``tectum.load`` is given them."""
    excused: Mapping[str, str] = field(default_factory=dict)
    """Checks that do not apply, each with the reason. They are reported as skipped."""

    def make(self, registry: Registry) -> Any:
        """A new instance, which shares nothing with the earlier ones."""
        if isinstance(self.component, str | Spec | type):
            return registry.build(self.component)
        return self.component() if self.is_function else copy.deepcopy(self.component)

    @property
    def is_function(self) -> bool:
        return inspect.isroutine(self.component) or isinstance(self.component, functools.partial)

    def recipe(self, registry: Registry) -> Any:
        """The component as a user would pass it: a spec stays one, so that a file can name it."""
        return self.component if isinstance(self.component, str | Spec) else self.make(registry)
