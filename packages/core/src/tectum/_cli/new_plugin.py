"""``tectum new-plugin``."""

import enum
import importlib.util
import keyword
import re
import shlex
from pathlib import Path
from string import Template
from typing import Annotated

from typer import Argument, Option

from tectum._errors import TectumError
from tectum._plugins import registries
from tectum._plugins.discovery import PLUGIN_API, canonical
from tectum._plugins.registry import Registry

_TEMPLATES = Path(__file__).with_name("templates")


class Kind(enum.StrEnum):
    LAYER = "layer"
    TRAINER = "trainer"
    ENVIRONMENT = "environment"
    LOSS = "loss"
    BACKEND = "backend"
    MODEL = "model"
    DATASET = "dataset"


_USES: dict[Kind, tuple[Registry, str]] = {
    Kind.LAYER: (registries.layers, 'digits --layer "{}(32)"'),
    Kind.TRAINER: (registries.trainers, 'digits --trainer "{}(lr=0.005)"'),
    Kind.ENVIRONMENT: (registries.environments, '"{}(length=3)"'),
    Kind.LOSS: (registries.losses, '"adding(length=10)" --loss "{}(scale=0.5)"'),
    Kind.BACKEND: (registries.backends, "xor --backend {}"),
    Kind.MODEL: (registries.models, 'digits --model "{}(rate=0.02)"'),
    Kind.DATASET: (registries.datasets, '"{}(noise=0.2)"'),
}
"""Each kind's registry, and the arguments of ``tectum train`` that try the new component."""


def new_plugin(
    folder: Annotated[Path, Argument(metavar="NAME", help="The new folder, such as acme-cells.")],
    *,
    kind: Annotated[Kind, Option(case_sensitive=False, help="What it offers.")] = Kind.LAYER,
) -> None:
    """Start a plugin of your own.

    The new folder is an installable distribution with a working component, its tests and a README.
    """
    import importlib_metadata

    registry, arguments = _USES[kind]
    name = _module_name(folder, registry)
    major, minor, *_ = importlib_metadata.version("tectum-core").split(".")
    requirements = [f"tectum-core>={major}.{minor}", "numpy>=2"]
    requirements += ["gymnasium>=1"] if kind is Kind.ENVIRONMENT else []
    words = {
        "name": name,
        "Class": f"{name}_{kind}".title().replace("_", ""),  # so that it shadows no import
        "distribution": canonical(name),
        "kind": registry.kind,
        "registry": registry.name,
        "api": PLUGIN_API,
        "requirements": ", ".join(f'"{one}"' for one in requirements),
        "use": f"tectum train {arguments.format(name)} --epochs 10",
    }
    words["factory"] = "two_rings" if kind is Kind.DATASET else words["Class"]
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{name}/__init__.py": f"{kind}.py",
        f"tests/test_{name}.py": f"test_{kind}.py",
    }
    folder.mkdir(parents=True)
    for path, template in templates.items():
        text = (_TEMPLATES / f"{template}.in").read_text(encoding="utf-8")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(Template(text).substitute(words), encoding="utf-8")
    print(
        f"Wrote the {registry.kind} {name}, in {folder / 'src' / name / '__init__.py'}. Next:\n\n"
        f"  pip install -e {shlex.quote(str(folder.absolute()))}\n"
        f"  tectum check {words['distribution']}\n"
        f"  {words['use']}"
    )


def _module_name(folder: Path, registry: Registry) -> str:
    """It names the component too, so that no two plugins keep a sample's name and clash."""
    name = canonical(folder.name).replace("-", "_")
    if not re.fullmatch(r"[a-z]([a-z0-9_]*[a-z0-9])?", name) or keyword.iskeyword(name):
        raise TectumError(
            f"{folder.name!r} cannot name a plugin. Use ASCII letters, digits and hyphens, "
            "beginning with a letter, and no keyword of Python: acme-cells."
        )
    if folder.exists():
        raise TectumError(f"{folder} exists. Choose another name.")
    if name in registry:
        owner = registry.providers()[name][0].distribution
        raise TectumError(f"{owner} has a {registry.kind} called {name!r}. Choose another name.")
    if importlib.util.find_spec(name):
        raise TectumError(f"Python has a module called {name!r} already. Choose another name.")
    return name
