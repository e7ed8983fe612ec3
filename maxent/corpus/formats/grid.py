"""From rows of cells, as people lay them out in text files and sheets, to a table with named columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from maxent.corpus.files import DataFile
from maxent.corpus.options import Reading, as_names
from maxent.corpus.tables.arrow import folded_name, free_name, is_blank
from maxent.corpus.tables.columns import LABEL_NAMES, TEXT_NAMES, is_categorical, is_number, is_prose, word_count
from maxent.errors import MaxentError, clipped, counted, listed, warn, warn_skipped

Row = Sequence[str]
SAMPLE_ROWS = 1000
TITLE_ROWS = 20
_USUAL_NAMES = frozenset((*TEXT_NAMES, *LABEL_NAMES, "id", "name"))


@dataclass(frozen=True)
class Layout:
    """Where the data starts, and what its columns are called."""

    start: int
    """The number of rows above the data."""
    header: Row
    """The cells of the header, which are none if there is no header."""
    names: list[str]
    named: int
    """The number of columns up to the last one that the header or the user names."""


def filled_cells(row: Row) -> int:
    """Count a row's cells that are not blank."""
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Iterable[Row]) -> int:
    """Return the commonest number of cells in a row that is not empty; the larger, in a tie."""
    widths = Counter(len(row) for row in rows if filled_cells(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _asked_names(reading: Reading) -> set[str]:
    return {folded_name(name) for name in as_names(reading.text) + as_names(reading.label)}


def known_names(row: Row, reading: Reading) -> int:
    """Return how many cells are usual column names, or names that the user asked for."""
    known = _USUAL_NAMES | {name for name in _asked_names(reading) if not name.isdecimal()}
    return len(known.intersection(map(folded_name, row)))


def _header_evidence(row: Row, below: Sequence[Row]) -> int:
    """Return above zero if the cells stand out from their columns as names do, and below zero if they blend in."""
    evidence = 0
    for position, cell in enumerate(map(str.strip, row)):
        if not cell:
            continue
        column = [
            value for other in below if other != row and position < len(other) and (value := other[position].strip())
        ]
        if cell in column or is_number(cell):
            evidence -= 1
        elif folded_name(cell) in _USUAL_NAMES:
            evidence += 3
        elif word_count(cell) > 4:
            evidence -= 1
        elif column and (all(map(is_number, column)) or is_categorical(column)):
            evidence += 1
        elif is_prose(column):
            evidence += 1 if (word_count(cell) == 1 and len(row) > 1) or "_" in cell else -1
    return evidence


def _is_header(row: Row, below: Sequence[Row], reading: Reading, source: str) -> bool:
    if reading.header is not None or reading.columns:
        return bool(reading.header) or [*map(folded_name, row)] == [*map(folded_name, reading.columns or ())]
    asked = _asked_names(reading)
    if any(not name.isdecimal() for name in asked.intersection(map(folded_name, row))):
        return True
    # pandas numbers the columns of a frame that has no names.
    numbered = [cell for cell in row if cell] == [str(number) for number in range(max(filled_cells(row), 2))]
    if numbered and below and all(any(cell and not is_number(cell) for cell in other) for other in below):
        return True
    if evidence := _header_evidence(row, below):
        return evidence > 0
    if len(row) == 1 or any(name.isdecimal() for name in asked):
        return False
    if all(word_count(cell) <= 1 for cell in row):
        return True
    raise MaxentError(
        f"{source}: cannot tell whether the first row ({listed(row)}) is a header. Give --header or --no-header."
    )


def _is_plain_header(row: Row, below: Sequence[Row], reading: Reading) -> bool:
    """Return whether a row has several known names, and no cell that shows it to be data which happens to hold them."""
    if known_names(row, reading) < 2 or all(map(is_number, row[:1])):
        return False
    others = (other for other in below if other != row)
    return not any(cell.strip() and cell == same for other in others for cell, same in zip(row, other, strict=False))


def _first_table_row(rows: Sequence[Row], reading: Reading) -> int:
    """Return the first row that is neither empty nor a title."""
    top = [(position, row) for position, row in enumerate(rows) if filled_cells(row)][:TITLE_ROWS]
    first, first_row = top[0]
    for position, row in top if reading.header is not False else ():
        if further_headings(row, rows[position + 1 :]) and filled_cells(row) > max(usual_width(rows) / 3, 1):
            return position
    if (
        reading.header is False
        or reading.columns
        or filled_cells(first_row) == known_names(first_row, reading) == len(first_row)
    ):
        return first
    if named := [position for position, row in top if _is_plain_header(row, rows[position + 1 :], reading)]:
        # A header that is repeated further down does not make titles of the data above it.
        return (
            first
            if known_names(first_row, reading) and filled_cells(first_row) >= filled_cells(rows[named[0]])
            else named[0]
        )
    width = usual_width([cell for cell in row if cell.strip()] for row in rows)
    for position, row in top:
        if (filled_cells(row) >= min(width, 2) and filled_cells(row) > width / 2) or (
            known_names(row, reading) and filled_cells(row) > 1
        ):
            return position if _header_evidence(row, rows[position + 1 :]) > 0 or reading.header else first
    return first


def _distinct_names(given: Row, source: str) -> list[str]:
    """Return a name for each column: its own, a variant of that if it is taken, or its number if it has none."""
    names: dict[str, None] = {}
    taken: set[str] = set()
    for number, own in enumerate(given, 1):
        name = own if own and own not in names else free_name(own or str(number), taken)
        if own and name != own:
            warn(f"{source}: two columns are named '{clipped(own)}'. The later one is read as '{name}'.")
        names[name] = None
        taken.add(name.casefold())
    return list(names)


def find_layout(rows: Sequence[Row], reading: Reading, file: DataFile) -> Layout:
    """Work out the layout from the first rows."""
    if not any(map(filled_cells, rows)):
        raise MaxentError(f"{file.name}: it is empty. Name a file that holds data.")
    top = _first_table_row(rows, reading)
    headings = 0 if reading.header is False else further_headings(rows[top], rows[top + 1 :])
    has_header = bool(headings) or _is_header(rows[top], rows[top + 1 :], reading, file.name)
    warn_skipped(file.name, sum(map(bool, map(filled_cells, rows[top + 1 :][:headings]))), "further header row")
    header = rows[top] if has_header else ()
    if not has_header:
        top = 0
    warn_skipped(file.name, sum(map(bool, map(filled_cells, rows[:top]))), "title row")
    given = [name.strip() for name in reading.columns or header]
    width = len(header) or usual_width(rows)
    if reading.columns and not max(map(filled_cells, rows[top : top + 1] or [()])) <= len(given) <= width:
        raise MaxentError(
            f"{file.name}: --columns gives {counted(len(given), 'name')}, but rows have {counted(width, 'cell')}. "
            "Give a name for each, or set --separator."
        )
    names = _distinct_names([*given, *[""] * (width - len(given))], file.name)
    if not given and reading.header is None:
        file.note("There is no header, so columns are named by their numbers.")
    named = max((position + 1 for position, name in enumerate(given) if name), default=0)
    return Layout(top + has_header + headings, header, names, named)


def table_of(rows: Sequence[Row], names: Sequence[str]) -> pa.Table:
    """Turn rows of the same length into columns of strings."""
    columns = zip(*rows, strict=True) if rows else [()] * len(names)
    return pa.table([pa.array(column, pa.string()) for column in columns], names=list(names))


def _without(table: pa.Table, cells: Row | None) -> pa.Table:
    """Return the table without the rows that equal `cells`, or without empty rows if that is None."""
    unwanted = None
    for position, column in enumerate(table.columns):
        match = is_blank(column) if cells is None else pc.equal(column, cells[position])
        unwanted = match if unwanted is None else pc.and_(unwanted, match)
        if not pc.any(unwanted).as_py():
            return table
    return table.filter(pc.invert(unwanted))


def tidied(tables: Iterator[pa.Table], layout: Layout, source: str) -> Iterator[pa.Table]:
    """Yield the tables without empty rows, repeats of the header and empty columns at the right."""
    ahead = list(islice(tables, 2))
    width = len(layout.names)
    # Every batch must have the same columns, and only a source of one batch is known to have nothing further on.
    while (
        len(ahead) == 1 and width > max(layout.named, 1) and pc.all(is_blank(ahead[0][width - 1]), min_count=0).as_py()
    ):
        width -= 1
    empty = repeats = spilled = 0
    for whole in chain(ahead, tables):
        table = whole.select(range(width))
        if width > 1:
            table = _without(table, None)
            empty += len(whole) - len(table)
            if layout.header:
                before, table = len(table), _without(table, layout.header)
                repeats += before - len(table)
        if 0 < layout.named < width:
            spilled += len(_without(table.select(range(layout.named, width)), None))
        yield table
    warn_skipped(source, empty, "empty row")
    warn_skipped(source, repeats, "repeated header")
    if spilled:
        warn(
            f"{source}: found {counted(spilled, 'row')} with cells beyond the last named column. They are kept "
            f"as columns {listed(layout.names[layout.named : width])}; if they are text, add them to --text."
        )


def _has(row: Sequence[str], *names: str) -> bool:
    return any("".join(cell.split()).casefold() in names for cell in row)


def further_headings(header: Sequence[str], below: Sequence[Sequence[str]]) -> int:
    """Return how many of the rows below a header are headings too.

    Qualtrics writes the questions, and in CSV then their import ids. SurveyMonkey writes the kinds of answer.
    """
    rows = [(count, row) for count, row in enumerate(below[:8], 1) if any(map(str.strip, row))][:2]
    for count, row in rows:
        if any(cell.lstrip().startswith('{"ImportId"') for cell in row):
            return count
    for count, row in rows[:1]:
        qualtrics = _has(header, "responseid", "startdate", "v1") and _has(row, "responseid", "startdate")
        survey_monkey = _has(header, "respondentid") and _has(row, "response") and not row[0].strip()
        if (qualtrics and row != header) or survey_monkey or _has(row, "open-endedresponse"):
            return count
    return 0
