"""The one reader for CSV, TSV, Excel, JSON Lines and Parquet."""

import csv
import io
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import chardet
from python_calamine import CalamineError, CalamineWorkbook

from ade_core.errors import UserError
from ade_core.tables.formulas import unguard
from ade_core.tables.table import Table, as_text, same_name

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1251", "cp1252", "cp1256", "cp932", "gb18030"),
)
_HEADER_WITHIN = 30
_NO_DELIMITER = "\x1f"
_Row = tuple[int, Sequence[object]]

csv.field_size_limit(2**31 - 1)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    text_column: str = "text"
    encoding: str | None = None
    sheet: str | None = None


def _decode(path: Path, options: ReadOptions) -> str:
    raw = path.read_bytes()
    encoding = options.encoding or str(
        chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    )
    try:
        return raw.decode(encoding).lstrip("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise UserError(
            f"{path.name} cannot be read as text; save it as UTF-8, or name its encoding with "
            "--encoding."
        ) from error


def _is_blank(cells: Iterable[object]) -> bool:
    return not any(as_text(cell).strip() for cell in cells)


def _find_header(rows: Iterable[_Row], text_column: str) -> _Row | None:
    """The first row that names the text column. What lies above it is a title."""
    top = islice(rows, _HEADER_WITHIN)
    return next((row for row in top if any(same_name(c, text_column) for c in row[1])), None)


def _from_grid(name: str, rows: list[_Row], text_column: str) -> Table:
    if not rows:
        raise UserError(f"{name} is empty; it needs a header and a post in each row.")
    header_number, header = _find_header(rows, text_column) or rows[0]
    rows = [row for row in rows if row[0] > header_number]
    for number, cells in rows:
        if not _is_blank(cells[len(header) :]):
            raise UserError(
                f"Row {number} of {name} has more cells than the header; put quotes around a "
                "post that holds the separator, or save the file from a spreadsheet."
            )
    titles = list(map(as_text, header))
    uses = Counter(titles)
    columns = {}
    grid = zip_longest(titles, *(cells for _, cells in rows), fillvalue="")
    for place, (first, *cells) in enumerate(grid, 1):
        title = str(first)
        if not title and _is_blank(cells):
            continue
        if title and uses[title] > 1:
            raise UserError(f"{name} has two columns named '{title}'; rename one.")
        columns[f"column {place}" if uses[title] > 1 else title] = cells
    return Table(name, columns, [number for number, _ in rows])


def _pick_delimiter(text: str, text_column: str) -> str:
    """The separator that splits the header most, with a space if the header has one after each.

    A lone column has no separator, so commas in its posts stay text.
    """
    lines = [line for line in islice(io.StringIO(text, newline=""), _HEADER_WITHIN) if line.strip()]

    def header(delimiter: str) -> tuple[bool, Sequence[object]]:
        rows = [(0, next(csv.reader([line], delimiter=delimiter))) for line in lines or [""]]
        found = _find_header(rows, text_column)
        return found is not None, (found or rows[0])[1]

    headers = {delimiter: header(delimiter) for delimiter in _NO_DELIMITER + ",;\t|"}
    best = max(headers, key=lambda delimiter: (headers[delimiter][0], len(headers[delimiter][1])))
    spaced = [str(title).startswith(" ") for title in headers[best][1][1:]]
    return f"{best} " if spaced and all(spaced) else best


def _split(name: str, text: str, delimiter: str, *, quoted: bool) -> list[_Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter[0],
        skipinitialspace=delimiter.endswith(" "),
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
    )
    rows: list[_Row] = []
    number = 1
    try:
        for cells in reader:
            # In a lone column, "" is how a row with an empty text is written.
            if not _is_blank(cells) or (cells == [""] and delimiter == _NO_DELIMITER):
                rows.append((number, list(map(unguard, cells))))
            number = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"Row {number} of {name} has a quote that does not close its cell; double each quote "
            "inside a post, or save the file from a spreadsheet."
        ) from error
    return rows


def _read_delimited(path: Path, options: ReadOptions) -> Table:
    text = _decode(path, options)
    delimiter = _pick_delimiter(text, options.text_column)
    try:
        rows = _split(path.name, text, delimiter, quoted=True)
    except UserError:
        # Typed files have no quoting, and a post in them may begin with a quotation.
        rows = _split(path.name, text, delimiter, quoted=False)
        if len({len(cells) for _, cells in rows}) > 1 or '""' in text:
            raise
    return _from_grid(path.name, rows, options.text_column)


def _whole(cell: object) -> object:
    """Workbooks store 7 as 7.0."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _read_workbook(path: Path, options: ReadOptions) -> Table:
    sheets: dict[str, list[_Row]] = {}
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            for name in workbook.sheet_names:
                if options.sheet is None or same_name(name, options.sheet):
                    sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                    grid = sheet.to_python(skip_empty_area=False)
                    rows = enumerate(([_whole(cell) for cell in row] for row in grid), 1)
                    sheets[name] = [row for row in rows if not _is_blank(row[1])]
    except CalamineError as error:
        raise UserError(
            f"{path.name} is damaged, locked or not a workbook; save it again from a spreadsheet."
        ) from error
    if not sheets:
        raise UserError(f"{path.name} has no sheet '{options.sheet}'; check the name.")
    names = [name for name in sheets if _find_header(sheets[name], options.text_column)]
    if len(names) > 1:
        raise UserError(
            f"{path.name} has posts in several sheets ({', '.join(names)}); name one with --sheet."
        )
    chosen = sheets[names[0]] if names else max(sheets.values(), key=len)
    return _from_grid(path.name, chosen, options.text_column)


def _read_json_lines(path: Path, options: ReadOptions) -> Table:
    records = {}
    for number, line in enumerate(io.StringIO(_decode(path, options), newline=None), 1):
        if not line.strip():
            continue
        try:
            records[number] = json.loads(line)
        except (ValueError, RecursionError):
            records[number] = None
        if not isinstance(records[number], dict):
            raise UserError(
                f"Line {number} of {path.name} is not a JSON object; put one object on each line."
            )
    if not records:
        raise UserError(f"{path.name} is empty; put a post on each line.")
    keys = dict.fromkeys(key for record in records.values() for key in record)
    columns = {key: [record.get(key) for record in records.values()] for key in keys}
    return Table(path.name, columns, list(records))


def _read_parquet(path: Path, options: ReadOptions) -> Table:
    from pyarrow import ArrowException, parquet

    try:
        table = parquet.read_table(path)
    except ArrowException as error:
        raise UserError(f"{path.name} is damaged or not Parquet; export it again.") from error
    return Table(path.name, table.to_pydict(), range(1, len(table) + 1))


READABLE: dict[str, Callable[[Path, ReadOptions], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _read_delimited),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), _read_workbook),
    **dict.fromkeys((".jsonl", ".ndjson"), _read_json_lines),
    ".parquet": _read_parquet,
}


def read_table(path: Path, options: ReadOptions) -> Table:
    if not path.is_file():
        raise UserError(f"There is no file {path}; check the path.")
    if path.suffix.lower() not in READABLE:
        raise UserError(f"{path.name} is of an unknown format; use {', '.join(READABLE)}.")
    try:
        return READABLE[path.suffix.lower()](path, options)
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error}); check the file.") from error
