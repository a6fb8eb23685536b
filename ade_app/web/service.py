"""What stands behind the page: the models, the review store, and one background job."""

import gc
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

import ade_core
from ade_app.web.access import Access
from ade_app.web.jobs import Background
from ade_core import home
from ade_core.bundle import Bundle
from ade_core.errors import UserError
from ade_core.hub import fetch_bundle
from ade_core.language import detect_language
from ade_core.progress import Progress
from ade_core.tagging.bundle import TaggerBundle
from storage.database import Database

if TYPE_CHECKING:
    from ade_core import Classifier

log = logging.getLogger(__name__)
_LOADING, _FIRST_POST = "Loading the model", "Good morning to all of you."
_CLOSING_SECONDS = 10


@dataclass(frozen=True)
class Status:
    loading: bool = False
    task: str = _LOADING
    done: int = 0
    total: int = 0
    error: str = ""


def _release_memory() -> None:
    """Loading leaves hundreds of megabytes free in its thread's heap, of no use to the others."""
    if hasattr(psutil, "heap_trim"):  # not every C library can
        psutil.heap_trim()


class Slot[Stored, Loaded]:
    """The bundle in use, and its model. A caller keeps the model that it got, whatever comes."""

    def __init__(
        self,
        kind: str,
        named: str | Path | None,
        read: Callable[[Path], Stored],
        build: Callable[[Stored, Progress], Loaded],
    ) -> None:
        self._kind, self._read, self._build = kind, lru_cache(1)(read), build
        self._named = None if named is None else fetch_bundle(named)
        self._at_start = home.activations(kind)
        self._loading = threading.Lock()
        self._loaded: tuple[Path, Loaded] | None = None
        self.status = Status(loading=True)

    @property
    def folder(self) -> Path:
        """A bundle named at the start holds until another is made active, and after going back."""
        unchanged = self._named and home.activations(self._kind) == self._at_start
        return self._named if self._named and unchanged else home.active_bundle(self._kind)

    @property
    def bundle(self) -> Stored:
        return self._read(self.folder)

    def _report(self, task: str, done: int, total: int) -> None:
        if task != self.status.task and done < total:
            log.info(task.rpartition(",")[0])
        self.status = Status(True, task, done, total) if done < total else Status(loading=True)

    def model(self) -> Loaded:
        """Waits for it to load."""
        with self._loading:
            folder = self.folder
            if self._loaded is None or self._loaded[0] != folder:
                if self._loaded:
                    self._loaded = None
                    gc.collect()  # so that two models are never held at once
                outcome = Status(
                    error=f"The {self._kind} could not be loaded; the terminal shows why."
                )
                try:
                    self._loaded = folder, self._build(self._read(folder), self._report)
                    outcome = Status()
                    _release_memory()
                except UserError as error:
                    outcome = Status(error=str(error))
                    raise
                finally:
                    self.status = outcome
            return self._loaded[1]


class Service:
    def __init__(
        self,
        model: str | Path | None = None,
        tagger: str | Path | None = None,
        *,
        device: str | None = None,
        access: Access | None = None,
        forgetful: bool = False,
    ) -> None:
        self.device, self.access = device, access or Access()
        self.forgetful = forgetful  # a restart wipes the store
        self.background = Background()
        self._loader = threading.Thread()
        self.classifiers = Slot("classifier", model, Bundle.load, self._warm_classifier)
        self.taggers = Slot(
            "tagger",
            tagger,
            TaggerBundle.load,
            lambda bundle, report: ade_core.Tagger.load(bundle, device=device, progress=report),
        )
        # Recalibrating takes longer than scoring a post, and each request names its stream.
        self._for_stream: Callable[..., Bundle] = lru_cache(32)(Bundle.for_stream)

    def _warm_classifier(self, bundle: Bundle, progress: Progress) -> Classifier:
        """A first post loads the language detector and compiles kernels, so it is one of ours."""
        with ThreadPoolExecutor(1) as pool:
            pool.submit(detect_language, _FIRST_POST)
            classifier = ade_core.Classifier.load(bundle, device=self.device, progress=progress)
        classifier.predict([_FIRST_POST])
        return classifier

    @cached_property
    def database(self) -> Database:
        return Database()

    @property
    def status(self) -> Status:
        """The classifier's while it has something to say; a tagger that is loading goes unsaid."""
        first = self.classifiers.status
        return first if first.loading or first.error else Status(error=self.taggers.status.error)

    def start(self) -> None:
        """Load the models in the background, so that the page can show the download."""

        def load() -> None:
            try:
                self.classifiers.model()
                self.taggers.model()
            except UserError as error:
                log.error("Error: %s", error)

        if self.classifiers.status.error:
            self.classifiers.status = Status(loading=True)
        self.taggers.status = Status()
        self._loader = threading.Thread(target=load, daemon=True)
        self._loader.start()

    def close(self) -> None:
        """A process that ends while a thread is inside torch aborts, so give each time to end."""
        self.background.cancel()
        for thread in (self._loader, self.background.thread):
            if thread.is_alive():
                thread.join(_CLOSING_SECONDS)

    def for_stream(self, share: float | None = None, recall: float | None = None) -> Bundle:
        return self._for_stream(self.classifiers.bundle, share=share, recall=recall)

    def classifier(self, share: float | None = None, recall: float | None = None) -> Classifier:
        classifier = self.classifiers.model()
        return replace(
            classifier, bundle=self._for_stream(classifier.bundle, share=share, recall=recall)
        )
