"""Which trainer beats plain backpropagation, which updates after every example?"""

from tectum_nn import compare

TRAINERS = [
    "sgd(0.01, batch_size=1)",
    "sgd(0.01, momentum=0.9, batch_size=1)",
    "rprop",
    "rmsprop(0.01, batch_size=1)",
    "adam(0.001, batch_size=1)",
    "adam(0.05, batch_size=1)",
]
STUDIES = [  # data, hidden layer, output layer, epochs
    ("xor(examples=4, noise=0)", "dense(4, tanh)", "dense(1)", 400),
    ("joint_recall(4, examples=40)", "lstm(4)", "dense(4, bias=False)", 120),
]


def main(seeds: int = 20, epochs: int | None = None) -> None:
    for task, hidden, output, usual_epochs in STUDIES:
        print(f"\n{task}")
        compare(
            task,
            trainers=TRAINERS,
            layers=hidden,
            then=output,
            model="regressor",
            seeds=seeds,
            epochs=epochs or usual_epochs,
            validation_fraction=0,
            scale=False,
        ).print()


if __name__ == "__main__":
    main()
