"""Writing a table so that each cell stays what it was, and no file is left half-written."""

import csv
import io
import json
import math
import pickle
import tempfile
import zipfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from ade_core.errors import UserError
from ade_core.paths import staged
from ade_core.tables.formulas import guard
from ade_core.tables.table import Table, as_text

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1_048_575, 16_384, 32_767, 15


def _rows(chunks: Iterable[Table]) -> Iterator[Sequence[object]]:
    """The header, then every row."""
    for place, table in enumerate(chunks):
        if not place:
            yield list(table.columns)
        yield from zip(*table.columns.values(), strict=True)


def _write_delimited(chunks: Iterable[Table], path: Path, verbatim: bool) -> None:
    # Without the byte order mark, Excel reads UTF-8 as the system's code page.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter=_DELIMITERS[path.suffix.lower()])
        for row in _rows(chunks):
            cells = map(as_text, row)
            writer.writerow(cells if verbatim else map(guard, cells))


def _write_json_lines(chunks: Iterable[Table], path: Path) -> None:
    rows, encode = _rows(chunks), json.JSONEncoder(ensure_ascii=False, default=str).encode
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        header = next(rows)
        file.writelines(encode(dict(zip(header, row, strict=True))) + "\n" for row in rows)


def _write_workbook(chunks: Iterable[Table], path: Path) -> None:
    rows = _rows(chunks)
    top = list(islice(rows, 100))
    options = {"constant_memory": True, "tmpdir": str(path.parent), "use_zip64": True}
    with path.open("wb") as file, xlsxwriter.Workbook(file, options) as workbook:
        sheet = workbook.add_worksheet("Posts")
        day = workbook.add_format({"num_format": "yyyy-mm-dd"})
        moment = workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        for column, cells in enumerate(zip(*top, strict=True)):
            sheet.set_column(column, column, min(max(len(as_text(c)) for c in cells) + 4, 70))
        sheet.freeze_panes(1, 0)
        for row, cells_of_row in enumerate(chain(top, rows)):
            for column, cell in enumerate(cells_of_row):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif (isinstance(cell, int) and abs(cell) < 10**_EXCEL_DIGITS) or (
                    isinstance(cell, float) and math.isfinite(cell)
                ):
                    sheet.write_number(row, column, cell)
                elif isinstance(cell, date) and not getattr(cell, "tzinfo", None):
                    style = moment if isinstance(cell, datetime) else day
                    sheet.write_datetime(row, column, cell, style)
                elif (text := as_text(cell)).startswith("<r>") and text.endswith("</r>"):
                    # xlsxwriter would take this for its own markup, and not escape it.
                    sheet.write_rich_string(row, column, "<", "r", _encodable(text[2:]))
                elif text:
                    sheet.write_string(row, column, _encodable(text))
        sheet.autofilter(0, 0, row, len(top[0]) - 1)


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _write_parquet(chunks: Iterable[Table], path: Path) -> None:
    """A column has one type, which only the last chunk settles, so the chunks are parked first."""
    import pyarrow
    from pyarrow import parquet

    types: dict[str, Any] = {}
    with tempfile.TemporaryFile(dir=path.parent) as parked:
        count = 0
        for table in chunks:
            pickle.dump(table.columns, parked)
            count += 1
            for name, cells in table.columns.items():
                try:
                    found = pyarrow.array(cells).type, types.get(name, pyarrow.null())
                    schemas = [pyarrow.schema([(name, kind)]) for kind in found]
                    types[name] = pyarrow.unify_schemas(schemas, promote_options="permissive")[
                        0
                    ].type
                except pyarrow.ArrowException, OverflowError, UnicodeError:
                    types[name] = pyarrow.string()  # only text can hold a mixture
        parked.seek(0)
        with parquet.ParquetWriter(path, schema := pyarrow.schema(types)) as writer:
            for _ in range(count):
                columns = dict(pickle.load(parked))
                for name in (name for name in types if types[name] == pyarrow.string()):
                    columns[name] = [
                        c if c is None else _encodable(as_text(c)) for c in columns[name]
                    ]
                writer.write_table(pyarrow.table(columns, schema))


_EXACT = {".xlsx": _write_workbook, ".jsonl": _write_json_lines, ".parquet": _write_parquet}
WRITABLE = (*_DELIMITERS, *_EXACT)


def _fitting(chunks: Iterable[Table], path: Path) -> Iterator[Table]:
    rows = 0
    for table in chunks:
        rows += len(table)
        if path.suffix.lower() == ".xlsx" and (
            rows > _EXCEL_ROWS
            or len(table.columns) > _EXCEL_COLUMNS
            or any(len(as_text(c)) > _EXCEL_CHARACTERS for row in _rows([table]) for c in row)
        ):
            raise UserError(
                f"Excel holds {_EXCEL_ROWS:,} rows and {_EXCEL_CHARACTERS:,} characters a cell, "
                f"and {table.name} has more; choose CSV or JSON Lines."
            )
        yield table


def check_writable(chunks: Iterable[Table], path: Path) -> None:
    """Refuse a format that is unknown or would lose part of the table."""
    if path.suffix.lower() not in WRITABLE:
        raise UserError(f"{path.name} is of an unknown format; use {', '.join(WRITABLE)}.")
    if path.suffix.lower() == ".xlsx":
        deque(_fitting(chunks, path), 0)


def write_chunks(
    chunks: Iterable[Table], path: Path, *, verbatim: bool = False, scratch: Path | None = None
) -> None:
    """Write tables with the same columns as one, holding one at a time."""
    check_writable([], path)
    with staged(path, scratch) as draft:
        if path.suffix.lower() in _DELIMITERS:
            _write_delimited(chunks, draft, verbatim)
        else:
            try:
                _EXACT[path.suffix.lower()](_fitting(chunks, path), draft)
            except FileCreateError as error:
                raise error.args[0] from None


def write_table(table: Table, path: Path, *, verbatim: bool = False) -> None:
    write_chunks([table], path, verbatim=verbatim)


def write_submission(ids: Sequence[str], labels: Sequence[int], path: Path) -> None:
    """The SMM4H shared task's zipped CSV."""
    text = io.StringIO()
    rows = [("id", "predicted_label"), *zip(ids, labels, strict=True)]
    csv.writer(text, lineterminator="\n").writerows(rows)
    with staged(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{path.stem}.csv", text.getvalue())
