"""Timing one piece of work."""

import time
from collections.abc import Callable


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started
