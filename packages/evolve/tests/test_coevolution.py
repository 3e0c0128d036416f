import numpy as np
import pytest

from tectum_evolve import Coevolution, FitnessWarning

VARIANTS = [
    {},
    {"hall_of_fame": 3, "shared_sampling": True},
    {"populations": 2, "sharing": True, "shared_sampling": True, "hall_of_fame": 3},
    {"populations": 4},
]


def nearer(a, b):
    """Only who won is known, not by how much."""
    return np.sign(((b - 2) ** 2).sum(axis=-1) - ((a - 2) ** 2).sum(axis=-1))


@pytest.mark.parametrize("rules", VARIANTS)
def test_coevolution_finds_the_unbeatable_player(rules):
    match = Coevolution("es", [0, 0], **rules).play(nearer, 40, vectorized=True)
    assert min(np.abs(champion - 2).max() for champion in match.champions) < 0.05


@pytest.mark.parametrize("rules", VARIANTS)
def test_saved_coevolution_goes_on_exactly(rules, tmp_path):
    whole = Coevolution("ga(population=8)", [0, 0], **rules).play(nearer, 6)
    Coevolution("ga(population=8)", [0, 0], **rules).play(nearer, 3).save(tmp_path / "match")
    np.testing.assert_equal(
        Coevolution.load(tmp_path / "match").play(nearer, 3).export(), whole.export()
    )


def test_two_populations_of_unequal_size_find_a_saddle_point():
    def saddle(a, b):
        return ((b - 3) ** 2).sum(axis=-1) - ((a + 1) ** 2).sum(axis=-1)

    match = Coevolution("snes", [[0], [0, 0]], populations=2).play(saddle, 100, vectorized=True)
    np.testing.assert_allclose(np.concatenate(match.champions), [-1, 3, 3], atol=0.01)


@pytest.mark.parametrize(("sharing", "winner"), [(False, 0), (True, 3)])
def test_sharing_favours_the_only_one_to_beat_a_rival(sharing, winner):
    match = Coevolution("ga(population=4)", [0], opponents=3, sharing=sharing)
    players = match.ask()[0][::3]
    match.tell([1, 1, -1] * 3 + [-1, -1, 1])
    assert match.champions[0] == players[winner]


def test_games_that_raise_are_reported_and_left_out():
    def fragile(a, b):
        return 1 / 0 if a[0] > 1 else a[0] - b[0]

    with pytest.warns(FitnessWarning, match="ZeroDivisionError"):
        match = Coevolution("es(population=20)", [0], opponents=3).play(fragile, 15)
    assert match.failures
    assert 0.9 < match.champions[0] <= 1
