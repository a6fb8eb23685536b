"""Reading and writing the tables that posts come in. A file's extension gives its format."""

from ade_core.tables.read import READABLE, open_table, read_table
from ade_core.tables.source import Limits, ReadOptions, TableFile, read_text
from ade_core.tables.table import Table
from ade_core.tables.write import check_writable, write_chunks, write_submission, write_table

__all__ = [
    "READABLE",
    "Limits",
    "ReadOptions",
    "Table",
    "TableFile",
    "check_writable",
    "open_table",
    "read_table",
    "read_text",
    "write_chunks",
    "write_submission",
    "write_table",
]
