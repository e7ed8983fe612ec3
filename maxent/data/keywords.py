"""Keywords: words and phrases that stand for each label, from what users write or from a file."""

import os
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from maxent.data.documents import as_list, as_text
from maxent.errors import MaxentError, SettingError, listed, suggestion, warn
from maxent.labels import LabelEncoder, clean_label, loose_spelling, relabelled, warn_of_look_alikes

NAMES = "names"
_COLUMNS = ("keywords", "keyword", "words", "word", "phrases", "phrase", "terms", "term", "features", "feature", "text")
_BETWEEN_KEYWORDS = re.compile(r"[,;|\n，；、]")
_INSIDE_NAMES = re.compile(r"[_./:>|-]+|(?<=[a-z])(?=[A-Z][a-z])")
_FORMS = "Give names, a list of labels, a mapping such as {billing: [refund, invoice]}, or a file."


def keywords_from(
    given: Any, folder: Path, relabel: Mapping[Any, Any] | None = None
) -> str | dict[Any, list[str]] | None:
    """Return the setting `keywords` as "names", or as each label's phrases. An empty list stands for the name."""
    if given is None or (isinstance(given, str) and given.lower() == NAMES):
        return given and NAMES
    if isinstance(given, str | os.PathLike):
        given = _read(folder / Path(given).expanduser())
    if isinstance(given, bool | int | float) or not len(given := given if isinstance(given, Mapping) else _keys(given)):
        raise SettingError(f"keywords has no labels in it. {_FORMS}")
    found: dict[Any, list[str]] = {}
    for key, value in given.items():
        cells = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
        if (label := clean_label(key)) is None or any(isinstance(cell, Mapping | list) for cell in cells):
            raise SettingError(f"{key!r}: {value!r:.60} is not a label with its words. {_FORMS}", (str(key),))
        phrases = (part.strip() for cell in cells for part in _BETWEEN_KEYWORDS.split(as_text(cell)))
        (label,) = relabelled([key if isinstance(key, bool) else label], relabel)
        found[label] = sorted({*found.get(label, ()), *filter(None, phrases)})
    return found


def _keys(given: Any) -> dict[Any, None]:
    try:
        return dict.fromkeys(as_list(given, "labels"))
    except (MaxentError, TypeError):
        raise SettingError(f"keywords is {given!r:.60}. {_FORMS}") from None


def _read(path: Path) -> Any:
    """Read a YAML or JSON mapping, or a table that has a column of labels and perhaps one of their keywords."""
    from maxent.config.yaml_file import read_yaml
    from maxent.corpus.options import Reading
    from maxent.corpus.reading import read_table
    from maxent.corpus.tables.arrow import folded_name
    from maxent.corpus.tables.columns import LABEL_NAMES
    from maxent.corpus.tables.json_cells import values_of

    if not path.is_file():
        raise SettingError(f"there is no file {path}. {_FORMS}")
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return read_yaml(path).data or {}
    table = read_table(path, Reading())
    labels, words = ([c for c in table.column_names if folded_name(c) in names] for names in (LABEL_NAMES, _COLUMNS))
    if len(labels) != 1 or len(words) != min(table.num_columns - 1, 1):
        raise SettingError(
            f"{path} needs a header with one column named label and one named keywords. It has: "
            f"{listed(table.column_names)}."
        )
    found: dict[Any, list[Any]] = {}
    cells = values_of(table, words[0]) if words else [None] * len(table)
    for row, (label, cell) in enumerate(zip(values_of(table, labels[0]), cells, strict=True), 1):
        if clean_label(label) is not None:
            found.setdefault(label, []).extend(cell if isinstance(cell, list) else [cell])
        elif as_text(cell).strip():
            raise SettingError(f"{path}, row {row}: '{cell}' has no label beside it. Give its label.")
    return found


def words_of_name(label: object) -> str:
    """Return a label's name as ordinary words, such as "card not working" for card_not_working or CardNotWorking."""
    return " ".join(_INSIDE_NAMES.sub(" ", str(label)).split())


def _matching(label: Any, labels: LabelEncoder) -> int | None:
    """Return the number of the label that a key means, whatever its case."""
    alike = [code for code, each in enumerate(labels) if loose_spelling(str(each)) == loose_spelling(str(label))]
    return alike[0] if len(alike) == 1 else labels.code(label)


def new_labels(keywords: Any, found: Collection[Any]) -> list[Any]:
    """Return the labels that only the keywords name, and warn of any that may be a slip for one that rows have."""
    known, named = LabelEncoder(found), list(keywords) if isinstance(keywords, dict) else []
    new = [label for label in named if known.code(label) is None and _matching(label, known) is None]
    warn_of_look_alikes(new, "keywords")
    without_keywords = set(map(str, known)) - set(map(str, named))
    for label in new:
        for near in get_close_matches(str(label), without_keywords, n=1, cutoff=0.85):
            warn(f"keywords has the label '{label}', and the rows have '{near}'. If they are one, spell them alike.")
    return new


def phrases_by_label(keywords: Any, labels: LabelEncoder) -> dict[int, list[str]]:
    """Return the phrases of each label that has keywords, by its number. An empty list stands for the name."""
    found: dict[int, list[str]] = {}
    for label, phrases in (keywords if isinstance(keywords, dict) else dict.fromkeys(labels, ())).items():
        if (code := labels.code(label)) is None and (code := _matching(label, labels)) is None:
            message = f"there is no label '{label}'. {suggestion(label, map(str, labels))} Or add it to labels."
            raise SettingError(message, ("keywords", str(label)))
        found.setdefault(code, []).extend(phrases)
    return dict(sorted(found.items()))
