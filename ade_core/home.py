"""The user's folder, `ADE_HOME`: the review database, retrained bundles, and which are active."""

import os
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path
from pydantic import TypeAdapter, ValidationError

from ade_core.errors import UserError
from ade_core.paths import ASSETS, staged

KINDS = ("classifier", "tagger")
SHIPPED = "shipped"
_History = TypeAdapter(dict[str, list[str]])


def home() -> Path:
    named = os.environ.get("ADE_HOME")
    return Path(named).expanduser().resolve() if named else user_data_path("ade-workbench", False)


def make_home() -> Path:
    """Posts are health data, so a new folder is its owner's alone."""
    try:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot make {home()} ({error.strerror}); set ADE_HOME.") from error
    return home()


def bundle_path(name: str, kind: str = "classifier") -> Path:
    return ASSETS / kind if name == SHIPPED else home() / "bundles" / name


def kept_bundles() -> list[str]:
    return sorted(path.parent.name for path in home().glob("bundles/[!.]*/manifest.json"))


def _history() -> dict[str, list[str]]:
    """For each kind, the bundles that were made active, oldest first."""
    file = home() / "active.json"
    try:
        return _History.validate_json(file.read_bytes()) if file.exists() else {}
    except (OSError, ValidationError) as error:
        raise UserError(f"{file} is damaged; delete it, then activate a model.") from error


def activations(kind: str) -> list[str]:
    return [SHIPPED, *_history().get(kind, [])]


def active_bundle(kind: str) -> Path:
    return bundle_path(activations(kind)[-1], kind)


def set_active(kind: str, name: str | None) -> str:
    """Make a bundle active, or with None go back one step. Returns the one that is active now."""
    with FileLock(make_home() / "active.lock"):
        names = activations(kind)
        if name is None and len(names) == 1:
            raise UserError(f"The shipped {kind} is active, and there is none to go back to.")
        if name != names[-1]:
            names = names[:-1] if name is None else [*names, name]
        history = _History.dump_json(_history() | {kind: names[1:]}, indent=1)
        with staged(home() / "active.json") as draft:
            draft.write_bytes(history)
    return names[-1]
