"""Train an energy network on MNIST, and print its errors.

python -m benchmarks.mnist FOLDER eqprop_net1 --seconds 600
"""

import argparse

import tectum


class Printer:
    @tectum.hookimpl
    def tectum_run_progress(self, record: dict[str, float]) -> None:
        validation = record.get("validation_error")
        print(
            f"epoch {record['epoch']:3}  {record['seconds']:7.1f} s  "
            f"training {record['error']:7.3%}  "
            f"validation {'none' if validation is None else f'{validation:6.2%}'}  "
            f"residual {record['free_residual']:.1e}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="holds the four IDX files")
    parser.add_argument("model", help="a spec, such as 'eqprop_net2(epochs=10)'")
    parser.add_argument("--seconds", type=float, help="start no epoch after this time")
    arguments = parser.parse_args()

    data = tectum.read_data(arguments.folder)
    if data.test is None:
        parser.error(f"{arguments.folder} holds no test images")
    model = tectum.models.build(arguments.model, max_seconds=arguments.seconds)
    with tectum.plugged_in(Printer()):
        model.learn(data)
    run, error = model.run_, 1 - model.evaluate(data.test)["accuracy"]
    print(f"stopped by {run.stopped} after {run.seconds:.1f} s on {model.describe()['backend']}")
    print(f"test error from a cold start, with the weights of epoch {run.best_epoch}: {error:.2%}")


if __name__ == "__main__":
    main()
