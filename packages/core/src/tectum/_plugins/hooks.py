"""The pluggy manager, filled so that one bad plugin cannot spoil the others."""

import contextlib
import functools
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import pluggy

from tectum._errors import PluginError
from tectum._plugins import hookspecs
from tectum._plugins.discovery import Provider, Supplied, installed


class Hooks:
    """The hooks of the modules in an entry-point group, which must fit ``specs``."""

    def __init__(self, group: str, specs: ModuleType) -> None:
        self.manager = pluggy.PluginManager("tectum")
        self.manager.add_hookspecs(specs)
        self.call: Any = self.manager.hook
        self.failures: dict[str, str] = {}
        """Why the hooks of a distribution, or a command or option among them, do not work."""
        self._origins: dict[object, Provider] = {}
        for entry in installed(group):
            try:
                if (plugin := entry.load()) not in self._origins:  # it may be listed twice
                    self.register(plugin, f"{entry.distribution}:{entry.name}")
                    self._origins[plugin] = entry
            except PluginError as error:
                self.failures[entry.distribution] = str(error)

    def register(self, plugin: object, name: str | None = None) -> None:
        try:
            self.manager.register(plugin, name)
            self.manager.check_pending()
        except pluggy.PluginValidationError as error:
            if self.manager.is_registered(plugin):
                self.manager.unregister(plugin)
            raise PluginError(f"{name or plugin} has a hook that does not fit: {error}") from error

    def components(self, registry: str) -> Iterator[tuple[str, Provider]]:
        for hook in getattr(self.call, f"tectum_{registry}").get_hookimpls():
            origin = self._origins.get(hook.plugin) or Supplied(None, hook.plugin_name)
            try:
                offered = dict(hook.function() or {})
            except Exception as error:
                self.failures[origin.distribution] = (
                    f"{origin.distribution} could not list its {registry}: {error}"
                )
                continue
            for name, factory in offered.items():
                yield name, Supplied(factory, origin.distribution, origin.version)

    def failure_note(self) -> str:
        """For a message that something is missing: a broken plugin may be the reason."""
        return "".join(f" Note that {reason}" for reason in self.failures.values())


@functools.cache
def hooks() -> Hooks:
    return Hooks("tectum", hookspecs)


@contextlib.contextmanager
def plugged_in(plugin: object) -> Iterator[None]:
    """Call the ``hookimpl`` methods of an object, such as a run observer, within a block."""
    hooks().register(plugin)
    try:
        yield
    finally:
        hooks().manager.unregister(plugin)
