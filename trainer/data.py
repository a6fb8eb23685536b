"""From files to training, adaptation and dev posts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ade_core.errors import UserError
from ade_core.manifest import Source
from ade_core.posts import Post, table_posts, why_unreadable, with_language
from ade_core.tables import ReadOptions, read_table
from trainer.notices import giveaways, scarce_languages
from trainer.recipe import Recipe
from trainer.splits import apart_from, divide

_FILE = " file"  # columns' names are stripped, so none can take this key


@dataclass(frozen=True)
class Data:
    train: list[Post]
    adaptation: list[Post]
    dev: list[Post]
    notices: list[str]

    @property
    def sources(self) -> list[Source]:
        posts = [*self.train, *self.adaptation]
        counts = Counter((post.metadata[_FILE], post.language) for post in posts)
        ades = Counter((post.metadata[_FILE], post.language) for post in posts if post.label)
        return [
            Source(file=file, language=language, posts=count, ades=ades[file, language])
            for (file, language), count in sorted(counts.items())
        ]


def _read(path: Path, options: ReadOptions) -> list[Post]:
    table = read_table(path, options)
    posts = table_posts(table, options.text_column, labelled=True)
    return [replace(post, metadata={**post.metadata, _FILE: path.name}) for post in posts]


def _require_both_labels(posts: Sequence[Post], what: str, mend: str) -> None:
    labels = {post.label for post in posts}
    if len(labels) < 2:
        found = f"one class only (label {labels.pop()})" if labels else "no usable row"
        raise UserError(f"The {what} posts have {found}; {mend}.")


def load_data(
    files: Sequence[Path],
    recipe: Recipe,
    *,
    dev_files: Sequence[Path] = (),
    adaptation_files: Sequence[Path] = (),
    options: ReadOptions = ReadOptions(),
) -> Data:
    """Rows whose `split` is `test` are never used, and nor is anything tied to them."""
    read = {path: _read(path, options) for path in (*files, *dev_files, *adaptation_files)}
    everything = [post for posts in read.values() for post in posts]
    test = [post for post in everything if post.split == "test"]
    notices = []

    def usable(post: Post) -> bool:
        return post.label is not None and not why_unreadable(post.text)

    def rows(paths: Sequence[Path], *, dev: bool) -> list[Post]:
        posts = (post for path in paths for post in read[path] if post.split != "test")
        return [post for post in posts if usable(post) and (post.split == "dev") == dev]

    if unusable := sum(not usable(post) for post in everything if post.split != "test"):
        notices.append(f"Rows left out for lack of a text or a label: {unusable}.")
    train, adaptation = rows(files, dev=False), rows(adaptation_files, dev=False)
    _require_both_labels(train, "training", "training needs posts with label 0 and with label 1")

    if dev_files:
        dev = [p for path in dev_files for p in rows([path], dev=True) or rows([path], dev=False)]
    else:
        dev = rows([*files, *adaptation_files], dev=True)
    train = list(map(with_language, train))
    if not dev:
        share = recipe.data.dev_share
        parts = divide(train, (1 - share, share), recipe.seed)
        dev = [post for post, part in zip(train, parts, strict=True) if part == 1]
        train = [post for post, part in zip(train, parts, strict=True) if part == 0]
        notices.append(f"No dev posts were given, so {len(dev)} were split off.")

    before = len(train) + len(adaptation) + len(dev)
    dev = apart_from(dev, test)
    train, adaptation = (apart_from(posts, dev + test) for posts in (train, adaptation))
    if tied := before - len(train) - len(adaptation) - len(dev):
        notices.append(
            f"Posts left out for sharing a text or group with a dev or test post: {tied}."
        )
    _require_both_labels(dev, "dev", "add more posts of both labels, or give others with --dev")
    _require_both_labels(train, "remaining training", "give posts that are not among the dev posts")
    notices += giveaways(train, recipe.model.metadata) + scarce_languages(train, dev)
    return Data(train, list(map(with_language, adaptation)), dev, notices)
