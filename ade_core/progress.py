"""How slow work reports on itself, whoever is listening."""

from collections.abc import Callable

# Called with what is being done, how much of it is done, and how much there is. The listener
# cancels the work by raising.
type Progress = Callable[[str, int, int], None]


def silent(task: str, done: int, total: int) -> None:
    pass


def part_of(progress: Progress, task: str, before: int, size: int, total: int) -> Progress:
    """Reports a piece of work as `size` of a larger task's `total`, after `before` are done."""
    return lambda _, done, whole: progress(task, before + size * done // (whole or 1), total)
