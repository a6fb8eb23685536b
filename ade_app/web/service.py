"""The classifier behind the page. It loads in the background, so the page can show the download."""

import logging
import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from ade_core.bundle import Bundle
from ade_core.errors import UserError

if TYPE_CHECKING:
    from ade_core.classifier import Classifier

log = logging.getLogger(__name__)
_LOADING = "Loading the model"


@dataclass(frozen=True)
class Status:
    loading: bool = False
    task: str = _LOADING
    done: int = 0
    total: int = 0
    error: str = ""


class Service:
    def __init__(self, bundle: Bundle, device: str | None = None) -> None:
        self.bundle = bundle
        # Recalibrating takes longer than scoring a post, and each request names its stream.
        self.for_stream = lru_cache(32)(bundle.for_stream)
        self.status = Status(loading=True)
        self._device = device
        self._classifier: Classifier | None = None
        self._loading = threading.Lock()

    def start(self) -> None:
        if self._classifier is None:
            self.status = Status(loading=True)
            threading.Thread(target=self._load, daemon=True).start()

    def _report(self, task: str, done: int, total: int) -> None:
        if task != self.status.task and done < total:
            log.info(task.rpartition(",")[0])
        self.status = Status(True, task, done, total) if done < total else Status(loading=True)

    def _load(self) -> None:
        with self._loading:
            if self._classifier is not None:
                return
            from ade_core.classifier import Classifier

            outcome = Status(error="The model could not be loaded; the terminal shows why.")
            try:
                self._classifier = Classifier.load(
                    self.bundle, device=self._device, progress=self._report
                )
                outcome = Status()
            except UserError as error:
                log.error("Error: %s", error)
                outcome = Status(error=str(error))
            finally:
                self.status = outcome

    def classifier(self, share: float | None = None, recall: float | None = None) -> "Classifier":
        """Waits for the model to load."""
        self._load()
        if self._classifier is None:
            raise UserError(self.status.error)
        return replace(self._classifier, bundle=self.for_stream(share=share, recall=recall))
