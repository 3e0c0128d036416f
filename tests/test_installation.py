"""What a user can install, in fresh environments, and what importing it costs.

uv fills each environment with links into its cache, which takes about a second.
"""

import importlib.metadata
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import uv
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
PACKAGES = sorted(path.parent.name for path in ROOT.glob("packages/*/pyproject.toml"))
MAIN_JOBS = ROOT / "tests" / "main_jobs"
DEMO = ["train", "digits", "--layer", "lstm(64, peepholes=True)", "--json"]
LOAD_COMPONENTS = """
import sys, tectum
from tectum._cli.app import main

for kind in "backends", "datasets", "environments", "layers", "losses", "models", "trainers":
    for offers in getattr(tectum, kind).providers().values():
        [offer.load() for offer in offers if offer.distribution not in sys.argv[1].split()]
main(sys.argv[2:])
"""
"""But for those of the distributions in its first argument. The others are a command to run."""


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def run_uv(*arguments):
    return run(uv.find_uv_bin(), *arguments)


def requirements_of(folder):
    """The names of all that a package declares, and that those of ours among them declare."""
    project = tomllib.loads((ROOT / "packages" / folder / "pyproject.toml").read_text())["project"]
    names = {Requirement(text).name for text in project["dependencies"]}
    ours = [other for other in PACKAGES if f"tectum-{other}" in names]
    return names.union(*map(requirements_of, ours))


class Environment:
    """An empty virtual environment, and a folder outside the checkout to work in."""

    def __init__(self, home, wheels, folder):
        # All stand at one path in turn, so that each library is compiled to bytecode only once.
        self.path, self.wheels, self.folder = home / "venv", wheels, folder
        self.variables = os.environ | {"PYTHONPYCACHEPREFIX": str(home / "bytecode")}
        for name in "PYTHONPATH", "PYTHONDONTWRITEBYTECODE":
            self.variables.pop(name, None)
        run_uv("venv", "--clear", "--python", sys.executable, self.path)

    def pip(self, *arguments):
        return run_uv("pip", *arguments, "--python", self.path)

    def install(self, *arguments):
        self.pip("install", *arguments, "--excludes", ROOT / "requirements-torch.txt")

    def install_wheels(self, *folders):
        # Naming a project's file makes its requirements direct ones, for `make test-oldest`.
        declared = [f"--requirement={ROOT}/packages/{folder}/pyproject.toml" for folder in folders]
        names = [f"tectum-{folder}" for folder in folders]
        self.install(*names, *declared, "--constraint", self.wheels)

    def borrow_torch(self):
        """A second download could be a CUDA build of gigabytes, so ours is linked to."""
        torch = importlib.metadata.distribution("torch")
        needs = map(Requirement, torch.requires)
        self.install(
            *(str(one) for one in needs if not one.marker or one.marker.evaluate()),
            "--resolution=highest",
        )
        (site,) = self.path.glob("lib/*/site-packages")
        for name in "torch", "torchgen":
            (site / name).symlink_to(torch.locate_file(name))

    def installed(self):
        return {package["name"] for package in json.loads(self.pip("list", "--format=json"))}

    def run(self, program, *arguments, **variables):
        program = self.path / "bin" / program
        return run(program, *arguments, cwd=self.folder, env=self.variables | variables)

    def tectum(self, *arguments, **variables):
        return json.loads(self.run("tectum", *arguments, "--json", **variables))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def wheels(home):
    """Constraints that tie each of our names to its wheel, so that no index is asked for it."""
    lines = []
    for folder in PACKAGES:
        run_uv("build", "--wheel", "--out-dir", home / folder, ROOT / "packages" / folder)
        (wheel,) = (home / folder).glob("*.whl")
        lines.append(f"tectum-{folder} @ {wheel.as_uri()}")
    (home / "wheels.txt").write_text("\n".join(lines))
    return home / "wheels.txt"


@pytest.fixture
def fresh(home, wheels, tmp_path):
    return Environment(home, wheels, tmp_path)


def test_a_plain_install_runs_the_demo_outside_the_checkout_without_torch(fresh):
    # uv would reuse what it built from a folder whose pyproject.toml has not changed.
    fresh.install(ROOT, *(f"--refresh-package=tectum-{folder}" for folder in PACKAGES))
    result = fresh.tectum(*DEMO)
    assert result["backend"] == "cpu"
    assert result["test"]["accuracy"] > 0.96
    assert {"distributed", "jax", "matplotlib"}.isdisjoint(fresh.installed())
    fresh.pip("check")  # which would miss torch, had anything asked for it


@pytest.mark.parametrize("folder", PACKAGES)
def test_a_package_alone_does_its_main_job(fresh, folder):
    job = MAIN_JOBS / f"{folder}.py"
    assert job.exists(), f"Write {job.relative_to(ROOT)}: a script that does what it is for."
    fresh.install_wheels(folder)
    if "torch" in requirements_of(folder):
        fresh.borrow_torch()
    fresh.run("python", "-P", job)
    assert "tectum-core" in fresh.run("python", "-c", LOAD_COMPONENTS, "", "plugins")


def test_removing_any_plugin_leaves_those_that_do_not_require_it_working(fresh):
    fresh.install_wheels(*PACKAGES)
    # The default model needs nn, and xor is one of the data sets.
    others = {"nn": "train xor --model=kernel_svm", "datasets": "train pole --epochs=1"}
    for folder in (folder for folder in PACKAGES if folder != "core"):
        gone = {f"tectum-{folder}", "torch"}
        orphans = [f"tectum-{other}" for other in PACKAGES if gone & requirements_of(other)]
        fresh.pip("uninstall", f"tectum-{folder}")
        assert f"tectum-{folder}" not in fresh.installed()
        command = [*others.get(folder, "train xor --epochs=2").split(), "--json"]
        printed = fresh.run("python", "-c", LOAD_COMPONENTS, " ".join(orphans), *command)
        assert json.loads(printed)["test"]
        fresh.install(f"tectum-{folder}", "--no-deps", "--constraint", fresh.wheels)


def test_saved_models_run_on_a_third_partys_backend_and_environments(fresh):
    fresh.install_wheels("backend-cpu", "datasets", "rl")
    trained = fresh.tectum("train", "xor", "--epochs=30", "--out=xor.safetensors")
    steered = fresh.tectum("train", "pole", "--epochs=2", "--out=pole.safetensors")
    assert trained["backend"] == steered["backend"] == "cpu"

    fresh.pip("uninstall", "tectum-backend-cpu")
    fresh.install(ROOT / "tests" / "acme", "--constraint", fresh.wheels)
    scored = fresh.tectum("evaluate", "xor.safetensors", "xor")
    assert scored["backend"] == "acme"
    assert scored["test"] == pytest.approx(trained["test"], rel=1e-4)

    ours, theirs = (
        fresh.tectum("evaluate", "pole.safetensors", "pole", TECTUM_PREFER=preferred)["test"]
        for preferred in ("tectum-rl", "acme")
    )
    assert ours == pytest.approx(steered["test"], rel=0.01)
    assert theirs["return"] == pytest.approx(ours["return"] + 100 * theirs["steps"], rel=0.01)


def test_every_package_is_a_default_or_an_extra_of_its_own_name():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for folder in PACKAGES:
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
