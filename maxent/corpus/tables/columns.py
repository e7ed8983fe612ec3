"""Which columns hold the text and the label."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import pyarrow as pa

from maxent.corpus.marks import FILLED, PICKED_BY, PROPOSED, marks_among
from maxent.corpus.options import Reading, as_names
from maxent.corpus.tables.arrow import folded_name, is_list, is_text
from maxent.corpus.tables.json_cells import values_of
from maxent.corpus.tables.label_cells import flag_value
from maxent.corpus.tables.nested import is_nested, paths_in, sample_with_paths
from maxent.errors import MaxentError, clipped, listed

# The plainest name settles the choice. Any other does so only if it is the table's one name of that kind.
TEXT_NAMES = (
    *("text", "texts", "body", "content", "message", "review", "comment", "sentence", "document", "description"),
    *("subject", "title", "headline", "tweet", "question", "query", "utterance", "summary", "abstract", "sms"),
    *("texte", "texto", "testo", "текст", "文本", "内容", "评论"),
)
LABEL_NAMES = (
    *("label", "labels", "class", "category", "categories", "target", "intent", "sentiment", "topic", "tag", "tags"),
    *("queue", "polarity", "cats", "@@class@@"),
    *("kategorie", "catégorie", "categoría", "etiqueta", "метка", "标签", "类别"),
)
# What tools record about a row is never its label.
_BOOKKEEPING = (
    *("id", "file", "annotator", "annotation_id", "annotation_approver", "created_at", "updated_at", "lead_time"),
    *("comments", PICKED_BY, PROPOSED, FILLED),
)
_SAMPLE_ROWS = 2000


def is_number(cell: str) -> bool:
    """Return whether a cell spells a plain decimal number."""
    return cell.strip().lstrip("+-").replace(".", "", 1).isdecimal()


def word_count(cell: str) -> int:
    """Estimate how many words a cell has, with two wide characters to a word in scripts that use no spaces."""
    start = cell[:200]
    return max(len(start.split()), sum(unicodedata.east_asian_width(char) == "W" for char in start) // 2)


def is_categorical(cells: Sequence[str]) -> bool:
    """Return whether the cells are a few short values, repeated."""
    distinct = set(cells)
    return 0 < len(distinct) <= len(cells) / 2 and all(len(cell) <= 80 for cell in distinct)


def is_prose(cells: Sequence[str]) -> bool:
    """Return whether the cells are mostly several words with letters in them, as times and amounts are not."""
    some = cells[:: len(cells) // 100 + 1]
    return sum(word_count(cell) > 1 and sum(map(str.isalpha, cell[:200])) > 3 for cell in some) > len(some) / 2


def _matches(table: pa.Table, name: str) -> list[str]:
    return (
        [name] if name in table.column_names else [c for c in table.column_names if folded_name(c) == folded_name(name)]
    )


def _has(table: pa.Table) -> str:
    paths = paths_in(table, through_lists=True)
    leaves = [path for path in paths if not any(other.startswith(f"{path}.") for other in paths)]
    # The likeliest come first, since the list is cut short.
    leaves.sort(key=lambda path: folded_name(path.rpartition(".")[2]) not in (*TEXT_NAMES, *LABEL_NAMES))
    return f"It has: {listed(table.column_names)}." + (f" Inside those: {listed(leaves)}." if leaves else "")


def find_column(table: pa.Table, name: str, source: str, option: str) -> str:
    """Return the table's own spelling of a column name, which is matched regardless of case and outer spaces."""
    found = _matches(table, name)
    if len(found) != 1:
        problem = "several columns match" if found else "no column"
        raise MaxentError(f"{source}: {problem} '{name}'. {_has(table)} Name one with {option}.")
    return found[0]


