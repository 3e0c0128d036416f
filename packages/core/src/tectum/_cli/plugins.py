"""``tectum plugins``."""

import difflib
import inspect
from typing import Annotated, Any

from typer import Argument

from tectum._cli.report import AsJson, print_facts, print_json
from tectum._errors import PluginError, UnknownNameError
from tectum._plugins.checkout import where_to_find
from tectum._plugins.discovery import Provider
from tectum._plugins.hooks import hooks
from tectum._plugins.registries import REGISTRIES, backends
from tectum._plugins.registry import Registry, usage


def plugins(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="Show the signature of this component.")
    ] = None,
    *,
    as_json: AsJson = False,
) -> None:
    """List the installed components, or describe one."""
    listing = {registry.name: _entries(registry, name) for registry in REGISTRIES}
    entries = [{"registry": kind, **entry} for kind, found in listing.items() for entry in found]
    if name is not None and not entries:
        raise UnknownNameError(_unknown(name))
    failures = list(hooks().failures.values())
    if as_json:
        print_json({**listing, "failures": failures})
    elif name is None:
        columns = ["registry", "name", "distribution", "version"]
        columns += ["problem"] if any(entry["problem"] for entry in entries) else []
        _print_columns([columns, *([entry[key] or "" for key in columns] for entry in entries)])
        if failures:
            print("\nhooks that do not work", *failures, sep="\n")
    else:
        for index, entry in enumerate(entries):
            if index:
                print()
            print_facts(entry)


def _print_columns(rows: list[list[str]]) -> None:
    """By hand, since rich takes as long over this table as all the rest of the command does."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def _entries(registry: Registry, wanted: str | None) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "distribution": offer.distribution,
            "version": offer.version,
            "problem": _fault(registry, offer) or _clash(registry, name, offers),
            **({} if wanted is None else _details(name, offer)),
        }
        for name, offers in sorted(registry.providers().items())
        for offer in offers
        if wanted in (None, name)
    ]


def _fault(registry: Registry, offer: Provider) -> str | None:
    """Metadata cannot tell whether a backend works here, so backends alone are tried."""
    if registry is backends:
        try:
            offer.load()()
        except Exception as error:
            return str(error)
    return offer.refusal


def _clash(registry: Registry, name: str, offers: list[Provider]) -> str | None:
    if len(offers) == 1:
        return None
    try:
        return (
            f"The name is contested, and TECTUM_PREFER picks {registry.choose(name).distribution}."
        )
    except PluginError as error:
        return str(error)


def _details(name: str, offer: Provider) -> dict[str, str]:
    try:
        factory = offer.load()
    except PluginError as error:
        return {"problem": str(error)}
    summary = inspect.cleandoc(factory.__doc__ or "").partition("\n\n")[0]
    return {"signature": usage(name, factory), "summary": " ".join(summary.split())}


def _unknown(name: str) -> str:
    names = {known for registry in REGISTRIES for known in registry}
    near = difflib.get_close_matches(name.lower(), names)
    guess = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
    elsewhere = where_to_find(name, *(registry.name for registry in REGISTRIES))
    return f"No component is called {name!r}.{guess}{hooks().failure_note()}{elsewhere}"
