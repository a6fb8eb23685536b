"""The labelled sets that the benchmarks measure on."""

from pathlib import Path

from ade_core.posts import Post, table_posts
from ade_core.tables import ReadOptions, read_table
from trainer.corpus import HARDER, own_files
from trainer.shipped import model_labelled

HERE = Path(__file__).parent


def _read(path: Path) -> list[Post]:
    return table_posts(read_table(path, ReadOptions()), "text", labelled=True)


def corpus(folder: Path, name: str, split: str) -> list[Post]:
    """A public corpus, `own`, `harder`, `clear_cases`, or `real_fa` and the like."""
    if name in ("own", "harder"):
        posts = [post for path in own_files() for post in _read(path)]
        posts = [p for p in posts if (p.metadata["source"] == HARDER) == (name == "harder")]
    elif name == "clear_cases":
        posts = _read(HERE / "clear_cases.tsv")
    elif name.startswith("real_"):
        table = model_labelled(folder, name.removeprefix("real_"))
        posts = table_posts(table, "text", labelled=True)
    else:
        posts = _read(folder / "posts" / f"{name}.csv")
    return [post for post in posts if post.split == split]
