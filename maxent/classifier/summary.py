"""What a model remembers of its training."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypeVar, get_origin

T = TypeVar("T")
_STORED_AS, _FIELD_OF = {"inverse_temperature": "sharpness"}, {"sharpness": "inverse_temperature"}


@dataclass(frozen=True)
class Constraint:
    """A feature's count in the training rows, and the count that the model expects there."""

    feature: str
    label: Any
    """None for a joint feature."""
    observed: float
    expected: float


@dataclass(frozen=True)
class HeldOut:
    """How a model trained in the same way did on training rows that it had not seen."""

    documents: int
    metric: str
    score: float
    low: float
    high: float
    majority: float | None
    """The accuracy of always giving the label that was commonest in training, among a row's candidates."""


@dataclass(frozen=True)
class Abstention:
    """A promise of precision: predictions whose probability is below `threshold` are marked as uncertain."""

    goal: float
    threshold: float | None
    """None if the held-out rows support no promise. Every prediction is then uncertain."""
    coverage: float
    """The share of held-out rows at or above the threshold."""
    precision: float | None
    """The share of those that were right."""
    by_label: tuple[tuple[int, int], ...] = field(default=(), repr=False)
    """For each label, how many of those rows were given it, and how many of them rightly."""


@dataclass(frozen=True)
class Recall:
    """A goal of recall for one label, and the change to the model's decisions that meets it."""

    label: Any
    goal: float
    cut: float
    """What the label's probability is multiplied by in a decision or, with several labels a row, its threshold."""
    is_promised: bool
    """Whether the held-out rows were enough to bound the recall at the goal."""
    recall: float | None = None
    """On those rows, as is the label's precision, which is what the goal costs."""
    precision: float | None = None


@dataclass(frozen=True)
class Reference:
    """What a model made of some ordinary rows that it had not seen, with which `monitor` compares new ones."""

    documents: int
    given: tuple[int, ...] = field(repr=False)
    """How many were given each label."""
    doubted: tuple[int, ...] = field(repr=False)
    """How many of those had a probability below `doubt`."""
    doubt: float
    uncertain: int
    unfamiliar: int
    """With those that had no evidence."""


@dataclass(frozen=True)
class Summary:
    """The record of a model's training, which users read as `model.training`."""

    documents: int
    solver: str
    status: str
    iterations: int
    l1: float
    l2: float
    pairs: str
    objective: float
    gap: float
    log_likelihood: float
    entropy: float
    """Of the label given the document, in nats for each training row."""
    constraints: tuple[Constraint, ...] = field(repr=False)
    """Those whose two counts differ most."""
    inverse_temperature: float = 1.0
    """What calibration multiplied the weights by. The figures above are for the weights before that, and any blend."""
    blend: dict[str, float] = field(default_factory=dict, repr=False)
    """The coefficient of each further component of the weights, by its name."""
    held_out: HeldOut | None = None
    abstention: Abstention | None = None
    least_familiarity: float = 0.0
    """Documents that are less like the training rows than this are marked as unfamiliar."""
    label_counts: tuple[float, ...] = field(default=(), repr=False)
    """How many training rows each label had, by row weights scaled to a mean of 1. A version-1 file has none."""
    blank_gets_prior: bool = False
    """Whether a document with no evidence gets the labels' shares. If training had many such, the bias answers."""
    class_weights: tuple[float, ...] = field(default=(), repr=False)
    """In a calibrated model that was given class weights, what each probability is multiplied by to choose a label."""
    settings: dict[str, Any] = field(default_factory=dict, repr=False)
    """The seed, the solver's settings, and every other that was given, apart from the features and the machine's."""
    fingerprint: str | None = field(default=None, repr=False)
    """The SHA-256 of the training rows' text, labels and the other cells that built-in features read."""
    recall: tuple[Recall, ...] = ()
    reference: Reference | None = field(default=None, repr=False)
    unlabelled: int = 0
    """How many of `documents` had no label, and were trained on with a guessed one."""
    keywords: int = 0
    """How many of `documents` were keywords."""

    def to_dict(self) -> dict[str, Any]:
        """Return the summary as JSON can hold it, under the keys of a model file."""
        return {_STORED_AS.get(key, key): value for key, value in asdict(self).items()} | {
            "constraints": [asdict(constraint) for constraint in self.constraints]
        }

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> "Summary":
        """Rebuild a summary from a model file's record, whose values must have the declared types."""
        stored = {_FIELD_OF.get(key, key): value for key, value in stored.items()}
        nested: dict[str, Any] = {
            "constraints": tuple(_built(Constraint, each) for each in stored["constraints"]),
            "held_out": stored["held_out"] and _built(HeldOut, stored["held_out"]),
            "abstention": stored["abstention"] and _built(Abstention, stored["abstention"]),
            "recall": tuple(_built(Recall, each) for each in stored.get("recall", ())),
            "reference": stored.get("reference") and _built(Reference, stored["reference"]),
        }
        nested |= {key: tuple(map(float, stored.get(key, ()))) for key in ("label_counts", "class_weights")}
        return _built(Summary, stored | nested)


def _tupled(value: Any) -> Any:
    return tuple(map(_tupled, value)) if isinstance(value, list) else value


def _built(kind: type[T], values: dict[str, Any]) -> T:
    """Return a dataclass from a file's values, which must have the declared types."""
    built: Any = kind(**{key: _tupled(value) for key, value in values.items()})
    for each in fields(built):
        declared: Any = each.type
        value = getattr(built, each.name)
        wanted = get_origin(declared) if get_origin(declared) in (tuple, dict) else declared
        if not (wanted is Any or isinstance(value, wanted) or (type(value) is int and isinstance(0.0, wanted))):
            raise TypeError(f"{each.name} in the record of training")
    result: T = built
    return result
