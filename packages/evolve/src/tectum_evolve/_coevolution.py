"""Coevolution (Rosin & Belew 1997): candidates are scored by games against each other."""

from __future__ import annotations

import contextlib
import copy
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tectum import Array, DataError, Spec, SpecError
from tectum.settings import Checked, Flag, Size, check
from tectum_evolve._evaluate import Evaluator
from tectum_evolve._saved import Saved
from tectum_evolve._search import FitnessWarning, Optimiser, Search
from tectum_evolve._shared import Count


@dataclass(frozen=True)
class Rules(Checked):
    populations: Size = 1
    """One plays itself. Of several, each plays the others."""
    opponents: Size = 10
    """How many living rivals each candidate meets."""
    hall_of_fame: Count = 0
    """How many champions of earlier generations it meets as well."""
    sharing: Flag = False
    """A win is split among all who beat that rival, so that rare skills count."""
    shared_sampling: Flag = False
    """Rivals come from the last generation, picked to beat different opponents between them."""
    seed: Count = 0


class Coevolution(Saved):
    """Searches that are ranked by a zero-sum game. Any optimiser breeds the populations.

    ``x0`` is one start, or a list with one for each population. The keywords are ``populations``,
    ``opponents``, ``hall_of_fame``, ``sharing``, ``shared_sampling`` and ``seed``. Of two
    populations the first always plays first, so their roles and sizes may differ.

    >>> match = Coevolution("es", [0.0]).play(lambda a, b: abs(b[0] - 2) - abs(a[0] - 2), 20)
    >>> match.champions[0].round(1).tolist()
    [2.0]
    """

    def __init__(self, trainer: Optimiser | Spec | str, x0: Any, **rules: Any) -> None:
        self.rules = Rules(**rules)
        count = self.rules.populations
        starts = list(x0) if np.iterable(x0) and any(map(np.ndim, x0)) else [x0] * count
        if len(starts) != count or (count > 2 and len(set(map(np.size, starts))) > 1):
            raise DataError(
                f"x0 must be one start, or one for each of {count} populations. "
                "Only with two populations may their sizes differ."
            )
        self.searches = [
            Search(trainer, start, seed=self.rules.seed * count + k, noisy=True)
            for k, start in enumerate(starts)
        ]
        if self.searches[0].optimiser.multi_objective:
            raise SpecError("A game has one score, so use ga in place of nsga2.")
        self._halls: list[list[Array]] = [[] for _ in starts]
        self._teachers: list[Array] = []
        self.games = self.failures = 0

    @property
    def champions(self) -> list[Array]:
        """Each population's best guess."""
        return [search.x for search in self.searches]

    @property
    def generation(self) -> int:
        return self.searches[0].generation

    def ask(self) -> tuple[Array, Array]:
        """The first and the second player of each game, as two (games, n) arrays."""
        firsts, seconds = [], []
        for search, (rivals, leads) in zip(self.searches, self._rivals(), strict=True):
            players = search.ask()
            own, other = players.repeat(len(rivals), axis=0), np.tile(rivals, (len(players), 1))
            firsts.append(own if leads else other)
            seconds.append(other if leads else own)
        return np.vstack(firsts), np.vstack(seconds)

    def tell(self, scores: ArrayLike, *, cause: str = "") -> None:
        """Learn what the first player of each game won: above 0 is a win, and below a defeat.

        A game without a finite score is left out, and a candidate with no other games fails.
        """
        told, line_ups = np.array(scores, dtype=float), self._rivals()
        sizes = [len(s.ask()) * len(r) for s, (r, _) in zip(self.searches, line_ups, strict=True)]
        if told.shape != (sum(sizes),):
            raise DataError(f"Expected a score for each of {sum(sizes)} games, not {told.shape}.")
        failed = int((~np.isfinite(told)).sum())
        if failed and not self.failures:
            message = f"{failed} of {told.size} games failed, and are left out.\n{cause}"
            warnings.warn(message.strip(), FitnessWarning, stacklevel=2)
        self.games, self.failures = self.games + told.size, self.failures + failed
        self._teachers = []
        for k, part in enumerate(np.split(told, np.cumsum(sizes)[:-1])):
            rivals, leads = line_ups[k]
            self._learn(k, (part if leads else -part).reshape(-1, len(rivals)))

    def play(
        self,
        game: Callable[[Array, Array], Any],
        generations: int,
        *,
        vectorized: bool = False,
        n_jobs: int | None = None,
    ) -> Self:
        """Go on for so many generations, or until one of the searches has converged."""
        check(Count, generations=generations)
        with contextlib.closing(Evaluator(game, vectorized, n_jobs)) as evaluate:
            for _ in range(generations):
                if any(search.converged for search in self.searches):
                    break
                self.tell(evaluate(*self.ask()), cause=evaluate.first_error)
        return self

    def export(self) -> dict[str, Any]:
        return {
            "rules": asdict(self.rules),
            "searches": [search.export() for search in self.searches],
            "halls": [np.array(hall) for hall in self._halls],
            "teachers": copy.deepcopy(self._teachers),
            "counts": [self.games, self.failures],
        }

    @classmethod
    def restore(cls, saved: Mapping[str, Any]) -> Self:
        searches = [Search.restore(search) for search in saved["searches"]]
        match = cls(searches[0].optimiser, [search.x for search in searches], **saved["rules"])
        match.searches, match._teachers = searches, list(saved["teachers"])
        match._halls = [list(hall) for hall in saved["halls"]]
        match.games, match.failures = saved["counts"]
        return match

    def _rivals(self) -> list[tuple[Array, bool]]:
        """Whom all of each population meet, and whether the population plays first."""
        rules, everyone = self.rules, range(self.rules.populations)
        rng = np.random.default_rng((rules.seed, self.generation, 3, 1))
        living = self._teachers or [search.ask() for search in self.searches]

        def sample(pool: list[Array], count: int) -> list[Array]:
            return [pool[i] for i in rng.choice(len(pool), min(count, len(pool)), replace=False)]

        line_ups = []
        for k in everyone:
            others = [j for j in everyone if j != k] or [k]
            rivals = sample([one for j in others for one in living[j]], rules.opponents)
            rivals += sample([one for j in others for one in self._halls[j]], rules.hall_of_fame)
            line_ups.append((np.array(rivals), (k, rules.populations) != (1, 2)))
        return line_ups

    def _learn(self, k: int, scores: Array) -> None:
        """From a (candidates, rivals) array of what population k won."""
        search, played = self.searches[k], np.isfinite(scores)
        players, wins = search.ask(), played & (scores > 0)
        losses = -np.where(played, scores, 0).sum(axis=1) / played.sum(axis=1).clip(1)
        if self.rules.sharing:  # the mean score still ranks those who never win
            shares = (wins / wins.sum(axis=0).clip(1)).sum(axis=1)
            losses = np.unique(np.column_stack([-shares, losses]), axis=0, return_inverse=True)[1]
        ranked = search.tell(np.where(played.any(axis=1), losses.ravel(), np.inf))
        order = np.argsort(ranked, kind="stable")
        if self.rules.hall_of_fame and played.any():
            self._halls[k].append(players[order[0]].copy())
        if self.rules.shared_sampling:
            self._teachers.append(players[order[shared_sample(wins[order], self.rules.opponents)]])


def shared_sample(wins: Array, count: int) -> list[int]:
    """Pick rows in turn, each for its wins over the columns that those before it seldom beat.

    >>> shared_sample(np.array([[1, 1, 1, 0, 0], [1, 1, 1, 0, 0], [0, 0, 0, 1, 1]]), 2)
    [0, 2]
    """
    chosen: list[int] = []
    for _ in range(min(count, len(wins))):
        worth = wins @ (1 / (1 + wins[chosen].sum(axis=0)))
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
    return chosen
