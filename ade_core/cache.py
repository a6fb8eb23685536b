"""Tensors that are slow to derive from a bundle, kept in `ADE_HOME/cache` for the next start."""

import hashlib
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ade_core.errors import UserError
from ade_core.home import home, make_home
from ade_core.paths import staged

_FILES_KEPT = 4


def stamp(folder: Path) -> list[tuple[str, int, int]]:
    """Changes with any file of the folder, without reading them."""
    files = sorted(path for path in folder.iterdir() if path.is_file())
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]


def _read(file: Path) -> dict[str, Tensor]:
    """A zip's checksums show damage to its members, and the list of names a missing one."""
    with file.open("rb") as stream, np.load(stream) as arrays:
        return {name: torch.from_numpy(arrays[name]) for name in arrays["names"].tolist()}


def _prune(folder: Path) -> None:
    """The folders in it are drafts, which a killed process leaves behind."""
    by_last_use = sorted(folder.iterdir(), key=lambda path: path.stat().st_mtime_ns)
    for old in by_last_use[:-_FILES_KEPT]:
        (shutil.rmtree if old.is_dir() else Path.unlink)(old)


def cached(origin: object, derive: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """The repr of `origin` must show all that the tensors depend on."""
    file = home() / "cache" / f"{hashlib.sha256(repr(origin).encode()).hexdigest()[:32]}.npz"
    # Damage raises errors of many kinds, and each has the same cure.
    with suppress(Exception):
        tensors = _read(file)
        with suppress(OSError):
            file.touch()
        return tensors
    tensors = derive()
    # A full or read-only disk only makes the next start slower.
    with suppress(UserError, OSError):
        make_home()
        with staged(file) as draft:
            np.savez(draft, allow_pickle=False, names=list(tensors), **tensors)
        _prune(file.parent)
    return tensors
