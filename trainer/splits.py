"""Dividing posts so that no text and no group lies on both sides."""

import hashlib
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ade_core.metrics import Array
from ade_core.posts import Post
from ade_core.text import fingerprint


def text_group(post: Post) -> str:
    """The name of the group that a text forms with its copies."""
    digest = hashlib.sha256(fingerprint(post.text).encode(errors="replace"))
    return f"text:{digest.hexdigest()[:16]}"


def ties(post: Post) -> set[str]:
    """Posts that share one of these belong on the same side of any split."""
    return {text_group(post), post.metadata.get("group", "")} - {""}


def apart_from(posts: Sequence[Post], others: Sequence[Post]) -> list[Post]:
    taken = {tie for post in others for tie in ties(post)}
    return [post for post in posts if taken.isdisjoint(ties(post))]


def _families(posts: Sequence[Post]) -> list[list[int]]:
    joined = DisjointSet(range(len(posts)))
    first: dict[str, int] = {}
    for row, post in enumerate(posts):
        for tie in ties(post):
            joined.merge(row, first.setdefault(tie, row))
    return sorted(map(sorted, joined.subsets()))


def divide(posts: Sequence[Post], shares: Sequence[float], seed: int) -> Array:
    """Each post's part, with parts of about these shares.

    Parts are stratified by label and language, and by label alone where a stratum is too small to
    reach every part. Families go, largest first, to the part that lacks their strata most.
    """
    sizes = Counter((post.label, post.language) for post in posts)
    strata = [
        f"{p.label} {p.language if sizes[p.label, p.language] * min(shares) >= 1 - 1e-9 else ''}"
        for p in posts
    ]
    _, columns, totals = np.unique(strata, return_inverse=True, return_counts=True)
    wanted = np.outer(shares, totals)
    held = np.zeros_like(wanted)
    families = _families(posts)
    shuffled = [families[i] for i in np.random.default_rng(seed).permutation(len(families))]
    parts = np.zeros(len(posts), dtype=int)
    for family in sorted(shuffled, key=len, reverse=True):
        brought = np.bincount(columns[family], minlength=len(totals))
        part = (((held + brought / 2) / wanted) @ brought).argmin()
        held[part] += brought
        parts[family] = part
    return parts
