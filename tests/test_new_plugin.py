"""Each kind of plugin is scaffolded, installed with pip, checked, tested and used."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

from tectum._cli.app import main

KINDS = ["layer", "trainer", "environment", "loss", "backend", "model", "dataset"]


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """The plugins' folders, and ``site``, into which they are installed."""
    folder = tmp_path_factory.mktemp("workshop")
    for kind in KINDS:
        with pytest.raises(SystemExit, match="0"):
            main(["new-plugin", str(folder / f"acme-{kind}"), "--kind", kind])
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    sources = (f"./acme-{kind}" for kind in KINDS)
    python(folder, "pip", "install", *offline, "--target", "site", *sources)
    return folder


def python(folder, module, *arguments):
    done = subprocess.run(
        [sys.executable, "-m", module, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(folder / "site")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("kind", KINDS)
def test_a_scaffold_passes_the_kit_and_learns_by_the_command_in_its_readme(workshop, kind):
    checked = json.loads(python(workshop, "tectum", "check", f"acme-{kind}", "--json"))
    assert [one["name"] for one in checked["components"]] == [f"acme_{kind}"]
    assert checked["passed"] >= 3
    assert checked["failed"] == checked["skipped"] == 0

    readme = (workshop / f"acme-{kind}" / "README.md").read_text()
    command = shlex.split(re.search("^tectum train .*", readme, re.MULTILINE)[0])
    assert f"acme_{kind}" in " ".join(command)
    result = json.loads(python(workshop, *command, "--json"))
    ours, trivial = result["test"], result["baseline"]["test"]
    score = next(name for name in ("accuracy", "return", "mse") if name in ours)
    assert ours[score] < trivial[score] if score == "mse" else ours[score] > trivial[score]


def test_the_scaffolds_own_tests_pass(workshop):
    summary = python(workshop, "pytest", "-W", "error", *(f"acme-{kind}" for kind in KINDS))
    assert re.search(rf"= {2 * len(KINDS)} passed in", summary)


def test_the_scaffolds_have_no_unused_or_undefined_names(workshop):
    python(workshop, "ruff", "check", "--isolated", "--select", "F,B", "--exclude", "site")


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("taken", "exists"),
        ("2fast", "cannot name a plugin"),
        ("my cell", "cannot name a plugin"),
        ("class", "cannot name a plugin"),
        ("LSTM", "tectum-layers-lstm has a layer called 'lstm'"),
        ("json", "module called 'json'"),
    ],
)
def test_a_name_that_would_not_work_is_refused_and_nothing_is_written(
    name, complaint, tmp_path, capsys
):
    (tmp_path / "taken").mkdir()
    with pytest.raises(SystemExit, match="2"):
        main(["new-plugin", str(tmp_path / name)])
    assert complaint in capsys.readouterr().err
    assert list(tmp_path.rglob("*")) == [tmp_path / "taken"]
