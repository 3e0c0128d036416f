"""Finds what is not installed, among the packages beside the folder that core was installed from.

So core needs no list of its plugins, and nobody is sent to an index for a name.
"""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tectum._plugins.discovery import canonical


class _Package(NamedTuple):
    folder: Path
    project: dict[str, Any]


def where_to_find(name: str, *registries: str) -> str:
    """For a message that these registries lack a name: the package that has it, if any does."""
    packages = _packages()
    if not packages:
        return (
            " If it is in one of tectum's optional packages, the README in tectum's source says "
            "which, and how to install it from there."
        )
    for distribution, package in packages.items():
        groups = package.project.get("entry-points", {})
        is_offered = any(name in groups.get(f"tectum.{registry}", ()) for registry in registries)
        if is_offered and (advice := how_to_install(distribution)):
            return f" It is in {distribution}, which is not installed.{advice}"
    return ""


def how_to_install(distribution: str) -> str:
    """A sentence with the command, if this is one of the packages and it is not installed."""
    folders = dict.fromkeys(_folders(distribution, _packages()))
    return f" Install it with `pip install {shlex.join(map(str, folders))}`." if folders else ""


def _folders(distribution: str, packages: dict[str, _Package]) -> Iterator[Path]:
    """With those that it requires, which pip would otherwise look for on an index."""
    import importlib_metadata

    if distribution in packages and not any(importlib_metadata.distributions(name=distribution)):
        folder, project = packages[distribution]
        others = {name: package for name, package in packages.items() if name != distribution}
        for requirement in project.get("dependencies", ()):
            yield from _folders(canonical(re.split(r"[^\w.-]", requirement)[0]), others)
        yield folder


def _packages() -> dict[str, _Package]:
    import tomllib

    core, packages = _source_of_core(), {}
    for path in sorted(core.parent.glob("*/pyproject.toml")) if core else ():
        try:
            project = tomllib.loads(path.read_text(encoding="utf-8"))["project"]
            packages[canonical(project["name"])] = _Package(path.parent, project)
        except (OSError, ValueError, KeyError):
            continue  # this only adds to another error's message
    return packages


def _source_of_core() -> Path | None:
    """The folder that the installer has recorded (PEP 610), if it is still there."""
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    import importlib_metadata

    record = json.loads(
        importlib_metadata.distribution("tectum-core").read_text("direct_url.json") or "{}"
    )
    if "dir_info" not in record:
        return None
    folder = Path(url2pathname(urlsplit(record["url"]).path))
    return folder if folder.is_dir() else None
