"""Finished fits on disk, so that a killed experiment can go on."""

import hashlib
import json
import secrets
import shutil
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from maxent._util.files import replacing
from maxent.experiment.outcomes import Outcome, Predictions


@dataclass(frozen=True)
class Checkpoints:
    folder: Path
    """Named after the experiment's fingerprint, so that no other experiment finds these fits."""
    stale_drafts: tuple[Path, ...]
    """Those of killed runs. A draft that appears later belongs to a run of the same experiment that is still going."""

    @staticmethod
    def resumed(folder: Path) -> "Checkpoints":
        """Take over whatever earlier runs have left in `folder`."""
        return Checkpoints(folder, tuple(folder.glob("draft-*")))

    def new_draft(self) -> Path:
        """Name a draft of the run folder. It lies among the fits, so that a run that resumes them finds it."""
        return self.folder / f"draft-{secrets.token_hex(6)}"

    def load(self, key: object) -> Outcome | None:
        try:
            with self._path(key).open("rb") as file, np.load(file) as stored:
                predictions = Predictions(*(stored[name] for name in Predictions._fields))
                return Outcome(predictions, *json.loads(stored["rest"].tobytes()))
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def save(self, key: object, outcome: Outcome) -> None:
        rest = np.frombuffer(json.dumps([outcome.record, outcome.mistakes]).encode(), np.uint8)
        with replacing(self._path(key)) as draft, draft.open("wb") as file:
            np.savez(file, rest=rest, **outcome.predictions._asdict())

    def clear(self) -> None:
        for draft in self.stale_drafts:
            shutil.rmtree(draft, ignore_errors=True)
        for path in [*self.folder.glob("*.npz"), *self.folder.glob(".*.partial")]:
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()

    def _path(self, key: object) -> Path:
        return self.folder / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:24]}.npz"
