"""What a user should know about their training data before trusting the result."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from ade_core.language import language_name
from ade_core.posts import Post, with_language

FEW_ADES = 30
_TELLING_AUC = 0.9
_POSTS_PER_VALUE = 5


def _tells_label(column: str, posts: Sequence[Post]) -> bool:
    labels = np.array([post.label for post in posts])
    values, places = np.unique([p.metadata.get(column, "") for p in posts], return_inverse=True)
    if len(set(labels)) < 2 or len(values) > min(50, len(posts) / _POSTS_PER_VALUE):
        return False
    rates = np.bincount(places, labels) / np.bincount(places)
    return bool(roc_auc_score(labels, rates[places]) >= _TELLING_AUC)


def giveaways(posts: Sequence[Post], columns_read: Sequence[str]) -> list[str]:
    """Metadata columns whose value alone predicts the label, in some language or in all."""
    by_language = defaultdict(list)
    for post in posts:
        by_language[language_name(post.language)].append(post)
    notices = []
    for column in sorted(
        {c for post in posts for c in post.metadata if c == c.strip()} - {"group"}
    ):
        where = [name for name, own in sorted(by_language.items()) if _tells_label(column, own)]
        if where or _tells_label(column, posts):
            effect = (
                "the recipe reads it, so dev figures will flatter; take it out of model.metadata"
                if column in columns_read
                else "the recipe does not read it"
            )
            scope = ", ".join(where) or "the posts as a whole"
            notices.append(f"The column '{column}' gives the label away in {scope}; {effect}.")
    return notices


def scarce_languages(train: Sequence[Post], dev: Sequence[Post]) -> list[str]:
    notices = []
    languages = sorted({post.language for post in train})
    for posts, part, effect in (
        (train, "training", "the model leans on other languages"),
        (map(with_language, dev), "dev", "figures and calibration are uncertain"),
    ):
        ades = Counter(post.language for post in posts if post.label)
        if few := [f"{language_name(c)} ({ades[c]})" for c in languages if ades[c] < FEW_ADES]:
            notices.append(
                f"Too few positives (under {FEW_ADES} ADE posts) among the {part} posts in "
                f"{', '.join(few)}: there, {effect}."
            )
    return notices
