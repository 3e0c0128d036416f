"""It reads a table, and has the built-in sets."""

from pathlib import Path

import tectum

Path("runs.csv").write_text("run;speed;state\na;1,5;ok\nb;7;worn\na;2;ok\n")
runs = tectum.read_data("runs.csv", sequence="run")
assert [x.ravel().tolist() for x in runs.x] == [[1.5, 2], [7]]
assert runs.y.tolist() == ["ok", "worn"]
assert tectum.read_data("digits").x.shape[1:] == (8, 8)
