"""What a comparison found, as data, as a table and as a plot."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any

import tectum
from tectum.cli import figure_for, print_facts, print_table
from tectum_nn._compare.plot import draw_comparison
from tectum_nn._compare.statistics import NO_DIFFERENCE, TOO_FEW, Difference, seeds_needed


@dataclass(frozen=True)
class Candidate:
    name: str
    parameters: int
    """Of the whole network, with its output layer."""
    scores: list[float]
    """On the test data, for each seed. NaN where the run diverged."""
    seconds: list[float]
    """Of training, without compiling. NaN where the run diverged or had a single epoch."""
    diverged: list[int]
    """The seeds on which it did."""
    difference: Difference | None
    """From the reference, which itself has None."""

    @property
    def mean(self) -> float:
        return _of_finished(fmean, self.scores)

    @property
    def median_seconds(self) -> float:
        return _of_finished(median, self.seconds)


@dataclass(frozen=True)
class Comparison:
    """The result of ``compare``. The first candidate is the reference."""

    candidates: list[Candidate]
    metric: str
    lower_is_better: bool
    baseline: float
    """The first seed's score for a trivial guess: the mean target or the commonest label."""
    seeds: list[int]
    alpha: float
    data: str
    """How the data change from seed to seed."""
    backend: str

    @property
    def warnings(self) -> list[str]:
        found = [
            f"{one.name} diverged on {len(one.diverged)} of {len(self.seeds)} seeds "
            f"({', '.join(map(str, one.diverged))}). Leaving those out flatters its figures."
            for one in self.candidates
            if one.diverged
        ]
        if self._names_with(TOO_FEW):
            needed = seeds_needed(len(self.candidates) - 1, self.alpha)
            found.append(
                f"Too few seeds to tell about {', '.join(self._names_with(TOO_FEW))}: a verdict "
                f"takes {needed} on which both a candidate and the reference finish."
            )
        return found

    def _names_with(self, verdict: str) -> list[str]:
        return [c.name for c in self.candidates if c.difference and c.difference.verdict == verdict]

    def verdict_on(self, candidate: Candidate) -> str:
        """In words, with any divergence that it must be read with."""
        difference = candidate.difference
        words = difference.verdict if difference else "reference"
        if difference and difference.pairs < len(self.seeds) and words != TOO_FEW:
            words += " where both finished"
        if candidate.diverged:
            words += f"; diverged on {len(candidate.diverged)} of {len(self.seeds)}"
        return words

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain data."""
        candidates = [
            {"name": one.name, "mean": one.mean, "median_seconds": one.median_seconds} | asdict(one)
            for one in self.candidates
        ]
        return vars(self) | {"candidates": candidates, "warnings": self.warnings}

    def print(self) -> None:
        """Print the table."""
        direction = "lower" if self.lower_is_better else "higher"
        score = f"mean test {self.metric}, {direction} is better"
        print_facts(
            {
                "data": self.data,
                "seeds": len(self.seeds),
                "score": f"{score}; a trivial guess has {self.baseline:.3g}",
                "seconds": f"median for one training run on {self.backend}, without compiling",
            }
        )
        print()
        header = ["", "parameters", "seconds", self.metric, "difference"]
        header += [f"{100 * (1 - self.alpha):g}% interval", "p (Holm)", "verdict"]
        print_table(map(self._row, self.candidates), header)
        if self._names_with(NO_DIFFERENCE):
            print(
                f"\n{NO_DIFFERENCE.capitalize()} is not equivalence: "
                "the interval shows what differences remain plausible."
            )

    def _row(self, one: Candidate) -> list[str]:
        tested = ["", "", ""]
        if found := one.difference:
            interval = f"{found.low:+.3g} to {found.high:+.3g}" if found.pairs > 1 else ""
            tested = [_shown(found.mean, "+.3g"), interval, _shown(found.holm_p, ".2g")]
        figures = [str(one.parameters), _shown(one.median_seconds, ".3g"), _shown(one.mean, ".4g")]
        return [one.name, *figures, *tested, self.verdict_on(one)]

    def plot(self, path: str | os.PathLike[str]) -> None:
        """Draw each seed's score and the paired differences, in the format of the file's suffix."""
        figure = figure_for(Path(path))
        draw_comparison(figure, self)
        with tectum.replacing(Path(path)) as draft:
            figure.savefig(draft)


def _of_finished(summary: Callable[[list[float]], float], values: Sequence[float]) -> float:
    finished = list(filter(math.isfinite, values))
    return summary(finished) if finished else math.nan


def _shown(number: float, style: str) -> str:
    return format(number, style) if math.isfinite(number) else ""
