"""Finds the public names of the packages by reading their source.

Nothing is imported, so the result is the same whichever Python and libraries are installed.
"""

from __future__ import annotations

import ast
import functools
import itertools
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PACKAGES = Path(__file__).parents[1] / "packages"
REGISTRIES = "layers", "trainers", "environments", "losses", "backends", "models", "datasets"


@dataclass(frozen=True)
class Definition:
    """A class, function or variable, where it is written."""

    module: str
    name: str
    node: ast.ClassDef | ast.FunctionDef | ast.Assign | ast.AnnAssign
    docstring: str

    @property
    def decorators(self) -> str:
        return " ".join(map(ast.unparse, getattr(self.node, "decorator_list", ())))

    @property
    def bases(self) -> list[str]:
        return [ast.unparse(base).partition("[")[0] for base in getattr(self.node, "bases", ())]

    def members(self) -> dict[str, Definition]:
        return _definitions(self.module, self.node) if isinstance(self.node, ast.ClassDef) else {}

    def kind(self) -> Definition | None:
        """The class of which a variable is an instance, unless it is another library's."""
        match self.node:
            case ast.Assign(value=ast.Call(func=ast.Name(id=name))):
                maker = find(self.module, name)
                return maker if maker and isinstance(maker.node, ast.ClassDef) else None
        return None

    def lineage(self) -> list[Definition]:
        """A class and then its bases, without those of other libraries."""
        bases = (find(self.module, base) for base in self.bases)
        line = [self, *(ancestor for base in bases if base for ancestor in base.lineage())]
        return list(dict.fromkeys(reversed(line)))[::-1]


@functools.cache
def sources() -> dict[str, Path]:
    """The file of every module, by its dotted name."""
    return {
        ".".join(path.relative_to(src).with_suffix("").parts).removesuffix(".__init__"): path
        for src in sorted(PACKAGES.glob("*/src"))
        for path in sorted(src.rglob("*.py"))
    }


@functools.cache
def tree(module: str) -> ast.Module:
    return ast.parse(sources()[module].read_text(encoding="utf-8"))


@functools.cache
def _definitions(module: str, scope: ast.Module | ast.ClassDef) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for node, following in itertools.pairwise([*scope.body, None]):
        match node:
            case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
                definition = Definition(module, name, node, ast.get_docstring(node) or "")
                if ".setter" not in definition.decorators:
                    found[name] = definition
            case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                # A variable's docstring is the statement after it.
                after = ast.Module([following] if following else [], [])
                found[name] = Definition(module, name, node, ast.get_docstring(after) or "")
    return found


def find(module: str, name: str) -> Definition | None:
    """What a name means in a module, or None if that is a module or another library's."""
    if module not in sources():
        return None
    if "." in name:
        return find(*name.rsplit(".", 1))
    if own := _definitions(module, tree(module)).get(name):
        return own
    for node in ast.walk(tree(module)):
        if isinstance(node, ast.ImportFrom) and node.module and node.module != module:
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    return find(node.module, alias.name)
    return None


@functools.cache
def public_modules() -> dict[str, dict[str, Definition]]:
    """For each module without an underscore in front, what its ``__all__`` names."""
    return {
        module: dict(_exports(module))
        for module in sorted(sources())
        if not any(part.startswith("_") for part in module.split("."))
    }


def _exports(module: str) -> Iterator[tuple[str, Definition]]:
    for name in sorted(_listed(module, "__all__"), key=str.lower):
        if definition := find(module, name):
            yield name, definition
        elif f"{module}.{name}" not in sources():
            raise LookupError(f"{module}.{name} is in __all__, but has no definition.")


def _listed(module: str, variable: str) -> list[str]:
    match _definitions(module, tree(module))[variable].node:
        case ast.Assign(value=ast.Call(args=[ast.Name(id=table)])):  # list(table) of lazy exports
            return _listed(module, table)
        case ast.Assign(value=value):
            return list(ast.literal_eval(value))
    raise LookupError(f"{module}.{variable} is no plain list of names.")


@functools.cache
def registered() -> dict[Definition, list[tuple[str, str]]]:
    """The registry and name of each entry point, by what it points to."""
    specs = defaultdict(list)
    for path in sorted(PACKAGES.glob("*/pyproject.toml")):
        groups = tomllib.loads(path.read_text(encoding="utf-8"))["project"].get("entry-points", {})
        for registry in REGISTRIES:
            for name, target in groups.get(f"tectum.{registry}", {}).items():
                if not (definition := find(*target.split(":"))):
                    raise LookupError(f"{path} registers {target}, which has no definition.")
                specs[definition].append((registry, name))
    return dict(specs)
