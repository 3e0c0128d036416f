"""The plugins that extend the kit, and core's own example."""

import functools
import sys

from tectum._network import Network
from tectum._plugins.hooks import Hooks
from tectum._plugins.hookspecs import hookimpl
from tectum.testing import _hookspecs
from tectum.testing._example import Example
from tectum.testing._probes import Cell


@hookimpl
def tectum_examples() -> dict[str, Example]:
    return {"models.network": Example(lambda: Network(2, [Cell(3)]), classes=[Cell])}


@functools.cache
def kit_hooks() -> Hooks:
    found = Hooks("tectum.testing", _hookspecs)
    found.register(sys.modules[__name__], "tectum-core")
    return found
