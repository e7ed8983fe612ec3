"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from maxent import limits
from maxent.corpus.files import DataFile, unpacks_too_large
from maxent.corpus.formats import FORMATS, Format
from maxent.corpus.formats.grid import SAMPLE_ROWS, TITLE_ROWS, find_layout, known_names, table_of, tidied
from maxent.corpus.options import Reading
from maxent.corpus.tables.arrow import folded_name, table_of_columns
from maxent.corpus.tables.sheet_cells import as_shown, field_for
from maxent.errors import MaxentError, listed


def _has_header(sheet: Any, reading: Reading) -> bool:
    return any(known_names([as_shown(cell) for cell in row], reading) > 1 for row in sheet.to_python(nrows=TITLE_ROWS))


def _cells(file: DataFile, reading: Reading) -> list[list[Any]]:
    """Return the cells of the sheet that is asked for, or of the only visible one that could be the data."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    wanted = reading.sheet
    with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if wanted is None:
            names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        else:
            names = [sheet.name for sheet in sheets if folded_name(sheet.name) == folded_name(str(wanted))]
        loaded = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        found = [sheet for sheet in loaded if wanted is not None or sheet.start is not None]
        if len(found) > 1:
            # Notes beside the data leave no doubt, unless they are long enough to be more of it.
            headed = [sheet for sheet in found if _has_header(sheet, reading)]
            found = [sheet for sheet in found if sheet in headed or sheet.height > TITLE_ROWS] if headed else found
        if len(found) > 1 or (wanted is not None and not found):
            problem = "several sheets hold data" if found else f"no sheet '{wanted}'"
            raise MaxentError(f"{file.name}: {problem}. It has: {listed(book.sheet_names)}. Name one with --sheet.")
        if found and wanted is None and len(sheets) > 1:
            file.note(f"Data is from sheet '{found[0].name}'.")
        return found[0].to_python() if found else []


def read(file: DataFile, reading: Reading) -> Iterator[pa.Table]:
    """Read one sheet of a workbook."""
    from python_calamine import CalamineError

    try:
        if zipfile.is_zipfile(file.path):
            with zipfile.ZipFile(file.path) as archive:
                if sum(member.file_size for member in archive.infolist()) > limits.UNPACKED_BYTES:
                    raise unpacks_too_large(file.name)
        cells = _cells(file, reading)
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise MaxentError(
            f"{file.name}: cannot read it as a workbook: {error}. Save it as CSV, or set --format if it is not one."
        ) from error
    rows = [[as_shown(cell) for cell in row] for row in cells]
    layout = find_layout(rows[:SAMPLE_ROWS], reading, file)
    table = table_of(rows[layout.start :], layout.names)
    data = cells[layout.start :]
    columns = [(field_for(name, [row[at] for row in data]), table[at]) for at, name in enumerate(layout.names)]
    return tidied(iter([table_of_columns(columns)]), layout, file.name)


FORMATS.register(Format("excel", read, (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), ("header", "columns", "sheet")))
