"""The columns in which `suggest` and `predict --fill` say how a row came by its label, and which training reads."""

from collections.abc import Iterable, Sequence
from typing import Any

from maxent.errors import counted, warn
from maxent.labels import clean_label

PICKED_BY, PROPOSED, FILLED = "picked_by", "proposed_label", "filled_label"
# The values of PICKED_BY.
BY_MODEL, BY_CHANCE = "model", "chance"


def marks_among(columns: Iterable[object]) -> list[str]:
    """Return the columns that are marks, and so neither features nor labels."""
    own = {str(name).strip().casefold(): str(name) for name in columns}
    return [own[name] for name in (PICKED_BY, PROPOSED, FILLED) if name in own]


def unconfirmed(guesses: Iterable[object], labels: Iterable[object], source: str) -> list[bool]:
    """Mark the rows whose label is still the guess in their FILLED cell, and warn of them.

    Trained on as labels, guesses would hand the held-out rows' labels back to the model that is to be tested on them.
    """
    found = [
        clean_label(guess) is not None and str(clean_label(guess)) == str(clean_label(label))
        for guess, label in zip(guesses, labels, strict=True)
    ]
    if count := sum(found):
        warn(
            f"{source}: took {counted(count, 'label')} as blank, because column '{FILLED}' shows that a model guessed "
            "them. To confirm a guess, clear its cell in that column."
        )
    return found


def without_guesses(guesses: Iterable[object], labels: Sequence[Any], source: str) -> list[Any]:
    """Return the labels, with None in place of each that is `unconfirmed`."""
    guessed = unconfirmed(guesses, labels, source)
    return [None if is_guess else label for label, is_guess in zip(labels, guessed, strict=True)]
