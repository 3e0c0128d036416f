"""The examples of each page run, in order; links lead somewhere; the API reference is current."""

import contextlib
import ctypes.util
import functools
import importlib
import inspect
import itertools
import re
import runpy
import shlex
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import tectum
from tectum._cli.app import main
from tests import doc_files
from tools import api_reference, public_names

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
TOPICS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, *TOPICS]
REFERENCE = sorted(api_reference.FOLDER.glob("*.md"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# The only shell lines that are not run here. Any other must be a tectum command that succeeds.
NOT_RUN = {
    "installs or builds": r"^(pip|make) ",
    "needs a scheduler": r"^dask |--scheduler ",
    "needs a GPU": r"--backend cupy",
    "needs the plugin that pip would install": r"^tectum check acme-",
}
if not ctypes.util.find_library("OSMesa"):
    NOT_RUN["needs OSMesa"] = r"--video (cheetah|robot|johnnie)\.gif"


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    return [code for kind, code in BLOCK.findall(text_of(page)) if kind == language]


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    words = filter(None, (shlex.split(line, comments=True) for line in lines))
    return [one for one in words if not re.search("|".join(NOT_RUN.values()), " ".join(one))]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def run_python(page, folder):
    script = folder / "page.py"
    script.write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    return runpy.run_path(str(script))


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """A working folder, and registries that forget what a page adds to them."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())  # --reward adds the working folder
    monkeypatch.setattr(tectum.layers, "_added", dict(tectum.layers._added))
    return tmp_path


@each([page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_of_a_page_run(page, scratch):
    run_python(page, scratch)


def shortened(words):
    """The same command with little training. Of a repeated option, the last counts."""
    options = dict(itertools.pairwise(words))
    model = tectum.Spec.parse(options.get("--model", "policy"))
    trains, is_environment = words[0] == "train", is_played(words)
    more = ["--jobs", "1"] if "--jobs" in words or words[0] == "compare" else []
    if words[0] == "compare":
        more += ["--seeds", "2", "--epochs", "2"]
    if trains and model.name not in ("kernel_svm", "euclidean_lsh"):  # these are fitted in one go
        more += ["--epochs", "2" if "--resume" in words else "1"]
    if trains and is_environment:
        more += ["--model", str(replace(model, kwargs={**model.kwargs, "max_steps": 3}))]
    return words + more + (["--episodes", "2"] if is_environment else [])


def is_played(words):
    match words:
        case ["train", source, *_] | ["evaluate", _, source, *_]:
            name = source.partition("(")[0]
            return name in tectum.environments or re.search(r"(-v\d|\.xml)$", name)
    return False


@contextlib.contextmanager
def acme_cell_as_if_installed(page, folder):
    """The page's own classes and the scaffold's, under the names of their entry points."""
    written = run_python(page, folder)
    scaffold = folder / "acme-cell" / "src" / "acme_cell" / "__init__.py"
    scaffolded = functools.cache(lambda: runpy.run_path(str(scaffold))["AcmeCellLayer"])

    class Plugin:
        @tectum.hookimpl
        def tectum_layers(self):
            return {"acme_cell": scaffolded()} if scaffold.exists() else {}

        @tectum.hookimpl
        def tectum_trainers(self):
            return {"wander": written["Wander"]}

        @tectum.hookimpl
        def tectum_environments(self):
            return {"thermostat": written["Thermostat"]}

    with tectum.plugged_in(Plugin()):
        yield


@each([page for page in PAGES if commands(page)])
@pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning", "ignore:Too few seeds")
def test_the_commands_of_a_page_run(page, scratch, capsys):
    doc_files.PAGES.get(page.name, lambda: None)()
    is_plugins = page.name == "plugins.md"
    with acme_cell_as_if_installed(page, scratch) if is_plugins else contextlib.nullcontext():
        for program, *words in commands(page):
            assert program == "tectum", f"No rule excuses {program} {shlex.join(words)}"
            with pytest.raises(SystemExit) as ending:
                main(shortened(words))
            errors = capsys.readouterr().err
            assert not ending.value.code, f"tectum {shlex.join(words)}\n{errors}"


@each(PAGES)
def test_no_example_hides_in_a_block_that_is_not_run(page):
    assert {kind for kind, _ in BLOCK.findall(text_of(page))} <= {"python", "sh", "text", "toml"}
    assert not re.search("^tectum ", "".join(blocks(page, "text")), re.MULTILINE)


def anchors(page):
    """As GitHub makes them from headings; a repeated one gets a number."""
    headings = re.findall("^#+ (.*)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings)
    return {f"{slug}-{k}" if k else slug for slug, count in slugs.items() for k in range(count)}


def links(page):
    prose = re.sub("`[^`\n]*`", "", BLOCK.sub("", text_of(page)))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / path).resolve() if path else page.resolve(), anchor


@pytest.mark.parametrize("page", PAGES + REFERENCE, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_of_a_page_lead_to_files_and_headings(page):
    assert [target for target, _ in links(page) if not target.exists()] == []
    assert [link for link in links(page) if link[1] and link[1] not in anchors(link[0])] == []


def test_the_readme_lists_every_page_and_package():
    assert {page.resolve() for page in TOPICS} <= {target for target, _ in links(README)}
    folders = [project.parent.name for project in ROOT.glob("packages/*/pyproject.toml")]
    assert [folder for folder in folders if f"| {folder} |" not in text_of(README)] == []


def test_every_picture_is_shown():
    shown = {target for page in PAGES for target, _ in links(page)}
    assert {path.resolve() for path in ROOT.glob("docs/images/*")} <= shown


def test_the_api_reference_is_current():
    written, due = {page.name: text_of(page) for page in REFERENCE}, api_reference.pages()
    assert [name for name in written | due if written.get(name) != due.get(name)] == [], (
        "Run make docs."
    )


@pytest.mark.parametrize("name", public_names.public_modules())
def test_every_public_name_is_in_the_reference_with_a_docstring(name):
    module, entries = importlib.import_module(name), api_reference.entries(name)
    exported = {one for one in module.__all__ if not inspect.ismodule(getattr(module, one))}
    assert exported <= entries.keys()
    assert [one for one, definition in entries.items() if not definition.docstring] == []
