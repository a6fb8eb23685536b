"""Slow work that the page starts, watches and may cancel."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from ade_core.errors import UserError
from ade_core.progress import Progress


class Cancelled(Exception):
    pass


@dataclass(frozen=True)
class JobState:
    running: bool = False
    words: str = ""  # what it is doing, or how it ended
    done: int = 0
    total: int = 0
    failed: bool = False


class Background:
    """One job at a time, which outlasts the tab that started it."""

    def __init__(self) -> None:
        self.state, self.thread = JobState(), threading.Thread()
        self._busy, self._stop = threading.Lock(), threading.Event()

    def start(self, work: Callable[[Progress], str]) -> None:
        if not self._busy.acquire(blocking=False):
            raise UserError("Another job is running; wait for it, or cancel it.")
        self._stop.clear()
        self.state = JobState(True, "Starting")
        self.thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self.thread.start()

    def cancel(self) -> None:
        self._stop.set()

    def _report(self, task: str, done: int, total: int) -> None:
        if self._stop.is_set():
            raise Cancelled
        self.state = JobState(True, task, done, total)

    def _run(self, work: Callable[[Progress], str]) -> None:
        ended = JobState(words="The job failed; the terminal shows why.", failed=True)
        try:
            ended = JobState(words=work(self._report))
        except Cancelled:
            ended = JobState(words="Cancelled. The models are as they were.")
        except UserError as error:
            ended = JobState(words=str(error), failed=True)
        finally:
            self.state = ended
            self._busy.release()
