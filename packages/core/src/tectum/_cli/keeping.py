"""The file that ``train`` keeps its model in, and what happens when it cannot be written."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

from tectum._cli.notes import Notes
from tectum._cli.report import tell
from tectum._errors import ModelFileError
from tectum._files import save


class Keeper:
    """A disk that is full for a while, or for good, must not cost a long run."""

    def __init__(self, path: Path, epoch: int = 0) -> None:
        self.path, self.epoch = path, epoch
        """How far this very run had come when the file was last written."""
        self._stamp, self._is_failing = self._current_stamp(), False

    def checkpoint(self, model: Any, notes: Notes) -> None:
        # A command that is run again must not trade its earlier result for the start of it.
        if notes.epoch < self.epoch:
            return
        try:
            self._write(model, notes)
        except (ModelFileError, MemoryError) as error:
            if not self._is_failing:
                tell(f"Warning: {error} Training goes on, and every checkpoint tries again.")
            self._is_failing = True

    def finish(self, model: Any, notes: Notes) -> None:
        """Write the file. If that fails, the error names a copy in the temporary folder."""
        try:
            self._write(model, notes)
        except ModelFileError as error:
            raise ModelFileError(f"{error} {self._what_is_left(model, notes)}") from error

    def after_break(self, model: Any, notes: Notes) -> str:
        """Say what is kept of a run that was broken off."""
        if self._is_failing:
            return self._what_is_left(model, notes)
        if self.epoch:
            return f"{self.path} holds the run up to epoch {self.epoch}."
        return "No model was written, as no epoch had ended."

    def _what_is_left(self, model: Any, notes: Notes) -> str:
        is_ours = self.epoch and self._current_stamp() == self._stamp
        kept = f"{self.path} holds the run up to epoch {self.epoch}. " if is_ours else ""
        return kept + self._rescue(model, notes)

    def _write(self, model: Any, notes: Notes) -> None:
        if self._current_stamp() not in (None, self._stamp):
            earlier = Notes.of(self.path)
            if (earlier.recipe, earlier.fingerprint) != (notes.recipe, notes.fingerprint):
                raise ModelFileError(
                    f"Cannot write {self.path}: something else has put another file there since."
                )
        save(model, self.path, notes.export())
        self.epoch, self._stamp, self._is_failing = notes.epoch, self._current_stamp(), False

    def _rescue(self, model: Any, notes: Notes) -> str:
        with contextlib.suppress(OSError, ModelFileError, MemoryError):
            refuge = Path(tempfile.mkdtemp(prefix="tectum-"), self.path.name)
            try:
                save(model, refuge, notes.export())
                return f"The latest model is in {refuge}; move it somewhere safe."
            finally:
                with contextlib.suppress(OSError):
                    refuge.parent.rmdir()  # unless it holds the model
        return "The temporary folder cannot take the model either."

    def _current_stamp(self) -> tuple[int, int] | None:
        try:
            facts = self.path.stat()
        except OSError:
            return None
        return facts.st_ino, facts.st_mtime_ns
