"""A registry maps names to factories, and specs to objects and back."""

from __future__ import annotations

import contextlib
import dataclasses
import difflib
import inspect
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from tectum._errors import PluginError, SpecError, TectumError, UnknownNameError
from tectum._plugins.checkout import how_to_install, where_to_find
from tectum._plugins.discovery import Provider, Supplied, canonical, installed
from tectum._plugins.hooks import hooks
from tectum._plugins.spec import Spec

Factory = Callable[..., Any]


class _Context(NamedTuple):
    supplied: Mapping[str, Factory]
    origins: Mapping[str, Mapping[str, str]]
    used: dict[str, dict[str, str]]


_context: ContextVar[_Context | None] = ContextVar("context", default=None)


@contextlib.contextmanager
def file_context(
    supplied: Collection[Factory] = (), origins: Mapping[str, Mapping[str, str]] | None = None
) -> Iterator[dict[str, dict[str, str]]]:
    """While a file is read, find the caller's classes and favour the file's own distributions.

    While one is written, collect in the yielded dict where each component that it names is from.
    """
    context = _Context({factory.__name__: factory for factory in supplied}, origins or {}, {})
    token = _context.set(context)
    try:
        yield context.used
    finally:
        _context.reset(token)


class Registry(Mapping[str, Factory]):
    """The components of one kind. Listing imports none, and a look-up imports one.

    Where two distributions offer a name, ``provider=`` in a spec picks one, and the environment
    variable ``TECTUM_PREFER`` lists distributions to favour everywhere.
    """

    def __init__(self, name: str, kind: str, *, nests: bool = False) -> None:
        self.name, self.kind = name, kind
        self._nests = nests  # whether a spec among the arguments is of this kind too
        self._added: dict[str, Provider] = {}

    def add(self, name: str, factory: Factory) -> None:
        """Register a component in this process. Adding a name again replaces it."""
        if not name.isidentifier() or not callable(factory):
            raise SpecError(f"add takes a Python identifier and a class or function, not {name!r}.")
        if name in self and name not in self._added:
            owner = self.providers()[name][0].distribution
            raise PluginError(f"{owner} has a {self.kind} called {name!r}. Choose another name.")
        self._added[name] = Supplied(factory)

    def providers(self) -> dict[str, list[Provider]]:
        """Everyone who offers each name."""
        offers = [(entry.name, entry) for entry in installed(f"tectum.{self.name}")]
        found: dict[str, list[Provider]] = {}
        for name, provider in (*offers, *hooks().components(self.name), *self._added.items()):
            found.setdefault(name, []).append(provider)
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self.providers()))

    def __len__(self) -> int:
        return len(self.providers())

    def __contains__(self, name: object) -> bool:
        return name in self.providers()

    def __getitem__(self, name: str) -> Factory:
        return self.choose(name).load()

    def __repr__(self) -> str:
        return f"<{self.name}: {', '.join(self)}>"

    def choose(self, name: str, wanted: str | None = None) -> Provider:
        """Whose component a name stands for. This imports nothing."""
        if not isinstance(wanted, str | None):
            raise SpecError(f"provider= takes a distribution's name in quotes, not {wanted!r}.")
        context = _context.get()
        if context and name in context.supplied:
            return Supplied(context.supplied[name])
        candidates = self.providers().get(name)
        if not candidates:
            raise UnknownNameError(self._unknown(name))
        if len(candidates) == 1 and wanted is None:
            return candidates[0]
        offers = {candidate.distribution: candidate for candidate in candidates}
        favoured = os.environ.get("TECTUM_PREFER", "").split(",")
        if context and (origin := context.origins.get(f"{self.name}.{name}")):
            favoured.append(origin["distribution"])
        for distribution in map(canonical, [wanted] if wanted else filter(None, favoured)):
            if distribution in offers:
                return offers[distribution]
        names = " and ".join(sorted(offers))
        if wanted:
            raise PluginError(f"The {self.kind} {name!r} comes from {names}, not from {wanted}.")
        raise PluginError(
            f"{names} each have a {self.kind} called {name!r}. Pick one with "
            f"{name}(..., provider={min(offers)!r}), or set TECTUM_PREFER={min(offers)}."
        )

    def _unknown(self, name: str) -> str:
        context = _context.get()
        if context and (origin := context.origins.get(f"{self.name}.{name}")):
            if owner := origin["distribution"]:
                advice = how_to_install(owner) or " Install it."
                return f"The {self.kind} {name!r} needs {owner}.{advice}"
            return (
                f"The {self.kind} {name!r} is in no installed package. "
                f"Supply its class: tectum.load(path, {self.name}=[{name}])."
            )
        near = difflib.get_close_matches(name.lower(), list(self))
        guess = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
        return (
            f"No {self.kind} is called {name!r}.{guess} Installed: {', '.join(self) or 'none'}."
            + hooks().failure_note()
            + where_to_find(name, self.name)
        )

    def build(self, spec: Any, /, **overrides: Any) -> Any:
        """Make the component that a spec names. An object that is no spec is returned as it is."""
        if isinstance(spec, type):
            raise SpecError(f"Pass an instance, {spec.__name__}(...), and not the class itself.")
        if not isinstance(spec, str | Spec):
            return spec
        spec = Spec.parse(spec)
        factory = self.choose(spec.name, {**spec.kwargs, **overrides}.get("provider")).load()
        if self._nests:
            spec = spec.map(lambda value: self.build(value) if isinstance(value, Spec) else value)
        kwargs = {**spec.kwargs, **overrides}
        kwargs.pop("provider", None)
        try:
            return factory(*spec.args, **kwargs)
        except TectumError:
            raise
        except (TypeError, ValueError) as error:
            raise SpecError(
                f"Cannot make the {self.kind} {spec}: {error}. Use: {usage(spec.name, factory)}."
            ) from error

    def spec_of(self, component: Any) -> Spec:
        """The spec that builds a component again, with every setting spelt out."""
        if isinstance(component, str | Spec):
            built = self.build(component)
            if self._registered(type(built)):
                return self.spec_of(built)
            spec = Spec.parse(component)  # a function's result: only the function can make it again
            self._note(spec.name, self.choose(spec.name, spec.kwargs.get("provider")))
            return spec
        kind = type(component)
        if dataclasses.is_dataclass(component):
            fields = [field.name for field in dataclasses.fields(component) if field.init]
        elif _parameters(kind):
            raise SpecError(f"Make {kind.__name__} a dataclass, so that its settings can be saved.")
        else:
            fields = []
        settings = {field: getattr(component, field) for field in fields}
        name, provider = self._origin(kind)
        if self._note(name, provider) != provider.distribution:
            settings["provider"] = provider.distribution  # one file, two components of this name
        return Spec(name, (), settings).map(self._literal)

    def text_of(self, component: Any) -> str:
        """A spec as the user gave it, or the spec of an object."""
        return str(component if isinstance(component, str | Spec) else self.spec_of(component))

    def name_of(self, kind: type) -> str:
        """The name under which a class is registered, or else its own."""
        name, provider = self._origin(kind)
        self._note(name, provider)
        return name

    def _origin(self, kind: type) -> tuple[str, Provider]:
        return self._registered(kind) or (kind.__name__, Supplied(kind))

    def _registered(self, kind: type) -> tuple[str, Provider] | None:
        for name, providers in self.providers().items():
            for provider in providers:
                with contextlib.suppress(PluginError):
                    if provider.is_imported and provider.load() is kind:
                        return name, provider
        return None

    def _note(self, name: str, provider: Provider) -> str:
        """Record a name's origin for the file being written, and return its first distribution."""
        origin = {"distribution": provider.distribution, "version": provider.version}
        if context := _context.get():
            origin = context.used.setdefault(f"{self.name}.{name}", origin)
        return origin["distribution"]

    def _literal(self, value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if value is None or isinstance(value, int | float | str | Spec):
            return value
        if inspect.isroutine(value):
            raise SpecError(
                f"The function {value.__name__} cannot be saved as a setting. Use text."
            )
        return self.spec_of(value)


def _parameters(factory: Factory) -> list[inspect.Parameter]:
    return list(inspect.signature(factory).parameters.values())


def usage(name: str, factory: Factory) -> str:
    """A factory's signature as a spec would spell it."""
    bare = [parameter.replace(annotation=parameter.empty) for parameter in _parameters(factory)]
    return f"{name}({', '.join(map(str, bare))})"
