"""Should cells share their gates? First with equally many cells, then with equal parameters."""

from tectum_nn import compare

STUDIES = [  # what is equal, layers, budget
    ("cells", ["lstm(5)", "multicell_lstm(5)"], None),
    ("budget", ["lstm(5)", "multicell_lstm(blocks=1)", "multicell_lstm(blocks=2)"], "reference"),
]


def main(seeds: int = 20, epochs: int = 120) -> None:
    for equal, layers, budget in STUDIES:
        for task in "joint_recall(5)", "separate_recall(5)":
            print(f"\n{task}, equal {equal}")
            compare(
                task,
                layers=layers,
                budget=budget,
                then="dense(5, bias=False)",
                trainers="rprop",
                seeds=seeds,
                epochs=epochs,
                validation_fraction=0,
                scale=False,
            ).print()


if __name__ == "__main__":
    main()
