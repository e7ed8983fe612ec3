"""`maxent.run`: from a config to a run folder."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from maxent._util.memory import require_memory
from maxent.classifier.predictions import MOST_HELD_LABELS
from maxent.errors import MaxentError, SettingError
from maxent.experiment import provenance
from maxent.experiment.baselines import MAJORITY, require_scikit_learn
from maxent.experiment.config.loading import Config, ConfigSource, load_config
from maxent.experiment.config.schema import SPLITS
from maxent.experiment.config.variants import ablations, require_distinct_names, variants_of
from maxent.experiment.data import data_of
from maxent.experiment.fitting import Fitter
from maxent.experiment.folder import Destination
from maxent.experiment.provenance import filled_config
from maxent.experiment.results import Result
from maxent.experiment.scoring import choose_variant, entries_of, result_of
from maxent.model.train import with_client
from maxent.solvers.minimize import warn_unless_converged
from maxent.training.features import extract_together, functions_of


def run(config: ConfigSource = None, /, out: str | os.PathLike[str] | None = None, **keys: Any) -> Result:
    """Run the experiment in a YAML file or a dict. Keywords take the place of its keys.

    The run folder is `out`, which must be new or empty, or else a fresh one under runs/.
    """
    return run_config(load_config(config, (), **with_client(keys)), out)


def run_config(config: Config, out: str | os.PathLike[str] | None = None) -> Result:
    """Run the experiment in a loaded config, and write its folder."""
    name = config.origin.path.stem if config.origin.path else config.settings.corpus.name or "run"
    if not isinstance(out, str | os.PathLike | None):
        raise MaxentError(f"out is {out!r}, but should be the path of a new or empty folder.")
    destination = Destination(None if out is None else Path(out), name)
    destination.check()
    with config.locating():
        return _run(config, destination)


def _run(config: Config, destination: Destination) -> Result:
    settings, variants = config.settings, variants_of(config)
    baselines: list[str] = list(dict.fromkeys([*settings.baselines, MAJORITY]))
    shares = sorted(set(settings.learning_curve) - {1.0}, reverse=True)
    require_scikit_learn(baselines)
    if settings.corpus.name is None and settings.corpus.train is None:
        raise SettingError("there is no corpus. Add 'corpus: {train: FILE}' or 'corpus: {name: NAME}'.", ("corpus",))
    compared = [variant.settings for variant in variants]
    corpora = {split: corpus for split in SPLITS if (corpus := config.read(split, compared)) is not None}
    data = data_of(corpora, settings.evaluation, compared)
    filled = filled_config(config, corpora["train"], data, variants)
    if settings.ablate:
        variants += ablations(variants[0], functions_of(data.dataset, variants[0].settings))
    require_distinct_names([*(variant.name for variant in variants), *baselines])
    sets = len(variants) * (2 + len(shares)) + 2 * len(baselines)
    size = 8 * sets * len(data.tested) * min(len(data.dataset.targets.labels), MOST_HELD_LABELS)
    require_memory(size, "Keeping every variant's probabilities", "Use fewer variants or repeats, or held_out.")

    versions, fingerprints = provenance.versions(len(baselines) > 1), provenance.corpus_fingerprints(data)
    extract_together(data.dataset, every := [variant.settings for variant in variants], data.rows["train"])
    features = provenance.features_fingerprint(data, every)
    checkpoints = destination.checkpoints(
        provenance.digest([filled | {"threads": None}, versions, fingerprints, features])
    )
    fitter = Fitter(data, variants, checkpoints)
    fitter.run(baselines, shares, final=True)
    entries = entries_of(fitter, baselines, shares)
    chosen = variants[choose_variant(data, entries)[0]]
    result = result_of(destination.name, fitter, entries, fitter.final(chosen), chosen.settings.threads)
    warn_unless_converged(result.model.training.status, result.model.training.solver)

    kinds = {fit["pairs"] for entry in result.variants for fit in entry.fits} | {result.model.training.pairs}
    if len(kinds) == 1 and "pairs" in filled:
        filled["pairs"] = kinds.pop()
    sources = {
        split: {"source": Path(each.source).name, "documents": len(each), "sha256": fingerprints[split]}
        for split, each in corpora.items()
    }
    result = replace(
        result,
        notes=(*corpora["train"].notes, *result.notes),
        provenance={"seed": compared[0].seed, "versions": versions, "corpus": sources, "resumed_fits": fitter.resumed},
    )
    folder = destination.write(result, data, filled, checkpoints)
    checkpoints.clear()
    return replace(result, folder=folder)
