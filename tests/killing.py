"""Runs `tectum train` unbroken, and again with kill -9 after every epoch; see test_killed.py.

Each argument is a command line, and gives the files N.whole and N.broken. Every life of a broken
run is a fork of this process, which spares it the imports and the compiling.
"""

import contextlib
import itertools
import os
import signal
import sys
from pathlib import Path

import tectum
from tectum import _fit
from tectum._cli.app import main


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def die_while_writing(path, data):
    with path.open("wb") as file:
        file.write(data[: len(data) // 2])
    die()


MOMENTS = (
    die,
    lambda: setattr(Path, "write_bytes", die_while_writing),
    lambda: setattr(os, "fsync", die),
)
"""Between two saves, halfway through one, and just before one would replace the file."""


class Killer:
    """Lets a life save one epoch, and ends it at some moment after the next."""

    def __init__(self, moment):
        self.moment, self.epochs = moment, 0

    @tectum.hookimpl
    def tectum_run_progress(self, run, record):
        self.epochs += 1
        if self.epochs == 2:
            self.moment()

    @tectum.hookimpl
    def tectum_run_end(self, run):
        die()


def train(line):
    with contextlib.suppress(SystemExit):
        main(["train", *line.split()])


def train_with_deaths(line, out):
    for life, moment in enumerate(itertools.cycle(MOMENTS)):
        if not (child := os.fork()):
            with tectum.plugged_in(Killer(moment)):
                train(f"{line} --out {out} {'--resume' if life else ''}")
            os._exit(1)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        run = tectum.load(out).run_
        if run.stopped:
            break
        assert run.epoch == life + 1
    train(f"{line} --out {out} --resume")  # its user cannot know that it had ended


if __name__ == "__main__":
    _fit.CHECKPOINT_SECONDS = _fit.TRAINING_PER_CHECKPOINT = 0
    for number, line in enumerate(sys.argv[1:]):
        train(f"{line} --out {number}.whole")
        train_with_deaths(line, f"{number}.broken")
