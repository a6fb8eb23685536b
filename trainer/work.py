"""The folder in which a run keeps its checkpoints."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ade_core.bundle_folder import checksum
from ade_core.errors import UserError
from trainer.loop import LearntNothing


def _clear(work: Path, run: str) -> None:
    """Remove only what this run made: the user may have had a folder of that name."""
    shutil.rmtree(work / run)
    (work / "lock").unlink(missing_ok=True)
    if not any(work.iterdir()):
        work.rmdir()


@contextmanager
def work_folder(output: Path, *inputs: object) -> Iterator[Path]:
    """A folder of checkpoints that outlives a kill, and that only the same run may take up."""
    work = output.with_name(f"{output.name}.work")
    run = checksum(repr(inputs).encode(errors="replace"))[:16]
    lock = FileLock(work / "lock", timeout=0)
    try:
        work.mkdir(parents=True, exist_ok=True)
        held = lock.acquire()
    except Timeout as error:
        raise UserError(f"Another run is training {output}; wait, or choose another.") from error
    except OSError as error:
        raise UserError(f"Cannot write {work} ({error.strerror}); choose another place.") from error
    with held:
        if any(path.parent.name != run for path in work.glob("*/*.pt")):
            raise UserError(
                f"{work} holds an unfinished run with other data or settings; delete that folder "
                "or choose another output."
            )
        (work / run).mkdir(exist_ok=True)
        try:
            yield work / run
        except LearntNothing:
            lock.release()
            _clear(work, run)
            raise
    _clear(work, run)
