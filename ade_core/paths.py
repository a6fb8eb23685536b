"""Where things lie, and how an output appears whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ade_core.errors import UserError

ASSETS = Path(__file__).resolve().parent.parent / "assets"


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse, before any slow work, a file that could not or must not be written."""
    if output.is_dir():
        raise UserError(f"{output} is a folder; give a file name for the output.")
    if not output.parent.is_dir():
        raise UserError(f"The folder {output.parent} does not exist; create it or choose another.")
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise UserError(f"{output} is also the input; choose another name for the output.")


@contextmanager
def staged(target: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a path to write a file or folder at, which becomes `target` if the block succeeds."""
    try:
        target = target.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=".ade-", dir=scratch or target.parent))
        try:
            yield stage / target.name
            (stage / target.name).replace(target)
        finally:
            shutil.rmtree(stage)
    except OSError as error:
        raise UserError(
            f"Cannot write {target} ({error.strerror}); free some space or choose another place."
        ) from error
