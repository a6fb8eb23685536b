"""Excel and OpenDocument workbooks. A sheet is read whole."""

import re
import zipfile
import zlib
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from ade_core.errors import UserError
from ade_core.tables.source import (
    HEADER_WITHIN,
    ReadOptions,
    Row,
    TableFile,
    find_header,
    from_grid,
    is_blank,
)
from ade_core.tables.table import same_name

_MOST_CELLS = 200_000_000
_FAR_CELL = re.compile(rb""" r=["']([A-Z]{2,3})\d""")
_ROW = re.compile(rb""" r=["']A?(\d+)["']""")


def _check_size(path: Path, options: ReadOptions) -> None:
    """A small file can unpack to any size, and a sheet takes memory up to its furthest cell."""
    with zipfile.ZipFile(path) as archive:
        options.check(path.name, unpacked_bytes=sum(i.file_size for i in archive.infolist()))
        for member in (name for name in archive.namelist() if "worksheets/" in name):
            rows, columns, filled = 0, 1, 0
            with archive.open(member) as sheet:
                while block := sheet.read(2**22) + sheet.readline(64):
                    filled += block.count(b"</c></row>")
                    options.check(path.name, rows=filled - HEADER_WITHIN)
                    rows = max([rows, *map(int, _ROW.findall(block))])
                    for letters in set(_FAR_CELL.findall(block)):
                        place = sum((c - 64) * 26**i for i, c in enumerate(reversed(letters)))
                        columns = max(columns, place)
                    if rows * columns > _MOST_CELLS:
                        raise UserError(
                            f"{path.name} has a cell far outside its table; delete the unused "
                            "rows and columns, or save it as CSV."
                        )


def _whole(cell: object) -> object:
    """Workbooks store 7 as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def open_workbook(path: Path, options: ReadOptions) -> TableFile:
    sheets: dict[str, list[Row]] = {}
    try:
        if zipfile.is_zipfile(path):
            _check_size(path, options)
        with CalamineWorkbook.from_path(path) as workbook:
            for name in workbook.sheet_names:
                if options.sheet is None or same_name(name, options.sheet):
                    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                    options.check(
                        path.name, cells=(sheet.total_height + 1) * (sheet.total_width + 1)
                    )
                    grid = sheet.to_python(skip_empty_area=False)
                    rows = enumerate(([_whole(cell) for cell in row] for row in grid), 1)
                    sheets[name] = [row for row in rows if not is_blank(row[1])]
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise UserError(
            f"{path.name} is damaged, locked or not a workbook; save it again from a spreadsheet."
        ) from error
    if not sheets:
        raise UserError(f"{path.name} has no sheet '{options.sheet}'; check the name.")
    names = [name for name in sheets if find_header(sheets[name], options.text_column)]
    if len(names) > 1:
        raise UserError(
            f"{path.name} has posts in several sheets ({', '.join(names)}); name one with --sheet."
        )
    chosen = sheets[names[0]] if names else max(sheets.values(), key=len)
    return from_grid(path.name, lambda: chosen, options)
