"""Progress and notices on standard error."""

import logging
import sys
from typing import Any, Self

from tqdm import tqdm

_FORMAT = "{desc}: {n:,}/{total:,} |{bar:20}| {elapsed} gone, {remaining} left"


class Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage(), file=sys.stderr)


class Bars:
    """A `Progress` that draws a bar, with the time left, for each task that takes a while."""

    def __init__(self) -> None:
        self._bar: Any = None

    def __call__(self, task: str, done: int, total: int) -> None:
        if self._bar is None or self._bar.desc != task or done < self._bar.n:
            self.__exit__()
            self._bar = tqdm(
                desc=task,
                total=total,
                initial=done,
                bar_format=_FORMAT,
                delay=1,
                smoothing=0.02,
                mininterval=0.2 if sys.stderr.isatty() else 10,
            )
        self._bar.update(done - self._bar.n)
        if done >= total:
            self.__exit__()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar = None
