"""The kit's hooks, for a module that is named in the entry-point group ``tectum.testing``.

Only the kit imports such a module, so it may import what it likes.
"""

from collections.abc import Callable, Mapping

from tectum._plugins.hookspecs import hookspec
from tectum._training import Problem
from tectum.testing._example import Example
from tectum.testing._outcomes import Checks


@hookspec
def tectum_examples() -> Mapping[str, Example | str] | None:
    """Return an example or a spec for your components, under keys such as "layers.slice"."""


@hookspec
def tectum_problems() -> Mapping[str, Callable[[], Problem]] | None:
    """Return a function that makes a small problem, for each kind that your package defines.

    Any trainer of that kind should lower the problem's validation loss within a few epochs.
    """


@hookspec
def tectum_checks(component: object) -> Checks | None:
    """Return further checks by name, if the component follows a contract that you define."""
