"""Writes docs/api/ from the docstrings: ``python -m tools.api_reference``."""

import ast
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from tools.public_names import Definition, public_modules, registered, tree

FOLDER = Path(__file__).parents[1] / "docs" / "api"
NOTICE = """<!-- Written by `make docs` from the docstrings. Edit those, not this page. -->
<!-- fmt:off -->"""
LINE_LENGTH = 100


def pages() -> dict[str, str]:
    """The text of every page, by its file's name."""
    parts = {"README.md": _index()} | {f"{name}.md": _page(name) for name in public_modules()}
    return {name: "\n\n".join(filter(None, [NOTICE, *text])) + "\n" for name, text in parts.items()}


def entries(module: str) -> dict[str, Definition]:
    """A module's public names, the private classes of its objects, and what only a spec reaches."""
    named = public_modules()[module]
    kinds = {kind.name: kind for one in named.values() if (kind := one.kind()) and not _home(kind)}
    by_spec = {
        specs[0][1]: definition
        for definition, specs in registered().items()
        if definition.module.partition(".")[0] == module and not _home(definition)
    }
    return named | kinds | by_spec


def _index() -> Iterator[str]:
    yield "# API reference"
    yield "Every public name. What a class inherits from another library is left to that library."
    rows = (f"| [`{name}`]({name}.md) | {_summary(name)} |" for name in public_modules())
    yield "\n".join(["| module | holds |", "|---|---|", *rows])


def _summary(module: str) -> str:
    return " ".join(_markdown(ast.get_docstring(tree(module)) or "").split("\n\n")[0].split())


def _page(module: str) -> Iterator[str]:
    yield f"# {module}"
    yield _markdown(ast.get_docstring(tree(module)) or "")
    below = [name for name in public_modules() if name.startswith(f"{module}.")]
    yield "Submodules: " + ", ".join(f"[`{name}`]({name}.md)" for name in below) if below else ""
    named = entries(module)
    yield " · ".join(f"[`{name}`](#{_anchor(module, name)})" for name in named)
    for name, definition in named.items():
        yield f"## {name}"
        yield f"```py\n{_declaration(name, definition)}\n```"
        yield _markdown(definition.docstring)
        yield " ".join(_facts(definition))
        yield from _members(definition)


def _anchor(module: str, name: str) -> str:
    """Names that differ only in case share an anchor, and the later one's gets a number."""
    place = [other for other in entries(module) if other.lower() == name.lower()].index(name)
    return name.lower() + (f"-{place}" if place else "")


def _home(definition: Definition) -> tuple[str, str] | None:
    """The module and name under which users import it."""
    for module, names in public_modules().items():
        for name, other in names.items():
            if other == definition:
                return module, name
    return None


def _facts(definition: Definition) -> Iterator[str]:
    for registry, name in registered().get(definition, ()):
        yield f"Spec: `{name}`, in `tectum.{registry}`."
    if not _home(definition):
        yield "It has no name to import."
    if (kind := definition.kind()) and not _home(kind):
        yield f"It is a [`{kind.name}`](#{kind.name.lower()})."
    if homes := list(filter(None, map(_home, definition.lineage()[1:]))):
        links = (f"[`{name}`]({module}.md#{_anchor(module, name)})" for module, name in homes)
        yield f"Inherits from {', '.join(links)}."


def _declaration(name: str, definition: Definition) -> str:
    match definition.node:
        case ast.ClassDef():
            parameters = _constructor(definition)
            return _call(f"class {name}", parameters) if parameters else f"class {name}"
        case ast.FunctionDef() as function:
            return _call(name, _parameters(function), function.returns)
        case variable:
            text = ast.unparse(variable)
            return text if len(text) <= LINE_LENGTH else f"{name} = ..."


def _call(name: str, parameters: list[str], returns: ast.expr | None = None) -> str:
    ending = f" -> {ast.unparse(returns)}" if returns else ""
    line = f"{name}({', '.join(parameters)}){ending}"
    if len(line) <= LINE_LENGTH:
        return line
    return "\n".join([f"{name}(", *(f"    {one}," for one in parameters), f"){ending}"])


