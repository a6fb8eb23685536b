"""Keeping the user's folder across restarts, where only a mounted bucket outlasts them.

A bucket flushes late and SQLite's locks fail on it, so the live files stay on the local disk, and
the bucket gets closed copies.
"""

import logging
import shutil
import tempfile
import threading
import time
from pathlib import Path

from ade_core import home
from ade_core.errors import UserError
from ade_core.paths import staged
from storage.database import FILE, Database

log = logging.getLogger(__name__)
_SECONDS = 2.0


def _copy(source: Path, target: Path) -> None:
    with staged(target) as draft:
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, draft)


def _copy_models(source: Path, target: Path) -> None:
    """Bundles never change, and they go before the file that names the active ones."""
    for bundle in source.glob("bundles/[!.]*"):
        if not (target / "bundles" / bundle.name).exists():
            _copy(bundle, target / "bundles" / bundle.name)
    if (source / "active.json").exists():
        _copy(source / "active.json", target / "active.json")


class Keeper:
    def __init__(self, bucket: Path) -> None:
        """Restores what the bucket holds, unless the local disk still has a database."""
        self._bucket, self._home = bucket, home.make_home()
        wiped = not (self._home / FILE).exists()
        if wiped:
            _copy_models(bucket, self._home)
            if (bucket / FILE).exists():
                _copy(bucket / FILE, self._home / FILE)
        self._database, self._turn = Database(), threading.Lock()
        # What came from the bucket does not go back to it until it has changed.
        self._saved = self._state() if wiped else None

    def _state(self) -> object:
        names = FILE, f"{FILE}-wal", "active.json", "bundles"
        found = (path.stat() for name in names if (path := self._home / name).exists())
        return [(status.st_mtime_ns, status.st_size) for status in found if status.st_size]

    def save(self) -> None:
        with self._turn, tempfile.TemporaryDirectory() as scratch:
            if (state := self._state()) != self._saved:
                _copy_models(self._home, self._bucket)
                self._database.backup(Path(scratch, FILE))
                _copy(Path(scratch, FILE), self._bucket / FILE)
                self._saved = state

    def start(self) -> None:
        def keep() -> None:
            while True:
                started = time.monotonic()
                try:
                    self.save()
                except (UserError, OSError) as error:
                    log.error("The reviews could not be copied to lasting storage: %s", error)
                # A large store is copied less often, so that copying takes a tenth of the time.
                time.sleep(max(_SECONDS, 9 * (time.monotonic() - started)))

        threading.Thread(target=keep, daemon=True).start()
