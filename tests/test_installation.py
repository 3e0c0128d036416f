"""What a new user installs, and what importing it costs."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DEMO = ["train", "digits", "--layer", "lstm(64, peepholes=True)", "--json"]


def test_a_plain_install_runs_the_demo_outside_the_checkout_without_torch(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    programs = tmp_path / "venv" / Path(sys.executable).parent.name
    subprocess.run([programs / "pip", "install", "--quiet", "--no-compile", ROOT], check=True)
    result = json.loads(subprocess.check_output([programs / "tectum", *DEMO], cwd=tmp_path))
    assert result["backend"] == "cpu"
    assert result["test"]["accuracy"] > 0.96
    installed = json.loads(subprocess.check_output([programs / "pip", "list", "--format=json"]))
    assert {"torch", "jax", "matplotlib"}.isdisjoint(package["name"] for package in installed)


def test_every_package_is_a_default_or_an_extra_of_its_own_name():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for folder in (path.parent.name for path in ROOT.glob("packages/*/pyproject.toml")):
        requirement = f"tectum-{folder} @ {{root:uri}}/packages/{folder}"
        assert requirement in project["optional-dependencies"].get(folder, project["dependencies"])


@pytest.mark.parametrize(
    "work",
    [
        "pass",
        "[list(registry) for registry in (tectum.layers, tectum.models, tectum.backends)]",
        "tectum.Network(3, ['lstm(4)', 'dense(2)'], loss='squared')",
    ],
)
def test_nothing_heavy_is_imported_before_it_is_needed(work):
    script = f"import sys, tectum; {work}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = {"llvmlite", "matplotlib", "pyarrow", "rich", "scipy", "sklearn", "torch", "typer"}
    assert heavy.isdisjoint(modules)
