"""The run folder, which appears whole or not at all, and never in the place of another."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from maxent._util.files import exists, scratch
from maxent.corpus.outputs.writer import table_writer
from maxent.errors import MaxentError
from maxent.experiment.data import Data
from maxent.experiment.fitting import Checkpoints
from maxent.experiment.provenance import as_yaml
from maxent.experiment.report import tables
from maxent.experiment.report.page import write_report
from maxent.experiment.results import Result

RUNS = Path("runs")
_UNFINISHED = ".unfinished-"


@dataclass(frozen=True)
class Destination:
    """Where a run's folder is to be written."""

    out: Path | None
    name: str
    """What a fresh folder under runs/ is called, if `out` is not given."""

    @property
    def workplace(self) -> Path:
        """Where unfinished work lies: on the run folder's own file system, so that a rename finishes it."""
        return RUNS if self.out is None else self.out if self.out.is_dir() else self.out.parent

    def check(self) -> None:
        """Refuse a place that cannot take the folder, before any work is wasted."""
        with self._writing():
            out = self.out
            if out and exists(out) and (not out.is_dir() or any(not _is_ours(path) for path in out.iterdir())):
                raise MaxentError(
                    f"{out}: this exists already, and a run never replaces anything. Name a new or empty folder."
                )
            nearest = next(path for path in (self.workplace, *self.workplace.absolute().parents) if path.exists())
            if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
                raise MaxentError(f"{nearest}: cannot make a run folder in here. Name another with --out.")

    def checkpoints(self, fingerprint: str) -> Checkpoints:
        """Return the checkpoints of the experiment that has this fingerprint."""
        return Checkpoints.resumed(self.workplace / f"{_UNFINISHED}{fingerprint[:24]}")

    def write(self, result: Result, data: Data, filled: dict[str, Any], checkpoints: Checkpoints) -> Path:
        """Fill the run folder, and return its path."""
        with self._writing(), scratch(checkpoints.new_draft()) as draft:
            draft.mkdir(parents=True)
            _fill(draft, result, data, filled)
            return self._publish(draft)

    def _publish(self, draft: Path) -> Path:
        if self.out is None:
            names = (RUNS / (self.name if number == 1 else f"{self.name}-{number}") for number in count(1))
            # Renaming fails if another run has filled the folder since.
            return draft.rename(next(path for path in names if not path.exists()))
        self.check()
        if not self.out.exists():
            return draft.rename(self.out)
        # An existing folder may be a mount or the current one, so it is filled and not replaced.
        for path in sorted(draft.iterdir(), key=lambda path: path.name == "results.json"):
            path.rename(self.out / path.name)
        return self.out

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise MaxentError(
                f"{self.out or RUNS}: cannot write the run folder: {error.strerror or error}. Finished fits are kept."
            ) from error


def _is_ours(path: Path) -> bool:
    return path.name.startswith(_UNFINISHED)


def _fill(folder: Path, result: Result, data: Data, filled: dict[str, Any]) -> None:
    texts = {
        "config.yaml": as_yaml(filled),
        "results.json": json.dumps(result.to_dict(), ensure_ascii=False, indent=1, allow_nan=False) + "\n",
        "table.md": tables.markdown(result),
        "table.tex": tables.latex(result),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8", errors="backslashreplace")
    _write_predictions(folder / "predictions.csv", result, data)
    result.model.save(folder / "model.maxent")
    write_report(folder / "report.html", result)


def _write_predictions(path: Path, result: Result, data: Data) -> None:
    def column(values: list[Any]) -> pa.Array:
        lists = result.model.multilabel
        return pa.array([json.dumps(each, ensure_ascii=False) if lists else str(each) for each in values])

    folds = np.repeat(np.arange(1, len(data.splits) + 1), [len(split.test) for split in data.splits])
    rows, truth = data.dataset.documents.row_numbers[data.tested], column(data.truth_of(data.tested))
    order = np.argsort(rows, kind="stable")
    with table_writer(path) as writer:
        for entry in result.variants:
            columns = {
                "variant": pa.repeat(entry.name, len(rows)),
                "row": rows,
                "fold": folds,
                "label": truth,
                "predicted": column(entry.predictions.labels),
                "probability": entry.predictions.probability.round(6),
                "log_loss": entry.evaluation.losses.round(6),
            }
            writer.write(pa.table(columns).take(order))