def _parameters(function: ast.FunctionDef) -> list[str]:
    given = function.args
    positional = given.posonlyargs + given.args
    defaults = [None] * (len(positional) - len(given.defaults)) + list(given.defaults)
    parts = list(map(_parameter, positional, defaults))
    if given.posonlyargs:
        parts.insert(len(given.posonlyargs), "/")
    if given.vararg or given.kwonlyargs:
        parts.append("*" + (ast.unparse(given.vararg) if given.vararg else ""))
    parts += map(_parameter, given.kwonlyargs, given.kw_defaults)
    if given.kwarg:
        parts.append(f"**{ast.unparse(given.kwarg)}")
    return [part for part in parts if part not in ("self", "cls")]


def _parameter(argument: ast.arg, default: ast.expr | None) -> str:
    return ast.unparse(argument) + (f" = {ast.unparse(default)}" if default else "")


def _constructor(definition: Definition) -> list[str]:
    for owner in definition.lineage():
        written = owner.members().get("__init__")
        if written and isinstance(written.node, ast.FunctionDef):
            return _parameters(written.node)
        if _has_fields(owner):
            fields = {name: rest for base in owner.lineage()[::-1] for name, *rest in _fields(base)}
            by_name = [str(text) for text, is_keyword in fields.values() if is_keyword]
            by_place = [str(text) for text, is_keyword in fields.values() if not is_keyword]
            return [*by_place, "*", *by_name] if by_name else by_place
    return []


def _has_fields(owner: Definition) -> bool:
    return "dataclass" in owner.decorators or "NamedTuple" in owner.bases


def _fields(owner: Definition) -> Iterator[tuple[str, str, bool]]:
    """The name and text of each field that a class declares, and whether it is keyword-only."""
    is_keyword = "kw_only=True" in owner.decorators
    for name, member in owner.members().items() if _has_fields(owner) else ():
        if isinstance(member.node, ast.AnnAssign):
            text = ast.unparse(member.node)
            if "KW_ONLY" in text:
                is_keyword = True
            elif "ClassVar" not in text and "init=False" not in text:
                yield name, text, is_keyword or "kw_only=True" in text


def _members(definition: Definition) -> Iterator[str]:
    """Methods, documented fields and an enum's values, but not what a public base covers."""
    bases = definition.lineage()[1:]
    covered = {ancestor for base in bases if _home(base) for ancestor in base.lineage()}
    known = {name for base in covered for name in base.members()}
    members: dict[str, Definition] = {}
    for owner in definition.lineage():
        for name, member in owner.members().items() if owner not in covered else ():
            if name not in members or (member.docstring and not members[name].docstring):
                members[name] = member
    for name, member in members.items():
        is_public = not name.startswith("_") or name == "__call__"
        is_new_method = isinstance(member.node, ast.FunctionDef) and name not in known
        if is_public and (member.docstring or is_new_method or "enum.Enum" in definition.bases):
            text = textwrap.indent(_markdown(member.docstring), "  ")
            yield f"- `{_member_line(member)}`" + (f"\n\n{text}" if text else "")


def _member_line(member: Definition) -> str:
    if not isinstance(member.node, ast.FunctionDef):
        return ast.unparse(member.node)
    returns = ast.unparse(member.node.returns) if member.node.returns else "None"
    if "property" in member.decorators:
        return f"{member.name}: {returns}"
    kind = "classmethod " if re.search("classmethod|staticmethod", member.decorators) else ""
    return f"{kind}{member.name}({', '.join(_parameters(member.node))}) -> {returns}"


def _markdown(docstring: str) -> str:
    return "\n\n".join(map(_paragraph, re.sub("``(.+?)``", r"`\1`", docstring).split("\n\n")))


def _paragraph(text: str) -> str:
    """Examples become code, and a numpydoc section a list."""
    lines = text.splitlines()
    if text.startswith(">>>"):
        return f"```pycon\n{text}\n```"
    if len(lines) < 2 or set(lines[1]) != {"-"}:
        return re.sub("::$", ":", text)
    items = []
    for line in lines[2:]:
        name, colon, kind = line.partition(" : ")
        head = f"- `{name}` ({kind})" if colon else f"- `{name}`"
        items.append(f"  {line.strip()}" if line.startswith(" ") else head)
    return "\n".join([f"**{lines[0]}**", "", *items])


def main() -> None:
    current = pages()
    FOLDER.mkdir(exist_ok=True)
    for path in FOLDER.glob("*.md"):
        path.unlink()
    for name, text in current.items():
        (FOLDER / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
