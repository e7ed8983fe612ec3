"""The keys that an experiment adds to those of training."""

import json
from dataclasses import fields
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from maxent.config.settings import AnyCase, Listed, Schema, Settings
from maxent.corpus.options import Reading

SPLITS = ("train", "dev", "test")
Share = Annotated[float, Field(gt=0, lt=1)]
Metric = Literal["accuracy", "macro_f1", "micro_f1", "log_loss"]
Baseline = Literal["majority", "naive_bayes", "lda", "least_squares"]


class CorpusSettings(Schema, Reading):  # type: ignore[misc]
    """Where the labelled documents are, and how to read them."""

    name: str | None = None
    """A corpus under MAXENT_CORPORA or in the catalogue, with whatever dev and test splits it has."""
    train: Any = None
    """The training rows: a file, a folder, a glob, or a list of them."""
    dev: Any = None
    """Rows on which to choose among the variants."""
    test: Any = None
    """Rows on which to report, and never to choose."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.name is not None and (files := [split for split in SPLITS if getattr(self, split) is not None]):
            raise ValueError(f"corpus has both name and {files[0]}. Give a name, or files.")
        return self

    @property
    def reading(self) -> Reading:
        return Reading(**{field.name: _builtin(getattr(self, field.name)) for field in fields(Reading)})


def _builtin(value: Any) -> Any:
    return [str(each) for each in value] if isinstance(value, list) else str(value) if isinstance(value, str) else value


class EvaluationSettings(Schema):
    """Which rows are tested. By default the corpus's test split or, if it has none, five folds."""

    folds: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Cross-validate on this many stratified folds of the training rows."""
    repeats: Annotated[int, Field(ge=1, le=100)] = 1
    """Deal the folds this many times."""
    held_out: Share | None = None
    """Test once, on this share of the training rows."""
    group: str | None = None
    """A column, such as the customer. Rows that share a value are never on both sides of a fold."""
    time: str | None = None
    """A column of numbers or ISO dates. Each fold is then trained on the rows before it."""
    duplicates: Annotated[Literal["together", "apart"], AnyCase] = "together"
    """Whether copies of a text stay in one fold."""
    metric: Annotated[Metric, AnyCase] | None = None
    """What variants are compared on: accuracy by default, or micro_f1 with several labels a row."""

    @model_validator(mode="after")
    def _has_one_method(self) -> Self:
        if self.held_out and (self.folds or self.time or self.repeats > 1):
            other = "folds" if self.folds else "time" if self.time else "repeats"
            raise ValueError(f"held_out makes one random split, so it cannot go with {other}. Remove one of them.")
        if self.time and self.repeats > 1:
            raise ValueError("folds in time order are the same every time, so they cannot be repeated. Remove repeats.")
        return self

    @property
    def divides_training_rows(self) -> bool:
        """Whether the test rows are to be taken from the training rows."""
        return bool(self.folds or self.held_out or self.time or self.repeats > 1 or self.duplicates == "apart")


def _shares(value: Any) -> Any:
    """Turn `true` into the usual shares of a learning curve, and `false` into none."""
    word = str(value).lower()
    return [0.1, 0.25, 0.5] if word == "true" else [] if word in ("false", "none") else value


class Experiment(Settings):
    """A maxent config file."""

    corpus: CorpusSettings = CorpusSettings()
    """Where the labelled documents are, and how to read them."""
    evaluation: EvaluationSettings = EvaluationSettings()
    """Which rows are tested."""
    compare: dict[str, list[Any] | dict[str, Any]] = Field(default_factory=dict)
    """For any training key, a list of values or a mapping from names to values. Every combination is a variant."""
    ablate: bool = False
    """Also try the first variant without each of its feature functions in turn."""
    learning_curve: Annotated[
        list[Annotated[float, Field(gt=0, le=1)]], BeforeValidator(_shares, json_schema_input_type=bool | list[float])
    ] = Field(default_factory=list)
    """Also train each variant on these shares of the training rows; true means 0.1, 0.25 and 0.5."""
    baselines: Annotated[list[Annotated[Baseline, AnyCase]], Listed] = Field(default_factory=list)
    """Other classifiers to run on the first variant's features. The majority label always is."""


def json_schema() -> str:
    """Return the JSON Schema of a config file, for editors. configs/schema.json holds a copy."""
    return json.dumps(Experiment.model_json_schema(), indent=1, ensure_ascii=False) + "\n"


EXPERIMENT_KEYS = tuple(key for key in Experiment.model_fields if key not in Settings.model_fields)
