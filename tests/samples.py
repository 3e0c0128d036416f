"""Small synthetic data files, and comparing what two model files hold."""

import numpy as np

from tectum._files import read_file


def write_samples(folder):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(100, 3))
    kinds = (points[:, 0] + rng.normal(size=100) > 0) * 1 + (points[:, 1] > 0.5)
    levels = np.sin(np.arange(200) / 2) ** 3 + rng.normal(size=200) / 10
    for name, table, header in (
        ("points.csv", np.c_[points, kinds], "a,b,c,kind"),
        ("bits.csv", rng.random((60, 4)) > 0.5, "a,b,c,d"),
        ("series.csv", levels, "level"),
    ):
        np.savetxt(folder / name, table, "%.3g", ",", header=header, comments="")
    tags = "O", "B-X", "B-Y"
    sentences = (
        "".join(f"w{tag + rng.integers(2)} {tags[tag]}\n" for tag in sentence)
        for sentence in rng.integers(3, size=(30, 5))
    )
    (folder / "words.conll").write_text("\n".join(sentences))


def timeless(path):
    """All that a trained model's file holds, apart from how long its epochs took."""
    contents = read_file(path).contents
    run = contents.get("inner", contents)["run"]
    run["seconds"] = run["history"]["values"][run["history"]["names"].index("seconds")] = 0
    return contents
