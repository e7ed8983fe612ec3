"""What the report shows of each label: its scores, its confusions with their messages, and its strongest words."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from maxent.classifier.inspection import Inspection, Strength
from maxent.evaluation.metrics import LabelScores
from maxent.experiment.mistakes import Mistake, excerpt, mistakes_of
from maxent.experiment.results import Result

# The page quotes about this many messages, which are shared out evenly among the confusions. Each has at least one, up
# to the second figure, and no more than the third.
_MESSAGES, _MOST_MESSAGES, _MOST_EACH = 3000, 20_000, 50


@dataclass
class Confusion:
    """The rows of one label that were given another. With several labels a row, one of the two is None."""

    true: int | None
    given: int | None
    count: int = 0
    messages: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class LabelSection:
    """One label's part of the report. Other labels appear in it by their numbers."""

    number: int
    scores: LabelScores
    ok: tuple[int, int]
    """How many answers that were marked ok gave it, and how many rightly."""
    words: list[Strength] | None
    """None if the model lacks the label."""
    confusions: list[Confusion] = field(default_factory=list)
    """Those that are listed under it, the commonest first."""
    taken_from: list[Confusion] = field(default_factory=list)
    """With one label a row, those of other labels' rows that were given this one."""
    instead: list[tuple[int, int]] = field(default_factory=list)
    """With several labels a row, the labels that were wrongly given where it was missed, and how often."""

    @property
    def mistakes(self) -> int:
        return sum(each.count for each in self.confusions)


def label_sections(result: Result, inspection: Inspection) -> list[LabelSection]:
    """Return a section for every label: the weakest first, and last those that no tested row has."""
    entry, scores = result.chosen, result.evaluation
    counts, mistakes = scores.label_counts(entry.predictions.is_ok).tolist(), mistakes_of(entry.predictions, scores)
    sections = [
        LabelSection(number, own, tuple(counts[number]), inspection.words.get(label))
        for number, (label, own) in enumerate(scores.per_label.items())
    ]
    for confusion in sorted(_confusions(result, mistakes), key=lambda each: -each.count):
        owner = confusion.given if confusion.true is None else confusion.true
        assert owner is not None
        sections[owner].confusions.append(confusion)
        if confusion.true is not None and confusion.given is not None:
            sections[confusion.given].taken_from.append(confusion)
    for (missed, given), count in _swaps(mistakes).most_common():
        sections[missed].instead.append((given, count))
    return sorted(sections, key=lambda each: (not each.scores.support, each.scores.f1, -each.scores.support))


def _swaps(mistakes: list[Mistake]) -> Counter[tuple[int, int]]:
    """Count the rows of several labels in which one was missed while another was wrongly given."""
    spurious = defaultdict[int, list[int]](list)
    for each in mistakes:
        if each.true is None and each.given is not None:
            spurious[each.position].append(each.given)
    missed = ((each.position, each.true) for each in mistakes if each.given is None and each.true is not None)
    return Counter((label, other) for position, label in missed for other in spurious[position])


def _confusions(result: Result, mistakes: list[Mistake]) -> list[Confusion]:
    """Group the mistakes, and quote the first messages of each group."""
    labels, found = result.evaluation.labels, dict[tuple[int | None, int | None], Confusion]()
    for each in mistakes:
        found.setdefault((each.true, each.given), Confusion(each.true, each.given)).count += 1
    quoted = mistakes[: min(max(_MESSAGES, len(found)), _MOST_MESSAGES)]
    documents, answers = result.tested[np.array([each.position for each in quoted], int)], result.chosen.predictions
    explained = {(each["row"], str(each["true"]), str(each["given"])): each for each in result.chosen.mistakes}
    for each, row, text in zip(quoted, documents.row_numbers.tolist(), documents.shown(), strict=True):
        if len(messages := found[each.true, each.given].messages) < _MOST_EACH:
            true, given = (str(None if code is None else labels[code]) for code in (each.true, each.given))
            shown = explained.get((row, true, given)) or {"pieces": excerpt([(text, 0.0)]), "words": []}
            answer = answers.labels[each.position] if answers.chosen.independent else None
            messages.append(shown | {"row": row, "probability": each.probability, "answer": answer})
    return list(found.values())
