"""Rebuilds the shipped classifier: `python -m trainer.shipped DATA_FOLDER NEW_BUNDLE`."""

import logging
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from ade_core.posts import Post
from ade_core.progress import Progress
from ade_core.tables import ReadOptions, Table, read_table, write_table
from trainer.corpus import CORPUS, HARDER, own_files
from trainer.data import Data, load_data
from trainer.recipe import Recipe, load_recipe
from trainer.stages import train

SHARE = 0.06
PUBLIC_CORPORA = ("psytar", "ruadrect", "rudrec", "rudrec_reviews", "spanish_adr")
# The Persian questions may be measured on, but their terms allow no shipped weights.
TRAINABLE_LANGUAGES = ("ja", "zh")
# The second round dwells on the harder posts, and goes over the others just enough to keep them.
SECOND_ROUND = {
    "calibration": {"share": SHARE},
    "data": {
        "source_weights": {
            HARDER: 1.25,
            "model_written": 0.5,
            "model_labelled_ja": 0.5,
            "model_labelled_zh": 0.7,
            "psytar": 0.7,
            "rudrec_reviews": 0.4,
            "spanish_adr": 0.4,
        }
    },
    "stage1": {"learning_rate": 2e-4},
    "stage2": {"max_posts": 3000},
}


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


def _without_harder(posts: list[Post]) -> list[Post]:
    return [post for post in posts if post.metadata["source"] != HARDER]


def rebuild(folder: Path, output: Path) -> None:
    about = (Path(__file__).parent / "shipped_about.md").read_text(encoding="utf-8")
    first, progress = output.with_name(f"{output.name}-first"), print_progress()
    data = shipped_data(folder, load_recipe())
    if not first.exists():
        recipe = load_recipe("default", {"calibration": {"share": SHARE}, "model": {"exits": []}})
        plainer = replace(data, train=_without_harder(data.train), dev=_without_harder(data.dev))
        train(plainer, recipe, first, about=about, progress=progress)
    recipe = load_recipe("default", SECOND_ROUND, {"start": str(first)})
    train(data, recipe, output, about=about, progress=progress)


if __name__ == "__main__":
    rebuild(*map(Path, sys.argv[1:]))
