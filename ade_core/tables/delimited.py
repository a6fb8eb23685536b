"""CSV and TSV, as spreadsheets save them and as people type them."""

import csv
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from ade_core.errors import UserError
from ade_core.tables.formulas import unguard
from ade_core.tables.source import (
    HEADER_WITHIN,
    ReadOptions,
    Row,
    TableFile,
    find_encoding,
    find_header,
    from_grid,
    open_text,
)

_NO_DELIMITER = "\x1f"

csv.field_size_limit(2**31 - 1)


class _OpenQuote(UserError):
    pass


def _pick_delimiter(lines: list[str], text_column: str) -> str:
    """The separator that splits the header most, with a space if the header has one after each.

    A lone column has no separator, so commas in its posts stay text.
    """

    def header(delimiter: str) -> tuple[bool, Sequence[object]]:
        rows = [(0, next(csv.reader([line], delimiter=delimiter))) for line in lines or [""]]
        found = find_header(rows, text_column)
        return found is not None, (found or rows[0])[1]

    headers = {delimiter: header(delimiter) for delimiter in _NO_DELIMITER + ",;\t|"}
    best = max(headers, key=lambda delimiter: (headers[delimiter][0], len(headers[delimiter][1])))
    spaced = [str(title).startswith(" ") for title in headers[best][1][1:]]
    return f"{best} " if spaced and all(spaced) else best


def _split(path: Path, encoding: str, delimiter: str, *, quoted: bool) -> Iterator[Row]:
    with open_text(path, encoding) as file:
        reader = csv.reader(
            file,
            delimiter=delimiter[0],
            skipinitialspace=delimiter.endswith(" "),
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            strict=True,
        )
        number = 1
        try:
            for cells in reader:
                # In a lone column, "" is how a row with an empty text is written.
                if any(map(str.strip, cells)) or (cells == [""] and delimiter == _NO_DELIMITER):
                    yield number, list(map(unguard, cells))
                number = reader.line_num + 1
        except csv.Error as error:
            raise _OpenQuote(
                f"Row {number} of {path.name} has a quote that does not close its cell; double "
                "each quote inside a post, or save the file from a spreadsheet."
            ) from error


def open_delimited(path: Path, options: ReadOptions) -> TableFile:
    encoding = find_encoding(path, options.encoding)
    with open_text(path, encoding) as file:
        lines = [line for line in islice(file, HEADER_WITHIN) if line.strip()]
    split = partial(_split, path, encoding, _pick_delimiter(lines, options.text_column))
    try:
        return from_grid(path.name, partial(split, quoted=True), options)
    except _OpenQuote:
        # Typed files have no quoting, and a post in them may begin with a quotation.
        typed, widths = partial(split, quoted=False), set()
        for count, (_, cells) in enumerate(typed()):
            options.check(path.name, rows=count)
            widths.add(len(cells))
            if len(widths) > 1 or any('""' in str(cell) for cell in cells):
                raise
        return from_grid(path.name, typed, options)
