"""The one schema behind config files, Python keywords and --set."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from maxent.config.validation import setting_error


def _listed(value: Any) -> Any:
    """Return a value as a list, where one item stands for a list of one."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return value if value is None or isinstance(value, list | tuple | range) else [value]


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _switched(value: Any) -> Any:
    """Return true or false for those words, which YAML leaves as text in a key that also takes paths."""
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


Listed = BeforeValidator(_listed)
AnyCase = BeforeValidator(_lower)
Strength = Annotated[float, Field(ge=0)]
Count = Annotated[int, Field(ge=1)]


class Schema(BaseModel):
    """The base of every group of settings, which are frozen and refuse unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Validate, raising a SettingError that carries the key's path."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise setting_error(error, cls, given) from None


class SolverSettings(Schema):
    """What `maxent.fit` takes."""

    loss: Annotated[str, AnyCase] = "auto"
    """multiclass, multilabel or soft. auto goes by whether each row has a label, a list of them or a dict of shares."""
    solver: Annotated[str, AnyCase] = "auto"
    """auto, dual, lbfgs, owlqn, pss, glmnet, newton-cg, irls, bfgs, dfp, gd, gis or iis."""
    l1: Strength = 0.0
    """The strength of the L1 penalty, which makes weights exactly 0."""
    l2: Strength | None = None
    """The strength of the Gaussian prior, 1/σ² or 1/C. It is 0 when only l1 is given."""
    tol: Annotated[float, Field(ge=0, lt=1)] = 1e-4
    """Stop when F is within this share of its optimum."""
    max_iter: Count = 1000
    """Stop after this many iterations."""
    bias: bool = True
    """Whether there is a predicate that is always 1."""
    pairs: Annotated[Literal["auto", "all", "observed", "reference"], AnyCase] = "auto"
    """Which (predicate, label) pairs have a weight."""
    labels: Annotated[list[Any] | None, Listed] = None
    """Every label, when some do not occur in training."""
    class_weights: Literal["balanced"] | dict[Any, Strength] | None = None
    """A weight for the rows of each label, or balanced, which gives every label the same total."""
    row_weights: Any = None
    """A column that holds each row's weight; in Python, also the weights themselves."""
    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    """How many cores to use; all of them by default. It never changes the result."""
    seed: Annotated[int, Field(ge=0)] = 0
    """For the order of rows and for splits."""


class Select(Schema):
    """Keep only the best predicates, judged on the training rows."""

    by: Annotated[Literal["count", "chi2", "information_gain"], AnyCase] = "chi2"
    keep: Count


class Settings(SolverSettings):
    """What `maxent.train` takes."""

    features: Annotated[list[Any] | None, Listed] = None
    """Feature functions, each a name or a name with options."""
    plugins: Annotated[list[Any], Listed] = Field(default_factory=list)
    """Python files or modules with your own feature functions."""
    weighting: Annotated[Literal["binary", "count", "tfidf", "informative"], AnyCase] = "informative"
    """How counts of text features become values."""
    min_count: Count | None = None
    """The fewest training documents that a predicate must be in, for functions that do not set their own."""
    select: Select | None = None
    pairs: Annotated[Literal["auto", "all", "observed", "reference", "sampled"], AnyCase] = "auto"  # type: ignore[assignment]
    """Which (predicate, label) pairs have a weight. sampled is the quick, inexact fit that auto gives many labels."""
    candidates: Any = None
    """A plug-in that gives the labels that a document may take."""
    l2: Strength | Annotated[Literal["auto"], AnyCase] | None = None  # type: ignore[assignment]
    """The strength of the Gaussian prior, 1/σ² or 1/C, or auto to choose it on held-out rows. It is auto by default,
    and 0 when only l1 is given."""
    calibrate: bool | None = None
    """Rescale the scores so that probabilities hold on held-out rows. On by default when l2 is auto."""
    blend: bool | None = None
    """Mix naive Bayes and centroid weights into the model as far as held-out rows favour them. On by default when
    the scores are calibrated, the weighting is informative, and no solver or l1 is named."""
    precision: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Mark predictions as uncertain below the probability at which this share of the rest is right."""
    recall: dict[Any, Annotated[float, Field(gt=0, lt=1)]] | None = None
    """For some labels, the share of their rows that must be given them, as in {spam: 0.95}."""
    min_probability: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Mark predictions as uncertain below this probability. With several labels a row, give no label below it."""
    relabel: dict[Any, Any] | None = None
    """New names for some labels, in training and in evaluation. Labels that get the same name are merged."""
    strip: Annotated[list[Annotated[Literal["html", "quotes", "signatures"], AnyCase]] | None, Listed] = None
    """What to remove from the text before any feature reads it, in training and in prediction."""
    group: Any = None
    """A column, such as the thread or the customer; in Python, also a value for each row. Rows that share a value are
    never on both sides of a held-out split."""
    time: Any = None
    """A column of numbers or ISO dates; in Python, also a value for each row. The held-out rows are the latest."""
    picked_by: Any = None
    """A column; in Python, also a value for each row. Rows where it says model, as `suggest` marks the hard ones, are
    never held out. By default it is the column picked_by, if there is one."""

    unlabelled: Annotated[Any, BeforeValidator(_switched)] = None
    """true to learn from the rows whose label is blank, or files of more such rows; in Python, also the documents.
    It is true by default with keywords, teacher or label_shares."""
    keywords: Any = None
    """Words and phrases for each label: names for the labels' own names, a list of labels, a mapping, or a file."""
    teacher: Any = None
    """A sentence model that helps to label the unlabelled rows, and is not saved: its name, or embedding's options."""
    label_shares: dict[Any, Strength] | None = None
    """Each label's share of the unlabelled rows. By default the shares are estimated."""

    storage: Annotated[str, AnyCase] = "auto"
    """Where the corpus's features are kept while training: memory or disk. auto moves a large corpus to disk."""
    scheduler: Any = None
    """The address of a Dask scheduler, whose workers then share the rows. In Python, also a client."""

    @property
    def reserved_columns(self) -> list[str]:
        """The columns that describe rows, and are no default features."""
        return [each for each in (self.row_weights, self.group, self.time, self.picked_by) if isinstance(each, str)]

    @property
    def stripped(self) -> tuple[str, ...]:
        """What is removed from the text, in a fixed order."""
        return tuple(sorted(set(self.strip or ())))

    @property
    def uses_unlabelled(self) -> bool:
        """Whether rows with no label are learnt from."""
        if self.unlabelled is None:
            return any(each is not None for each in (self.keywords, self.teacher, self.label_shares))
        return self.unlabelled is not False

    @property
    def needs_more_rows(self) -> bool:
        """Whether any setting asks for more than the labelled rows."""
        return self.uses_unlabelled or any(
            each is not None for each in (self.keywords, self.teacher, self.label_shares)
        )
