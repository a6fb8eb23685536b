"""The folder that a bundle of either kind is kept in."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from ade_core.errors import UserError
from ade_core.hub import fetch_bundle
from ade_core.manifest import FORMAT
from ade_core.paths import staged

MANIFEST = "manifest.json"


class _Heading(BaseModel):
    format: int
    kind: str = ""


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def check_new_folder(folder: Path) -> None:
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise UserError(f"{folder} exists already; choose a new folder.")


def write_bundle(folder: Path, weights: Mapping[str, bytes], texts: Mapping[str, str]) -> None:
    check_new_folder(folder)
    files = {**weights, **{name: f"{text}\n".encode() for name, text in texts.items()}}
    with staged(folder) as draft:
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)


class BundleFolder:
    def __init__(self, name: str | Path, kind: str | None = None) -> None:
        """From a folder or a Hub id. With `kind`, a bundle of the other kind is refused."""
        self._name, self.path = name, fetch_bundle(name)
        heading = self.parse(_Heading, MANIFEST)
        if heading.format > FORMAT:
            raise UserError(f"The bundle {name} is of a newer format; upgrade ade-workbench.")
        self.kind = heading.kind
        if kind and self.kind != kind and self.kind in ("classifier", "tagger"):
            raise UserError(f"The bundle {name} is a {self.kind}; name a {kind} here.")

    def _damaged(self, file: str) -> UserError:
        return UserError(
            f"The bundle {self._name} has a missing or damaged {file}; copy, download or train it "
            "again."
        )

    def _read(self, file: str) -> bytes:
        try:
            return (self.path / file).read_bytes()
        except OSError as error:
            raise self._damaged(file) from error

    def parse[Part: BaseModel](self, kind: type[Part], file: str) -> Part:
        try:
            return kind.model_validate_json(self._read(file))
        except ValidationError as error:
            raise self._damaged(file) from error

    def weights(self, files: Iterable[str], checksums: Mapping[str, str]) -> dict[str, bytes]:
        weights = {file: self._read(file) for file in files}
        for file, content in weights.items():
            if checksum(content) != checksums.get(file):
                raise self._damaged(file)
        return weights
