"""``tectum check``, and the advice about packages that are not installed."""

import json
import re

import pytest

import tectum
from tectum._cli.app import main
from tectum._plugins import checkout
from tectum.testing._hooks import kit_hooks

CELLS = """
    from dataclasses import dataclass
    import tectum

    @dataclass(frozen=True)
    class Sound(tectum.Layer):
        units: int
        def step(self, scope, x):
            print("chatter")
            return scope.dense("linear", x, units=self.units)

    @dataclass(frozen=True)
    class Leaky(tectum.Layer):
        keep: float
        def step(self, scope, x):
            return x * tectum.ops.stop_gradient(x) if self.keep > 1 else self.keep * x
"""
EXAMPLES = """
    @tectum.hookimpl
    def tectum_examples():
        return {"layers.leaky": "leaky(%s)"}
"""


@pytest.fixture(autouse=True)
def _no_kit_plugins_are_remembered():
    kit_hooks.cache_clear()
    yield
    kit_hooks.cache_clear()


@pytest.fixture
def command(site, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main(arguments)
        printed = capsys.readouterr()
        return ending.value.code, printed.out if ending.value.code < 2 else printed.err

    return run


def install_cells(site, name, keep=None):
    source = CELLS if keep is None else CELLS + EXAMPLES % keep
    entries = site.install(name, source, layers={"sound": "Sound", "leaky": "Leaky"})
    with entries.open("a") as file:
        file.write(f"[tectum.testing]\nexamples = {name}\n")


def test_check_guesses_sizes_and_skips_what_needs_another_argument(site, command):
    install_cells(site, "acme")
    status, printed = command("check", "Acme", "--json")
    leaky, sound, hooks = json.loads(printed)["components"]
    assert (status, leaky["passed"], list(hooks["passed"])) == (0, {}, ["loading"])
    assert "needs the argument 'keep'" in leaky["skipped"]["setup"]
    assert "gradient" in sound["passed"]


def test_each_of_two_rivals_is_checked_on_its_own_component_and_example(site, command):
    install_cells(site, "good", keep=0.5)
    install_cells(site, "bad", keep=2)
    assert command("check", "good")[0] == 0
    status, printed = command("check", "bad")
    assert status == 1
    assert re.search(r"layers leaky: .*1 failed.*\n  failed gradient: ", printed)
    assert printed.endswith("10 passed, 1 failed, 2 skipped\n")


def test_a_plugin_that_cannot_be_imported_fails_with_the_cause(site, command):
    site.install("faulty", "1 / 0", hooks=True, losses={"late": "Loss"})
    status, printed = command("check", "faulty")
    assert status == 1
    assert len(re.findall("failed (setup|loading): .*ZeroDivisionError", printed)) == 2


def test_a_crash_is_reported_with_the_plugins_own_line(site, command):
    source = "import tectum\nclass Cell(tectum.Layer):\n def step(self, scope, x): return x or 0"
    site.install("acme", source, layers={"cell": "Cell"})
    assert re.search(r"setup: TraceError: .*acme\.py, line 3\)", command("check", "acme")[1])


def test_an_unknown_distribution_or_backend_is_the_users_mistake(site, command):
    install_cells(site, "acme")
    assert re.match(r"\(2, .*Did you mean acme\?", str(command("check", "acne")))
    assert re.match(r"\(2, .*No backend is called", str(command("check", "acme", "--backend", "x")))


@pytest.fixture
def packages(tmp_path, monkeypatch):
    """A checkout in which ``far`` requires ``near``, and only core is installed."""
    projects = {
        "core": "name = 'tectum-core'",
        "near": "name = 'acme-near'\ndependencies = ['tectum-core>=0.1', 'acme-far']",
        "far": "name = 'acme-far'\ndependencies = ['Acme_Near>=1', 'numpy']\n"
        "entry-points.'tectum.trainers'.roam = 'far:Roam'",
        "torn": "name = ",
    }
    for folder, project in projects.items():
        (tmp_path / "my packages" / folder).mkdir(parents=True)
        (tmp_path / "my packages" / folder / "pyproject.toml").write_text(f"[project]\n{project}")
    monkeypatch.setattr(checkout, "_source_of_core", lambda: tmp_path / "my packages" / "core")
    return tmp_path / "my packages"


def test_a_missing_component_names_its_package_and_the_folders_to_install(packages, command):
    advice = f"pip install '{packages / 'near'}' '{packages / 'far'}'"
    with pytest.raises(tectum.UnknownNameError, match="It is in acme-far") as refusal:
        tectum.trainers.build("roam(3)")
    assert str(refusal.value).endswith(f"`{advice}`.")
    assert advice in command("plugins", "roam")[1]
    assert advice in command("check", "acme-far")[1]
    with pytest.raises(tectum.UnknownNameError, match=r"Installed: none\.$"):
        tectum.layers["roam"]


def test_without_a_checkout_a_missing_component_points_to_the_source(site, monkeypatch):
    monkeypatch.setattr(checkout, "_source_of_core", lambda: None)
    with pytest.raises(tectum.UnknownNameError, match="README in tectum's source"):
        tectum.trainers["roam"]
