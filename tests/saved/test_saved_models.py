"""Files that an earlier tectum wrote still open, answer as they did, and train further."""

import json
import shutil

import numpy as np
import pytest

import tectum
from tectum._files import read_file
from tests.saved.kinds import FOLDER, KINDS, load, plain

pytestmark = pytest.mark.filterwarnings("ignore::tectum.ConvergenceWarning")

ANSWERS = json.loads((FOLDER / "answers.json").read_text())
RESUMABLE = [name for name, kind in KINDS.items() if kind.has_epochs]


def saved(name):
    return FOLDER / f"{name}.safetensors"


def assert_holds(found, expected, tolerance, place=""):
    """``found`` has all that ``expected`` has; a dict may have gained keys."""
    if isinstance(expected, dict):
        for key, item in expected.items():
            assert_holds(found[key], item, tolerance, f"{place}/{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_holds(*pair, tolerance, f"{place}/{index}")
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=place)
    else:
        np.testing.assert_equal(found, expected, place)


def test_every_model_that_can_be_saved_has_a_file_here():
    names = [
        name
        for name, offers in tectum.models.providers().items()
        if offers[0].distribution.startswith("tectum-") and hasattr(tectum.models[name], "export")
    ]
    assert "classifier" in names
    assert set(names) <= {read_file(path).model for path in FOLDER.glob("*.safetensors")}
    assert {path.stem for path in FOLDER.glob("*.safetensors")} == KINDS.keys() == ANSWERS.keys()


@pytest.mark.parametrize("name", KINDS)
def test_a_saved_model_gives_the_answers_that_it_gave(name):
    assert_holds(plain(KINDS[name].answers(saved(name))), ANSWERS[name], 1e-4)


@pytest.mark.parametrize("name", KINDS)
def test_a_saved_model_opens_whole(name, tmp_path):
    tectum.save(load(saved(name)), tmp_path / "again")
    assert_holds(read_file(tmp_path / "again").contents, read_file(saved(name)).contents, 1e-9)


@pytest.mark.parametrize("name", RESUMABLE)
def test_a_saved_run_resumes(name, tmp_path):
    copy = shutil.copy(saved(name), tmp_path / "copy")
    KINDS[name].resume(copy)
    before, after = load(saved(name)).run_, load(copy).run_
    assert (before.epoch, after.epoch) == (2, 3)
    assert_holds(after.history[:2], before.history, 0)
    assert not np.array_equal(after.parameters, before.parameters)
