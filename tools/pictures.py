"""Draws docs/images/ with tectum itself: ``python -m tools.pictures [NAME ...]``.

The robots need an OpenGL library, as docs/mujoco.md says.
"""

import contextlib
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from statsmodels.datasets import co2

import tectum
from tectum_eqprop import EqPropClassifier, plot_settling

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "images"
MOST_WIDTH = 1200
DRAFT = "picture.png"


def command(line: str) -> None:
    subprocess.run([sys.executable, "-m", "tectum", *shlex.split(line)], check=True)


def curves() -> None:
    command(f'train digits --layer "lstm(64, peepholes=True)" --plot {DRAFT}')


def comparison() -> None:
    command(f'compare joint_recall --layer "lstm(4)" --layer "coupled_lstm(4)" --plot {DRAFT}')


def forecast() -> None:
    co2.load_pandas().data.to_csv("co2.csv", index_label="week")
    options = "--target co2 --time week --horizon 52 --missing previous"
    command(f"train co2.csv {options} --out co2.safetensors")
    command(f'predict co2.safetensors co2.csv --add "quantiles(0.1, 0.9)" --plot {DRAFT}')


def settling() -> None:
    digits = tectum.read_data("digits")
    model = EqPropClassifier("hopfield(32, linear_output=True)", step_size=0.3, epochs=20)
    model.fit(digits.x.reshape(len(digits), -1), digits.y)
    plot_settling(model, digits.x[digits.y == 3][0], steps=20).savefig(DRAFT)


def environments() -> None:
    maze = "maze(['S.#G', '.#..', '...#'])"
    side_by_side("double_pole", maze, "t_maze(5)")


def robots() -> None:
    side_by_side("acrobot", "johnnie", "ccrl('glass')")


def side_by_side(*specs: str) -> None:
    figure = Figure((3.2 * len(specs), 2.6), dpi=150, layout="constrained")
    for axes, spec in zip(figure.subplots(1, len(specs)), specs, strict=True):
        with tectum.environments.build(spec, render_mode="rgb_array") as environment:
            environment.reset(seed=0)
            axes.imshow(environment.render())
        axes.set_title(spec, family="monospace")
        axes.set_axis_off()
    figure.savefig(DRAFT, bbox_inches="tight")


PICTURES: list[Callable[[], None]] = [curves, comparison, forecast, settling, environments, robots]


def main(names: list[str]) -> None:
    known = {draw.__name__: draw for draw in PICTURES}
    if unknown := set(names) - known.keys():
        sys.exit(f"No picture is called {min(unknown)}. There are: {', '.join(known)}.")
    for name in names or known:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            known[name]()
            with Image.open(DRAFT) as draft:
                picture = draft.convert("RGB")
        picture.thumbnail((MOST_WIDTH, MOST_WIDTH), Image.Resampling.LANCZOS)
        picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(
            FOLDER / f"{name}.png", optimize=True
        )


if __name__ == "__main__":
    main(sys.argv[1:])
