"""The checks for what is installed."""

import difflib
import inspect
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, get_args
from unittest import SkipTest

from tectum._errors import UnknownNameError
from tectum._plugins.checkout import how_to_install
from tectum._plugins.discovery import canonical, installed
from tectum._plugins.hooks import hooks
from tectum._plugins.registries import REGISTRIES
from tectum._plugins.registry import Registry
from tectum._plugins.spec import Spec
from tectum.testing._example import Example
from tectum.testing._hooks import kit_hooks
from tectum.testing._kit import examine
from tectum.testing._outcomes import Outcome, Report, attempt

_SIZE = 2


def check_distribution(distribution: str, *, backend: Any = "auto") -> Iterator[Report]:
    """Check all that a distribution registers, and yield a report for each component in turn."""
    distribution = canonical(distribution)
    offers = [
        (registry, name, provider.distribution)
        for registry in REGISTRIES
        for name, providers in sorted(registry.providers().items())
        for provider in providers
    ]
    with_hooks = {entry.distribution for entry in installed("tectum") + installed("tectum.testing")}
    known = sorted({owner for _, _, owner in offers if owner} | with_hooks)
    if distribution not in known:
        raise UnknownNameError(_unknown(distribution, known))
    for registry, name, owner in offers:
        if owner == distribution:
            yield check_registered(registry, name, provider=distribution, backend=backend)
    if distribution in with_hooks:
        failures = [*hooks().failures.values(), *kit_hooks().failures.values()]
        own = " ".join(
            text for text in failures if text.replace(":", " ").split()[0] == distribution
        )
        yield Report(
            "hooks", distribution, [Outcome("loading", "failed" if own else "passed", own)]
        )


def check_registered(
    registry: Registry, name: str, *, provider: str | None = None, backend: Any = "auto"
) -> Report:
    """Check one installed component, on the example that its distribution gives or on a guess."""
    found: list[Example] = []
    outcome = attempt("setup", lambda: found.append(_example_of(registry, name, provider)))
    if not found:
        return Report(registry.name, name, [outcome])
    return examine(
        registry, found[0] if backend == "auto" else replace(found[0], backend=backend), name
    )


def _example_of(registry: Registry, name: str, wanted: str | None) -> Example:
    provider, key = registry.choose(name, wanted), f"{registry.name}.{name}"
    factory = provider.load()
    given = [
        offer.load()
        for offered, offer in kit_hooks().components("examples")
        if (offered, offer.distribution) == (key, provider.distribution)
    ]
    example = given[0] if given else _guess(name, factory)
    example = example if isinstance(example, Example) else Example(example)
    if wanted is None or not isinstance(example.component, str | Spec):
        return example
    spec = Spec.parse(example.component)
    return replace(example, component=replace(spec, kwargs={**spec.kwargs, "provider": wanted}))


def _guess(name: str, factory: Any) -> Spec:
    """A required whole number is taken for a size. Nothing else can be guessed."""
    try:
        parameters = inspect.signature(factory, eval_str=True).parameters.values()
    except NameError:  # an annotation that only a type checker can resolve
        parameters = inspect.signature(factory).parameters.values()
    required = [
        one
        for one in parameters
        if one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]
    for one in required:
        if (*get_args(one.annotation), one.annotation)[0] not in (int, "int"):
            raise SkipTest(
                f"It needs the argument {one.name!r}. Give an example of it through the hook "
                f"tectum_examples.{kit_hooks().failure_note()}"
            )
    return Spec(name, (), {one.name: _SIZE for one in required})


def _unknown(distribution: str, known: list[str]) -> str:
    near = difflib.get_close_matches(distribution, known, 1)
    advice = how_to_install(distribution) or (f" Did you mean {near[0]}?" if near else "")
    return (
        f"No installed distribution called {distribution!r} registers anything with tectum."
        f"{advice} These do: {', '.join(known)}."
    )
