"""Small made-up versions of the files that the commands of each page name."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

from tectum_rl_mujoco.environments import acrobot_scene

PAGES = {}


def files_of(page):
    def register(write):
        PAGES[page] = write
        return write

    return register


def measurements(rows, *names):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, len(names))), columns=names)


@files_of("classic.md")
@files_of("ssvm-structures.md")
def wines_and_parts():
    wines = measurements(60, "alcohol", "acid")
    wines.assign(grape=np.where(wines.acid > 0, "barbera", "nebbiolo")).to_csv(
        "wines.csv", index=False
    )
    wines.head().to_csv("new.csv", index=False)
    parts = measurements(60, "length", "width", "mass")
    parts.to_csv("parts.csv", index=False)
    parts.head().to_csv("wanted.csv", index=False)


@files_of("comparing.md")
def sales():
    measurements(60, "sold", "price", "warmth").to_csv("sales.csv", index=False)


@files_of("eqprop.md")
def digits_like_mnist():
    rng = np.random.default_rng(0)
    Path("mnist").mkdir()
    for part, count in ("train", 120), ("t10k", 20):
        images, labels = rng.integers(256, size=(count, 28, 28)), np.arange(count) % 10
        for name, values in ("images-idx3", images), ("labels-idx1", labels):
            header = np.array([0x800 + values.ndim, *values.shape], ">u4")
            content = header.tobytes() + values.astype(np.uint8).tobytes()
            Path(f"mnist/{part}-{name}-ubyte").write_bytes(content)


@files_of("forecasting.md")
def weekly_co2_with_a_gap():
    weeks = np.arange(600)
    level = 315 + weeks / 40 + 3 * np.sin(weeks * 2 * np.pi / 52) + measurements(600, "co2").co2
    table = pd.DataFrame(
        {"week": pd.date_range("1958-03-29", periods=600, freq="7D"), "co2": level}
    )
    table.drop(index=100).to_csv("co2.csv", index=False)


@files_of("mujoco.md")
def robot_and_reward():
    acrobot_scene().save("robot.xml")
    Path("goals.py").write_text("def forward(sims, actions):\n    return sims.qvel[:, 0]\n")


@files_of("mujoco-scenes.md")
def scene():
    acrobot_scene().save("scene.xode")


@files_of("pybrain.md")
def saved_network():
    module = '<LinearLayer name="{0}" {0}module="True"><dim val="1"/></LinearLayer>'
    kind = "pybrain.structure.networks.feedforward.FeedForwardNetwork"
    Path("net.xml").write_text(f"""
        <PyBrain><Network name="net" class="{kind}">
          <Modules>{module.format("in")}{module.format("out")}</Modules>
          <Connections><IdentityConnection name="through">
            <inmod val="in"/><outmod val="out"/>
          </IdentityConnection></Connections>
        </Network></PyBrain>""")


@files_of("recordings.md")
def walks_and_vowels():
    trial, stamp = np.divmod(np.arange(240), 6)
    walks = measurements(240, "ax", "ay").assign(trial=trial, subject=trial // 4, stamp=stamp)
    walks.assign(activity=np.where(trial % 4, "walk", "fall")).to_csv("walks.csv", index=False)
    walks.head(12).to_csv("new.csv", index=False)
    lines = [f"{k % 2},{k % 3},1:0,{k % 5},{k % 2}:{k % 2 + 1}" for k in range(12)]
    for part in "TRAIN", "TEST":
        header = ["@problemName JapaneseVowels", "@classLabel true 1 2", "@data"]
        Path(f"JapaneseVowels_{part}.ts").write_text("\n".join(header + lines))


@files_of("tagging.md")
def chunked_sentences():
    sentences = "the DT B-NP\ncat NN I-NP\nsat VBD B-VP\n\ndogs NNS B-NP\nbark VBP B-VP\n. . O\n\n"
    for name in "train.txt.gz", "test.txt.gz":
        Path(name).write_bytes(gzip.compress(10 * sentences.encode()))
    Path("new.txt").write_text("the DT\ndog NN\nsat VBD\n")
