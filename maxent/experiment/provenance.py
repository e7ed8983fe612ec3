"""What a run's figures depend on: versions, the corpus, and the users' code."""

import hashlib
import inspect
import platform
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import maxent
from maxent.config.settings import Settings
from maxent.experiment.data import Data
from maxent.features.plugins.functions import Candidates, JointFeature
from maxent.training.design import functions_of
from maxent.training.placement import store_for

_ROWS_AT_ONCE = 4096


def versions(baselines: bool) -> dict[str, str]:
    libraries = ["numpy", "numba", "scipy", "pyarrow", *["scikit-learn"] * baselines]
    return {"maxent": maxent.__version__, "python": platform.python_version()} | {n: version(n) for n in libraries}


def digest(parts: Iterable[Any]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        content = np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else ascii(part).encode()
        hashed.update(hashlib.sha256(content).digest())
    return hashed.hexdigest()


def corpus_fingerprints(data: Data) -> dict[str, str]:
    """Of each split's cells and labels, whatever the file's format, encoding or place."""

    def contents(rows: Any) -> Iterable[Any]:
        table: pa.Table = data.dataset.documents.items.slice(int(rows[0]), len(rows))
        yield data.truth_of(rows)
        for start in range(0, len(table), _ROWS_AT_ONCE):
            yield table.slice(start, _ROWS_AT_ONCE).to_pydict()

    return {split: digest(contents(rows)) for split, rows in data.rows.items()}


def extract_features(data: Data, variants: list[Settings]) -> str:
    """Run all the variants' functions in one pass over the text, and give a fingerprint of them.

    A plug-in can change through a module or a file that it reads, so its output counts as well as its source.
    """
    dataset, train = data.dataset, data.rows["train"]
    functions = [function for settings in variants for function in functions_of(dataset, settings)]
    plain = [each for each in functions if not isinstance(each, JointFeature)]
    crossed = [each.fitted(dataset.documents, train) for each in plain]
    restrictions = [each.candidates for each in variants if each.candidates]
    # Features that go to disk or to a cluster are extracted there, and only their plug-ins' source is known here.
    variants = [each for each in variants if store_for(dataset, each, functions_of(dataset, each)) is None]
    held = [function for settings in variants for function in functions_of(dataset, settings)]
    dataset.extraction.blocks_of([crossed[i] for i, function in enumerate(plain) if function in held])
    parts: list[Any] = [function.spec() for function in crossed]
    plugins = [plugin for function in functions for plugin in function.plugins()]
    extractions = [dataset.extraction] if plugins else []
    for settings in variants:
        candidates = Candidates(settings.candidates, dataset.targets.labels) if settings.candidates else None
        if candidates:
            parts.append(dataset.candidate_mask(candidates))
        joint = [each for each in functions_of(dataset, settings) if isinstance(each, JointFeature)]
        if shared := [replace(each, labels=dataset.targets.labels, candidates=candidates) for each in joint]:
            dataset.joint_extraction.blocks_of(shared)
            extractions.append(dataset.joint_extraction)
    for extraction in dict.fromkeys(extractions):
        parts += [extraction.numbers, extraction.counts, extraction.spans]
    for plugin in [*plugins, *restrictions]:
        parts.append(plugin.mark)
        with suppress(OSError, TypeError):  # A function from a notebook has no file.
            parts.append(Path(inspect.getfile(plugin.target)).read_bytes())
    return digest(parts)
