"""Which columns hold the text and the label."""

import unicodedata
from collections.abc import Collection, Sequence

import pyarrow as pa

from maxent.corpus.messages import listed
from maxent.corpus.options import Reading, as_names
from maxent.corpus.tables import is_list, is_text
from maxent.errors import MaxentError
from maxent.unicode import normal_form

# The plainest name settles the choice. Any other does so only if it is the table's one name of that kind.
TEXT_NAMES = (
    *("text", "texts", "body", "content", "message", "review", "comment", "sentence", "document", "description"),
    *("subject", "title", "headline", "tweet", "question", "query", "utterance", "summary", "abstract", "sms"),
    *("texte", "texto", "testo", "текст", "文本", "内容", "评论"),
)
LABEL_NAMES = (
    *("label", "labels", "class", "category", "categories", "target", "intent", "sentiment", "topic", "tag", "tags"),
    *("queue", "polarity", "kategorie", "catégorie", "categoría", "etiqueta", "метка", "标签", "类别"),
)
_SAMPLE_ROWS = 2000


def folded(name: str) -> str:
    """A column name as it is compared."""
    return normal_form(name).strip().casefold()


def is_number(cell: str) -> bool:
    return cell.strip().lstrip("+-").replace(".", "", 1).isdecimal()


def word_count(cell: str) -> int:
    """Roughly how many words a cell has, with two wide characters to a word in scripts that use no spaces."""
    start = cell[:200]
    return max(len(start.split()), sum(unicodedata.east_asian_width(char) == "W" for char in start) // 2)


def is_categorical(cells: Sequence[str]) -> bool:
    """Whether the cells are a few short values, repeated."""
    distinct = set(cells)
    return 0 < len(distinct) <= len(cells) / 2 and all(len(cell) <= 80 for cell in distinct)


def is_prose(cells: Sequence[str]) -> bool:
    """Whether the cells are mostly several words with letters in them, as times and amounts are not."""
    some = cells[:: len(cells) // 100 + 1]
    return sum(word_count(cell) > 1 and sum(map(str.isalpha, cell[:200])) > 3 for cell in some) > len(some) / 2


def _matches(table: pa.Table, name: str) -> list[str]:
    return [name] if name in table.column_names else [c for c in table.column_names if folded(c) == folded(name)]


def _has(table: pa.Table) -> str:
    return f"It has: {listed(table.column_names)}."


def find_column(table: pa.Table, name: str, source: str, flag: str) -> str:
    """The table's own spelling of a column name, which is matched regardless of case and outer spaces."""
    found = _matches(table, name)
    if len(found) != 1:
        problem = "several columns match" if found else "no column"
        raise MaxentError(f"{source}: {problem} '{name}'. {_has(table)} Name one with {flag}.")
    return found[0]


def _sample(table: pa.Table, name: str) -> list[str]:
    """Filled cells from all over a column, since files are often sorted by label."""
    column = table[name]
    cells = (column[row].as_py() for row in range(0, len(column), len(column) // _SAMPLE_ROWS + 1))
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def _by_name(columns: Sequence[str], names: Sequence[str]) -> list[str]:
    return [c for c in columns if folded(c) == names[0]] or [c for c in columns if folded(c) in names]


def _text_candidates(table: pa.Table, taken: Collection[str]) -> list[str]:
    free = [field.name for field in table.schema if field.name not in taken and is_text(field.type)]
    if named := _by_name(free, TEXT_NAMES):
        if folded(named[0]) == TEXT_NAMES[0]:
            return named
        free = [name for name in free if name not in named]
    elif len(free) == 1 == table.num_columns:
        return free
    samples = {name: _sample(table, name) for name in free if folded(name) not in LABEL_NAMES}
    prose = [name for name, cells in samples.items() if is_prose(cells) and not is_categorical(cells)]
    if len(named) == 1 and prose:
        # A second column of words, such as people's names, leaves doubt only if it is about as long.
        length = sum(map(len, _sample(table, named[0])))
        prose = [name for name in prose if 2 * sum(map(len, samples[name])) > length]
    return named + prose or [name for name, cells in samples.items() if not all(map(is_number, cells))]


def choose_text(table: pa.Table, reading: Reading, source: str, prefer: Sequence[str] = ()) -> tuple[str, ...]:
    """The text columns: those that `reading` names, else `prefer` if the table has them, else the one clear choice.

    A table with nothing but labels and numeric features has none.
    """
    if reading.text is not None or (prefer and all(_matches(table, name) for name in prefer)):
        names = as_names(prefer if reading.text is None else reading.text)
        chosen = tuple(find_column(table, name, source, "--text") for name in names)
        for name in chosen:
            if pa.types.is_nested(kind := table[name].type) or "binary" in str(kind):
                raise MaxentError(f"{source}: column '{name}' holds {kind}, not text. Name another with --text.")
        return chosen
    if prefer and table.column_names == ["1"] and _sample(table[:1], "1") == list(prefer):
        raise MaxentError(f"{source}: cannot tell whether '{prefer[0]}' is a header. Give --header, or --text 1.")
    labels = [found for name in as_names(reading.label) for found in _matches(table, name)]
    candidates = _text_candidates(table, labels)
    if len(candidates) == 1 or (not candidates and any(pa.types.is_map(kind) for kind in table.schema.types)):
        return tuple(candidates)
    raise MaxentError(
        f"{source}: cannot tell which column holds the text. {_has(table)} Name one or more with --text, or give "
        "--text '' if none does."
    )


def choose_label(table: pa.Table, reading: Reading, source: str) -> tuple[str, ...]:
    """The label column, or the columns of 0 and 1 that `reading` names."""
    if names := as_names(reading.label):
        return tuple(find_column(table, name, source, "--label") for name in names)
    if table.num_columns == 1:
        raise MaxentError(
            f"{source}: found text but no labels. If a line holds both, say how with --format (label-first, for one), "
            "or with --separator or --columns. For a file for each label, name all the files, as in 'folder/*.txt'."
        )
    text = [find_column(table, name, source, "--text") for name in as_names(reading.text)]
    free = [f.name for f in table.schema if f.name not in text and (is_list(f.type) or not pa.types.is_nested(f.type))]
    candidates = _by_name(free, LABEL_NAMES)
    if not candidates:
        samples = {name: _sample(table, name) for name in free if folded(name) not in (*TEXT_NAMES, "id")}
        candidates = [name for name, cells in samples.items() if len(cells) > len(table[:_SAMPLE_ROWS]) / 20]
        if len(candidates) > 1 or table.num_columns > len(text) + (1 if text else 2):
            candidates = [name for name in candidates if is_categorical(samples[name]) and len(set(samples[name])) > 1]
        if not candidates and table.num_columns == 2 == len(samples):
            candidates = [name for name, cells in samples.items() if not is_prose(cells)]
    if len(candidates) != 1:
        raise MaxentError(f"{source}: cannot tell which column holds the label. {_has(table)} Name one with --label.")
    return (candidates[0],)
