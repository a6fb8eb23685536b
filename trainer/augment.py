"""New training posts made from the given ones."""

import random
from collections import defaultdict
from collections.abc import Sequence

from ade_core.posts import Post

_JOINED_CHARACTERS = 900


def join_posts(posts: Sequence[Post], count: int, seed: int) -> list[Post]:
    """Long posts strung from short ones of a language, with an ADE somewhere in a third of them.

    They teach that one clause is enough, and that length alone is not.
    """
    rng = random.Random(seed)
    pools = defaultdict(list)
    for post in posts:
        if len(post.text) < _JOINED_CHARACTERS / 2:
            pools[post.language, post.label].append(post.text)
    languages = sorted(name for name, label in pools if label and (name, 0) in pools)
    joined = []
    for _ in range(count if languages else 0):
        language, label = rng.choice(languages), int(rng.random() < 1 / 3)
        parts = [rng.choice(pools[language, label])]
        # Counted in bytes, a length is about as many tokens in every script.
        length = rng.uniform(0.5, 1) * _JOINED_CHARACTERS
        while sum(len(part.encode()) for part in parts) < length:
            parts.append(rng.choice(pools[language, 0]))
        rng.shuffle(parts)
        joined.append(Post("\n".join(parts), language, label))
    return joined
