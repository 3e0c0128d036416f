import numpy as np
import pytest

from tectum import DataError
from tectum.cli import read_split


@pytest.fixture
def visits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"p{n % 10},{n},{n % 2}\n" for n in range(40))
    (tmp_path / "visits.csv").write_text("patient,a,y\n" + rows)
    np.savez("visits.npz", x=np.eye(4), y=[0, 1, 0, 1], ward=[7, 7, 8, 8])
    return tmp_path


def test_the_test_split_holds_whole_groups(visits):
    train, test, origin = read_split("visits.csv", {"group": "patient"})
    assert set(train.groups).isdisjoint(test.groups)
    assert origin == "2 of 10 groups held out with seed 0"
    assert len(set(read_split("visits.npz", {"group": "ward"}).test.groups)) == 1


def test_test_data_that_share_a_group_are_refused(visits):
    (visits / "later.csv").write_text("patient,a,y\np77,1,0\n")
    assert len(read_split("visits.csv", {"group": "patient"}, test="later.csv").test) == 1
    (visits / "later.csv").write_text("patient,a,y\np77,1,0\nP3,1,0\n")
    with pytest.raises(DataError, match=r"share groups.*: p3\."):
        read_split("visits.csv", {"group": "patient"}, test="later.csv")


@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("visits.csv", "episodes", "5"),
        ("visits.csv", "images", "flat"),
        ("visits.npz", "decimal", ","),
        ("visits.npz", "missing", "0"),
    ],
)
def test_an_option_that_means_nothing_for_the_file_is_refused(visits, name, option, value):
    with pytest.raises(DataError, match=f"--{option} does not apply to {name}"):
        read_split(name, {option: value})
