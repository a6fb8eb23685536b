"""The one reader for CSV, TSV, Excel, JSON Lines and Parquet."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ade_core.errors import UserError
from ade_core.tables.delimited import open_delimited
from ade_core.tables.source import ReadOptions, Row, TableFile, find_encoding, open_text
from ade_core.tables.table import Table
from ade_core.tables.workbook import open_workbook


def _records(path: Path, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except ValueError, RecursionError:
                record = None
            if not isinstance(record, dict):
                raise UserError(
                    f"Line {number} of {path.name} is not a JSON object; put one object on each "
                    "line."
                )
            yield number, record


def _open_json_lines(path: Path, options: ReadOptions) -> TableFile:
    encoding, length = find_encoding(path, options.encoding), 0
    keys: dict[str, None] = {}
    for length, (_, record) in enumerate(_records(path, encoding), 1):
        keys.update(dict.fromkeys(record))
        options.check(path.name, rows=length, cells=length * len(keys))
    if not length:
        raise UserError(f"{path.name} is empty; put a post on each line.")

    def rows() -> Iterator[Row]:
        return ((n, list(map(record.get, keys))) for n, record in _records(path, encoding))

    return TableFile(path.name, list(keys), length, rows)


def _open_parquet(path: Path, options: ReadOptions) -> TableFile:
    from pyarrow import ArrowException, parquet

    damaged = UserError(f"{path.name} is damaged or not Parquet; export it again.")
    try:
        about = parquet.read_metadata(path)
        names = about.schema.to_arrow_schema().names
    except (ArrowException, ValueError) as error:
        raise damaged from error
    if len(set(names)) < len(names):
        raise UserError(f"{path.name} has two columns of one name; rename one.")
    groups = list(map(about.row_group, range(about.num_row_groups)))
    size, length = sum(group.total_byte_size for group in groups), about.num_rows
    if length != sum(group.num_rows for group in groups):
        raise damaged
    options.check(path.name, rows=length, cells=length * len(names), unpacked_bytes=size)

    def rows() -> Iterator[Row]:
        done = unpacked = 0
        try:
            with parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
                for batch in file.iter_batches(256):
                    # A value that is stored once and repeated is not in the stated size.
                    options.check(path.name, unpacked_bytes=(unpacked := unpacked + batch.nbytes))
                    yield from enumerate(zip(*batch.to_pydict().values(), strict=True), done + 1)
                    done += len(batch)
        except (ArrowException, OSError, ValueError, OverflowError) as error:
            raise damaged from error
        if done < length:  # Arrow passes over a page that it does not recognise
            raise damaged

    return TableFile(path.name, names, length, rows)


READABLE: dict[str, Callable[[Path, ReadOptions], TableFile]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), open_delimited),
    **dict.fromkeys((".xlsx", ".xls", ".ods"), open_workbook),
    **dict.fromkeys((".jsonl", ".ndjson"), _open_json_lines),
    ".parquet": _open_parquet,
}


def open_table(path: Path, options: ReadOptions) -> TableFile:
    if not path.is_file():
        raise UserError(f"There is no file {path}; check the path.")
    if path.suffix.lower() not in READABLE:
        raise UserError(f"{path.name} is of an unknown format; use {', '.join(READABLE)}.")
    try:
        return READABLE[path.suffix.lower()](path, options)
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error}); check the file.") from error


def read_table(path: Path, options: ReadOptions) -> Table:
    return open_table(path, options).whole()
