"""Each script in examples/, with few seeds and epochs."""

import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"

# Rows that each must print. The cells' parameter counts follow from the published formula.
ROWS = {
    "nine_cells": [("lstm(4)", 160), ("coupled_lstm(4)", 124), ("multicell_lstm(4)", 79)],
    "shared_gates": [
        ("lstm(5)", 245),
        ("multicell_lstm(5)", 113),
        ("multicell_lstm(9, blocks=1)", 225),
        ("multicell_lstm(8, blocks=2)", 236),
    ],
    "trainers": [("rprop", 17), ("rprop", 160)],
}


@pytest.mark.parametrize("name", sorted(path.stem for path in EXAMPLES.glob("*.py")))
def test_the_example_runs_and_scores_networks_of_the_expected_size(name, capsys):
    main = runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"]
    with pytest.warns(UserWarning, match="Too few seeds"):
        main(seeds=2, epochs=3)
    printed = capsys.readouterr().out
    for candidate, parameters in ROWS[name]:
        assert re.search(rf"^{re.escape(candidate)} +{parameters} +\d\S* +\d", printed, re.M)
