"""Which cell recalls best? Nine of them, with four units each, against the LSTM."""

from tectum_nn import compare

CELLS = [
    "lstm(4)",
    "coupled_lstm(4)",
    "gru(4)",
    "mgu(4)",
    "multicell_lstm(4)",
    "mogrifier_lstm(4)",
    "zoneout_lstm(4)",
    "layernorm_lstm(4)",
    "projected_lstm(4, 2)",
]


def main(seeds: int = 20, epochs: int = 120) -> None:
    for task in "joint_recall(4)", "separate_recall(4)":
        print(f"\n{task}")
        compare(
            task,
            layers=CELLS,
            then="dense(4, bias=False)",
            trainers="rprop",
            seeds=seeds,
            epochs=epochs,
            validation_fraction=0,
            scale=False,
        ).print()


if __name__ == "__main__":
    main()
