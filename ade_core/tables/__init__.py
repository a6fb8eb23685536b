"""Reading and writing the tables that posts come in. A file's extension gives its format."""

from ade_core.tables.read import READABLE, ReadOptions, read_table
from ade_core.tables.table import Table
from ade_core.tables.write import check_writable, write_submission, write_table

__all__ = [
    "READABLE",
    "ReadOptions",
    "Table",
    "check_writable",
    "read_table",
    "write_submission",
    "write_table",
]