def _sample(table: pa.Table, name: str) -> list[str]:
    """Return filled cells from all over a column, since files are often sorted by label."""
    column = table[name]
    cells = (column[row].as_py() for row in range(0, len(column), len(column) // _SAMPLE_ROWS + 1))
    return [text for cell in cells if cell is not None and (text := str(cell).strip())]


def _by_name(columns: Sequence[str], names: Sequence[str], paths: Collection[str] = ()) -> list[str]:
    """Return the columns with the plainest of the names, or else with any. Paths count only if no column has one."""
    for keys in (
        {column: folded_name(column) for column in columns if column not in paths},
        {column: folded_name(column.rpartition(".")[2]) for column in columns if column in paths},
    ):
        if found := [c for c in keys if keys[c] == names[0]] or [c for c in keys if keys[c] in names]:
            return found
    return []


def _holds_text(table: pa.Table, name: str) -> bool:
    return is_text(table[name].type) and not is_nested(table, name)


def _text_candidates(whole: pa.Table, taken: Collection[str], source: str) -> list[str]:
    taken = [*taken, *marks_among(whole.column_names)]
    others = [name for name in whole.column_names if name not in taken]
    if plain := [name for name in others if folded_name(name) == TEXT_NAMES[0] and _holds_text(whole, name)]:
        return plain
    table = sample_with_paths(whole, source)
    paths = table.column_names[whole.num_columns :]
    free = [name for name in table.column_names if name not in taken and _holds_text(table, name)]
    free = [name for name in free if not name.startswith(tuple(f"{label}." for label in taken))]
    if named := _by_name(free, TEXT_NAMES, paths):
        if folded_name(named[0].rpartition(".")[2]) == TEXT_NAMES[0]:
            return named
        free = [name for name in free if name not in named]
    elif len(free) == 1 == table.num_columns:
        return free
    samples = {name: _sample(table, name) for name in free if folded_name(name) not in LABEL_NAMES}
    prose = [name for name, cells in samples.items() if is_prose(cells) and not is_categorical(cells)]
    if len(named) == 1 and prose:
        # A second column of words, such as people's names, leaves doubt only if it is about as long.
        length = sum(map(len, _sample(table, named[0])))
        prose = [name for name in prose if 2 * sum(map(len, samples[name])) > length]
    if any(is_nested(whole, name) and not pa.types.is_map(whole[name].type) for name in others):
        # The text may lie in a list, so what is left over, such as an id, is not it by elimination.
        samples = {name: cells for name, cells in samples.items() if is_prose(cells) and len(set(cells)) > 1}
    return named + prose or [name for name, cells in samples.items() if not all(map(is_number, cells))]


def _has_features(table: pa.Table) -> bool:
    """Return whether a column maps the names of features to their values."""
    named = "features" in table.column_names and is_nested(table, "features")
    return any(map(pa.types.is_map, table.schema.types)) or (
        named and isinstance(values_of(table[:1], "features")[0], dict)
    )


def choose_text(table: pa.Table, reading: Reading, source: str, prefer: Sequence[str] = ()) -> tuple[str, ...]:
    """Return the text columns: those that `reading` names, else `prefer` if the table has them, else the one clear
    choice.

    A table with nothing but labels and numeric features has none. The choice may be a path that is no column yet.
    """
    if reading.text is not None or (prefer and all(_matches(table, name) for name in prefer)):
        names = as_names(prefer if reading.text is None else reading.text)
        chosen = tuple(find_column(table, name, source, "--text") for name in names)
        for name in chosen:
            _refuse_unless_text(table, name, source)
        return chosen
    if prefer and table.column_names == ["1"] and _sample(table[:1], "1") == list(prefer):
        raise MaxentError(f"{source}: cannot tell whether '{prefer[0]}' is a header. Give --header, or --text 1.")
    labels = [found for name in as_names(reading.label) for found in _matches(table, name)]
    candidates = _text_candidates(table, labels, source)
    if len(candidates) == 1 or (not candidates and _has_features(table)):
        return tuple(candidates)
    raise MaxentError(
        f"{source}: cannot tell which column holds the text. {_has(table)} Name one or more with --text, or give "
        "--text '' if none does."
    )


def _refuse_unless_text(table: pa.Table, name: str, source: str) -> None:
    if is_nested(table, name) or "binary" in str(table[name].type):
        kind = "lists or objects" if is_nested(table, name) else "bytes"
        raise MaxentError(f"{source}: column '{name}' holds {kind}, not text. {_has(table)} Name another with --text.")


def _no_labels(lines: Sequence[str], source: str) -> MaxentError:
    """Return the error for a file of one column. Reading its first words as labels is offered only if they could be."""
    words = [line.split(None, 1) for line in lines]
    could_be = sum(len(row) > 1 and row[0].lstrip("+-")[:1].isalnum() for row in words) > 0.95 * len(words)
    firsts = list(dict.fromkeys(row[0] for row in words))
    if could_be and (len(words) < 20 or len(firsts) <= len(words) / 4):
        return MaxentError(
            f"{source}: found text but no labels. If the lines' first words ({listed(firsts[:4])}) are their labels, "
            "give --format label-first. For columns, give --separator or --columns. For a file for each label, name "
            "all the files, as in 'folder/*.txt'."
        )
    return MaxentError(
        f"{source}: found text but no labels, in lines such as '{clipped(''.join(lines[:1]))}'. If another program "
        "saved it, export CSV or JSON Lines from there. For columns, give --separator or --columns. For a file for "
        "each label, name all the files, as in 'folder/*.txt'."
    )


def _by_content(table: pa.Table, free: Sequence[str], text: Sequence[str]) -> list[str]:
    """Return the columns that hold what labels would."""
    samples = {name: _sample(table, name) for name in free if folded_name(name) not in (*TEXT_NAMES, *_BOOKKEEPING)}
    candidates = [name for name, cells in samples.items() if len(cells) > len(table[:_SAMPLE_ROWS]) / 20]
    if len(candidates) > 1 or table.num_columns > len(text) + (1 if text else 2):
        candidates = [name for name in candidates if is_categorical(samples[name]) and len(set(samples[name])) > 1]
    if not candidates and table.num_columns == 2 == len(samples):
        candidates = [name for name, cells in samples.items() if not is_prose(cells)]
    return candidates


def _flag_columns(table: pa.Table, free: Sequence[str]) -> list[str]:
    """Return the columns of 0 and 1 that are true in some rows and not in others."""
    samples = {
        name: list(map(flag_value, _sample(table, name))) for name in free if folded_name(name) not in _BOOKKEEPING
    }
    rows = len(range(0, len(table), len(table) // _SAMPLE_ROWS + 1))
    return [name for name, flags in samples.items() if None not in flags and 0 < sum(map(bool, flags)) < rows]


def choose_label(table: pa.Table, reading: Reading, source: str) -> tuple[str, ...]:
    """Return the label column or path, or the columns of 0 and 1 that `reading` names."""
    if names := as_names(reading.label):
        return tuple(find_column(table, name, source, "--label") for name in names)
    if table.num_columns == 1 and not is_nested(table, table.column_names[0]):
        raise _no_labels(_sample(table, table.column_names[0]), source)
    text = [find_column(table, name, source, "--text") for name in as_names(reading.text)]
    free = [name for name in table.column_names if name not in text]
    candidates, advice = _by_name(free, LABEL_NAMES), "Name one with --label."
    if not candidates and (paths := paths_in(table, through_lists=False)):
        candidates = _by_name([path for path in paths if path not in text], LABEL_NAMES, paths)
    # A usual name inside a list may or may not be the label, but it puts any other column in doubt.
    if not candidates and not _by_name(paths := paths_in(table, through_lists=True), LABEL_NAMES, paths):
        free = [name for name in free if not is_nested(table, name) or _holds_plain_lists(table, name)]
        candidates, flags = _by_content(table, free, text), _flag_columns(table, free)
        if len(flags) > 1 and set(candidates) <= set(flags):
            candidates, advice = [], f"Name one with --label or, if each is a label, all: --label '{','.join(flags)}'."
    if len(candidates) != 1:
        raise MaxentError(f"{source}: cannot tell which column holds the label. {_has(table)} {advice}")
    return (candidates[0],)


def _holds_plain_lists(table: pa.Table, name: str) -> bool:
    """Return whether a nested column has lists of strings or numbers, and no objects but Label Studio's choices."""
    if is_list(kind := table[name].type):
        return not pa.types.is_nested(kind.value_type)
    return is_text(kind) and not any(
        re.match(r'\{(?!"choices")|\[\[|\[\{(?!"taxonomy")', cell) for cell in _sample(table, name)
    )
