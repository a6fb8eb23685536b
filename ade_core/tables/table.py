"""A table as it was in its file."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from ade_core.errors import UserError


def as_text(cell: object) -> str:
    if type(cell) is str:
        return cell
    if isinstance(cell, dict | list):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None or cell != cell else str(cell)  # NaN differs from itself


def same_name(first: object, second: str) -> bool:
    return as_text(first).strip().casefold() == second.strip().casefold()


@dataclass(frozen=True)
class Table:
    """Cells keep the type that the file gave them, so `007` and `NA` go out as they came in."""

    name: str
    columns: Mapping[str, Sequence[object]]
    row_numbers: Sequence[int]  # as an editor or a spreadsheet shows them

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case and the spaces around it."""
        if name in self.columns:
            return name
        matches = [column for column in self.columns if same_name(column, name)]
        if len(matches) > 1:
            raise UserError(f"{self.name} has two columns named '{name}'; rename one.")
        return matches[0] if matches else None

    def texts(self, name: str) -> list[str]:
        """A column as strings; blanks where there is no such column."""
        column = self.find(name)
        return [""] * len(self) if column is None else list(map(as_text, self.columns[column]))

    def adding(self, columns: Mapping[str, Sequence[object]]) -> Self:
        return replace(self, columns={**self.columns, **columns})
