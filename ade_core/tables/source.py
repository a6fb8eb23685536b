"""What the readers of all formats share: options, limits, decoding, and rows read on demand."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet

from ade_core.errors import UserError
from ade_core.tables.table import Table, as_text, same_name

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1251", "cp1252", "cp1256", "cp932", "gb18030"),
)
_SAMPLE_BYTES = 2**19
HEADER_WITHIN = 30
type Row = tuple[int, Sequence[object]]  # its number, as an editor or a spreadsheet shows it
type Rows = Callable[[], Iterable[Row]]


@dataclass(frozen=True)
class Limits:
    rows: int
    cells: int
    unpacked_bytes: int


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    text_column: str = "text"
    encoding: str | None = None
    sheet: str | None = None
    limits: Limits | None = None

    def check(self, name: str, *, rows: int = 0, cells: int = 0, unpacked_bytes: int = 0) -> None:
        sizes = {"rows": rows, "cells": cells, "unpacked_bytes": unpacked_bytes}
        for what, size in sizes.items() if self.limits else ():
            if size > (most := getattr(self.limits, what)):
                raise UserError(
                    f"{name} has more than {most:,} {what.replace('_', ' ')}; split it, or label "
                    "it as CSV on the command line."
                )


@dataclass(frozen=True)
class TableFile:
    """A file that has been checked from end to end, and whose rows can be read a part at a time."""

    name: str
    columns: Sequence[str]
    length: int
    rows: Rows

    def chunks(self, size: int) -> Iterator[Table]:
        """There is always at least one, so that the columns are not lost."""
        rows = iter(self.rows())
        for _ in range(0, max(self.length, 1), size):
            part = list(islice(rows, size))
            columns = {name: [row[1][i] for row in part] for i, name in enumerate(self.columns)}
            yield Table(self.name, columns, [number for number, _ in part])

    def whole(self) -> Table:
        return next(self.chunks(self.length or 1))


def find_encoding(path: Path, named: str | None = None) -> str:
    """Lines of plain ASCII tell nothing, and would drown out the few that do."""
    if named:
        return named
    sample = bytearray()
    with path.open("rb") as file:
        while len(sample) < _SAMPLE_BYTES and (line := file.readline(_SAMPLE_BYTES)):
            if not line.isascii() or b"\0" in line:
                sample += line
    # UTF-8 with a stray byte must be refused as such, and not be read as a code page.
    as_utf8 = sample.decode(errors="replace")
    if b"\0" not in sample and 4 * as_utf8.count("\ufffd") <= sum(c > "\x7f" for c in as_utf8):
        return "utf-8"
    found = chardet.detect(bytes(sample), include_encodings=_ENCODINGS, max_bytes=len(sample) + 1)
    return str(found["encoding"])


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    """With line ends as they are, and past any byte order marks."""
    try:
        with path.open(encoding=encoding, newline="") as file:
            start = file.tell()
            while file.read(1) == "\ufeff":
                start = file.tell()
            file.seek(start)
            yield file
    except (LookupError, UnicodeError) as error:
        raise UserError(
            f"{path.name} cannot be read as text; save it as UTF-8, or name its encoding with "
            "--encoding."
        ) from error


def read_text(path: Path, encoding: str | None = None) -> str:
    try:
        with open_text(path, find_encoding(path, encoding)) as file:
            return file.read()
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror}); check the path.") from error


def is_blank(cells: Iterable[object]) -> bool:
    return not any(as_text(cell).strip() for cell in cells)


def find_header(rows: Iterable[Row], text_column: str) -> Row | None:
    """The first row that names the text column. What lies above it is a title."""
    top = islice(rows, HEADER_WITHIN)
    return next((row for row in top if any(same_name(c, text_column) for c in row[1])), None)


def from_grid(name: str, grid: Rows, options: ReadOptions) -> TableFile:
    top = list(islice(grid(), HEADER_WITHIN))
    if not top:
        raise UserError(f"{name} is empty; it needs a header and a post in each row.")
    header_number, header = find_header(top, options.text_column) or top[0]
    titles, length = list(map(as_text, header)), 0
    unused = {place for place, title in enumerate(titles) if not title}
    for number, cells in grid():
        if number <= header_number:
            continue
        if len(cells) > len(header) and not is_blank(cells[len(header) :]):
            raise UserError(
                f"Row {number} of {name} has more cells than the header; put quotes around a "
                "post that holds the separator, or save the file from a spreadsheet."
            )
        if unused:
            unused -= {i for i, cell in enumerate(cells) if i in unused and not is_blank([cell])}
        length += 1
        if length % 1000 == 0:
            options.check(name, rows=length, cells=length * len(header))
    options.check(name, rows=length, cells=length * len(header))
    uses, columns = Counter(titles), {}
    for place, title in enumerate(titles):
        if title and uses[title] > 1:
            raise UserError(f"{name} has two columns named '{title}'; rename one.")
        if place not in unused:
            columns[f"column {place + 1}" if uses[title] > 1 else title] = place

    def rows() -> Iterator[Row]:
        for number, cells in grid():
            if number > header_number:
                yield number, [cells[i] if i < len(cells) else "" for i in columns.values()]

    return TableFile(name, list(columns), length, rows)
