"""Keeping a spreadsheet from running a CSV cell as a formula, in a way that can be undone."""

import re

# A cell that starts with apostrophes gets one more, so that taking one off is always right.
_RISKY = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?\d+(?:[.,]\d+)?(?:[eE][+-]?\d+)?")


def _needs_guard(cell: str) -> bool:
    return bool(_RISKY.match(cell)) and not _NUMBER.fullmatch(cell)


def guard(cell: str) -> str:
    return f"'{cell}" if _needs_guard(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell[1:]) else cell
