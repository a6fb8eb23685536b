"""Writing a table so that each cell stays what it was, and no file is left half-written."""

import csv
import io
import json
import math
import zipfile
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from pathlib import Path

import xlsxwriter

from ade_core.errors import UserError
from ade_core.paths import staged
from ade_core.tables.formulas import guard
from ade_core.tables.table import Table, as_text

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_EXCEL_ROWS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1_048_575, 32_767, 15


def _rows(table: Table) -> Iterator[Sequence[object]]:
    return zip(*table.columns.values(), strict=True)


def _write_delimited(table: Table, path: Path, verbatim: bool) -> None:
    # Without the byte order mark, Excel reads UTF-8 as the system's code page.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=_DELIMITERS[path.suffix.lower()])
        for row in (table.columns, *_rows(table)):
            cells = map(as_text, row)
            writer.writerow(cells if verbatim else map(guard, cells))


def _write_json_lines(table: Table, path: Path) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for row in _rows(table):
            record = dict(zip(table.columns, row, strict=True))
            print(json.dumps(record, ensure_ascii=False, default=str), file=file)


def _write_workbook(table: Table, path: Path) -> None:
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet("Posts")
        day = workbook.add_format({"num_format": "yyyy-mm-dd"})
        moment = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for column, (name, cells) in enumerate(table.columns.items()):
            longest = max(len(as_text(cell)) for cell in (name, *cells[:100]))
            sheet.set_column(column, column, min(longest + 4, 70))
            for row, cell in enumerate((name, *cells)):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif (isinstance(cell, int) and abs(cell) < 10**_EXCEL_DIGITS) or (
                    isinstance(cell, float) and math.isfinite(cell)
                ):
                    sheet.write_number(row, column, cell)
                elif isinstance(cell, date) and not getattr(cell, "tzinfo", None):
                    style = moment if isinstance(cell, datetime) else day
                    sheet.write_datetime(row, column, cell, style)
                elif text := as_text(cell):
                    sheet.write_string(row, column, text.encode(errors="backslashreplace").decode())
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), len(table.columns) - 1)


def _write_parquet(table: Table, path: Path) -> None:
    import pyarrow
    from pyarrow import parquet

    arrays = {}
    for name, cells in table.columns.items():
        try:
            arrays[name] = pyarrow.array(cells)
        except (pyarrow.ArrowException, OverflowError, UnicodeError):
            # A Parquet column has one type, and only text can hold a mixture.
            arrays[name] = pyarrow.array(
                as_text(c).encode(errors="replace").decode() for c in cells
            )
    parquet.write_table(pyarrow.table(arrays), path)


_EXACT = {".xlsx": _write_workbook, ".jsonl": _write_json_lines, ".parquet": _write_parquet}


def check_writable(table: Table, path: Path) -> None:
    """Refuse a format that is unknown or would lose part of the table."""
    suffix = path.suffix.lower()
    if suffix not in (formats := [*_DELIMITERS, *_EXACT]):
        raise UserError(f"{path.name} is of an unknown format; use {', '.join(formats)}.")
    if suffix == ".xlsx" and (
        len(table) > _EXCEL_ROWS
        or any(len(as_text(cell)) > _EXCEL_CHARACTERS for row in _rows(table) for cell in row)
    ):
        raise UserError(
            f"Excel holds {_EXCEL_ROWS:,} rows and {_EXCEL_CHARACTERS:,} characters a cell, and "
            f"{table.name} has more; choose CSV or JSON Lines."
        )


def write_table(table: Table, path: Path, *, verbatim: bool = False) -> None:
    check_writable(table, path)
    with staged(path) as draft:
        if path.suffix.lower() in _DELIMITERS:
            _write_delimited(table, draft, verbatim)
        else:
            _EXACT[path.suffix.lower()](table, draft)


def write_submission(ids: Sequence[str], labels: Sequence[int], path: Path) -> None:
    """The SMM4H shared task's zipped CSV."""
    text = io.StringIO()
    rows = [("id", "predicted_label"), *zip(ids, labels, strict=True)]
    csv.writer(text, lineterminator="\n").writerows(rows)
    with staged(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{path.stem}.csv", text.getvalue())
