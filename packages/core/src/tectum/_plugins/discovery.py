"""Finds what is installed from metadata alone, and imports one entry point at a time."""

from __future__ import annotations

import functools
import re
import sys
from typing import TYPE_CHECKING, Any, Protocol

from tectum._errors import PluginError

if TYPE_CHECKING:
    from importlib_metadata import EntryPoint, EntryPoints

PLUGIN_API = 1
"""A plugin names the versions that it works with in the entry-point group ``tectum.api``."""


class Provider(Protocol):
    """Where a component comes from."""

    @property
    def distribution(self) -> str: ...
    @property
    def version(self) -> str: ...
    @property
    def is_imported(self) -> bool: ...
    @property
    def refusal(self) -> str | None:
        """Why it will not be loaded, as far as metadata can tell."""

    def load(self) -> Any: ...


class Installed:
    """An entry point of an installed distribution."""

    def __init__(self, entry: EntryPoint) -> None:
        self.name, self._entry = entry.name, entry
        self._dist: Any = entry.dist

    @property
    def distribution(self) -> str:
        return _identity(self._dist)[0]

    @property
    def version(self) -> str:
        return _identity(self._dist)[1]

    @property
    def is_imported(self) -> bool:
        return self._entry.module in sys.modules

    @property
    def refusal(self) -> str | None:
        declared = {api.name for api in installed("tectum.api") if api._dist is self._dist}
        supported = declared or {"1"}
        if str(PLUGIN_API) in supported:
            return None
        return (
            f"{self.distribution} was built for plugin API {' or '.join(sorted(supported))}, "
            f"and this tectum has API {PLUGIN_API}. Install versions that go together."
        )

    @functools.cached_property
    def _loaded(self) -> Any:
        if self.refusal:
            raise PluginError(self.refusal)
        try:
            return self._entry.load()
        except (Exception, SystemExit) as error:
            raise PluginError(
                f"{self.distribution} could not load {self.name!r}: {type(error).__name__}: {error}"
            ) from error

    def load(self) -> Any:
        return self._loaded


class Supplied:
    """A component that was handed over at run time."""

    is_imported = True
    refusal = None

    def __init__(self, factory: Any, distribution: str = "", version: str = "") -> None:
        self._factory, self.distribution, self.version = factory, distribution, version

    def load(self) -> Any:
        return self._factory


def canonical(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution.strip()).lower()


@functools.cache
def _identity(distribution: Any) -> tuple[str, str]:
    """A distribution parses its metadata again whenever it is asked for any of them."""
    return canonical(distribution.name), distribution.version


@functools.cache
def _entry_points() -> EntryPoints:
    import importlib_metadata

    return importlib_metadata.entry_points()


@functools.cache
def installed(group: str) -> list[Installed]:
    # A distribution that lists one entry twice has no clash with itself.
    unique = {(id(e.dist), e.name, e.value): e for e in _entry_points().select(group=group)}
    return [Installed(entry) for entry in unique.values()]
