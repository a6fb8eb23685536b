"""Rebuilds the shipped classifier: `python -m trainer.shipped DATA_FOLDER NEW_BUNDLE`."""

import logging
import sys
import tempfile
from pathlib import Path

from ade_core.progress import Progress
from ade_core.tables import ReadOptions, Table, read_table, write_table
from trainer.corpus import CORPUS, own_files
from trainer.data import Data, load_data
from trainer.recipe import Recipe, load_recipe
from trainer.stages import train

SHARE = 0.06
PUBLIC_CORPORA = ("psytar", "ruadrect", "rudrec", "rudrec_reviews", "spanish_adr")
# The Persian questions may be measured on, but their terms allow no shipped weights.
TRAINABLE_LANGUAGES = ("ja", "zh")


def model_labelled(folder: Path, language: str) -> Table:
    """Our labels for real posts, joined to their texts, which are not ours to ship."""
    real = read_table(folder / "unlabelled" / f"{language}.csv", ReadOptions())
    texts = dict(zip(real.texts("id"), real.texts("text"), strict=True))
    labels = read_table(CORPUS / "labels.csv", ReadOptions())
    rows = [row for row, code in enumerate(labels.texts("language")) if code == language]
    name = f"model_labelled_{language}"
    columns = {column: [cells[row] for row in rows] for column, cells in labels.columns.items()}
    added = {"text": [texts[str(key)] for key in columns["id"]], "source": [name] * len(rows)}
    return Table(f"{name}.jsonl", columns, rows).adding(added)


def shipped_data(folder: Path, recipe: Recipe) -> Data:
    files = [*own_files(), *(folder / "posts" / f"{name}.csv" for name in PUBLIC_CORPORA)]
    with tempfile.TemporaryDirectory() as scratch:
        for language in TRAINABLE_LANGUAGES:
            table = model_labelled(folder, language)
            files.append(Path(scratch, table.name))
            write_table(table, files[-1])
        return load_data(files, recipe)


def print_progress() -> Progress:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")

    def progress(task: str, done: int, total: int) -> None:
        if done % 100 == 0:
            logging.info("%s: %d of %d", task, done, total)

    return progress


def rebuild(folder: Path, output: Path) -> None:
    recipe = load_recipe("default", {"calibration": {"share": SHARE}})
    about = (Path(__file__).parent / "shipped_about.md").read_text(encoding="utf-8")
    train(shipped_data(folder, recipe), recipe, output, about=about, progress=print_progress())


if __name__ == "__main__":
    rebuild(*map(Path, sys.argv[1:]))
