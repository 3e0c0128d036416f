"""With everything installed, the commands that only list things import nothing heavy."""

import subprocess
import sys

import pytest

HEAVY = {
    "cma", "distributed", "gymnasium", "joblib", "llvmlite", "matplotlib", "mujoco", "numba",
    "pandas", "pyarrow", "rich", "safetensors", "scipy", "sklearn", "torch", "unittest",
}  # fmt: skip


@pytest.mark.parametrize("command", ["--help", "plugins"])
def test_a_listing_imports_no_heavy_module(command):
    ending = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "tectum", command],
        capture_output=True,
        check=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in ending.stderr.splitlines()}
    assert "typer" in imported
    assert not {module.partition(".")[0] for module in imported} & HEAVY
