"""Reading a word list: a phrase on each line, perhaps with its category or score."""

import csv
import re
from pathlib import Path
from typing import Any

from maxent.errors import MaxentError, SettingError
from maxent.unicode import normal_form

_PHRASE_HEADINGS = ("word", "words", "phrase", "term", "token")
_VALUE_HEADINGS = ("category", "class", "label", "polarity", "score", "sentiment", "value", "weight")
_SCORE = r"[-+−]?\d*[.,]?\d+([eE][-+]?\d+)?"


def _rows(path: Path) -> list[list[str]]:
    """The cells of each line, without comments, empty cells or a header."""
    from maxent.corpus import Reading, read_batches

    try:
        lines = [line or "" for table in read_batches(path, Reading(format="lines")) for line in table[0].to_pylist()]
    except MaxentError as error:
        raise SettingError(str(error), ("file",)) from None
    lines = [normal_form(line) for line in lines if line.strip(" \t,;") and not line.startswith(("# ", "; ", "sep="))]
    separator = next((mark for mark in "\t;," if 2 * sum(mark in line for line in lines) > len(lines)), "\t")
    quoting: Any = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
    try:
        cells = list(csv.reader(lines, delimiter=separator, skipinitialspace=True, quoting=quoting, strict=True))
    except csv.Error as error:
        raise SettingError(f"{path}: {error}. Check its quotes, or separate the values with tabs.", ("file",)) from None
    rows = [filled for row in cells if (filled := [cell.strip() for cell in row if cell.strip()])]
    header = [cell.casefold() for cell in rows[0]] if rows else []
    if len(header) == 2 and header[0] in _PHRASE_HEADINGS and not re.fullmatch(_SCORE, header[1]):
        return rows[1:]
    if len(header) == 2 and header[1] in _PHRASE_HEADINGS and header[0] in _VALUE_HEADINGS:
        return [row[::-1] for row in rows[1:]]
    return rows[1:] if len(header) == 2 and header[1] in _VALUE_HEADINGS else rows


def read_lexicon(path: Path) -> dict[str, Any]:
    """The option of `lexicon` that stands for the file: `entries` or `scores`."""
    from maxent.corpus.labels import warn_of_look_alikes

    if not (rows := _rows(path)):
        raise SettingError(f"{path} has no phrases. Give one a line.", ("file",))
    if all(len(row) == 1 for row in rows):
        return {"entries": {path.stem: [row[0] for row in rows]}}
    if odd := next((row for row in rows if len(row) != 2), None):
        raise SettingError(
            f"{path}: the line with '{odd[0]}' has {len(odd)} values. Give each line a phrase and one category or "
            "score, or give every line a phrase alone.",
            ("file",),
        )
    unscored = [row for row in rows if not re.fullmatch(_SCORE, row[1])]
    if not unscored:
        return {"scores": {phrase: float(value.replace(",", ".").replace("−", "-")) for phrase, value in rows}}
    if 2 * len(unscored) <= len(rows):
        phrase, value = unscored[0]
        raise SettingError(
            f"{path}: '{phrase}' has '{value}' where other lines have a number. Mend that line.", ("file",)
        )
    entries: dict[str, list[str]] = {}
    for phrase, category in rows:
        entries.setdefault(category, []).append(phrase)
    warn_of_look_alikes(list(entries), str(path))
    return {"entries": entries}
