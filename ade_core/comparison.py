"""An old and a new model on the same held-out posts."""

import numpy as np

from ade_core import metrics
from ade_core.evaluation import RESAMPLES, Estimate, estimate
from ade_core.language import language_name
from ade_core.metrics import Array
from ade_core.settings import Checked

COLUMNS = ("Language", "Posts", "To find", "Old F1", "New F1", "Change (95% interval)")
ALL = "all"
_FEWEST_TO_FIND = 5  # resampling fewer gives an interval that is too narrow


class Change(Checked):
    posts: int
    positives: int
    old: float
    new: float
    change: Estimate


class Comparison(Checked):
    against: str
    languages: dict[str, Change]

    @property
    def rows(self) -> list[list[object]]:
        def figures(row: Change) -> list[str]:
            interval = f"{row.change.low:+.2f} to {row.change.high:+.2f}"
            if row.positives < _FEWEST_TO_FIND:
                interval = "too few to say"
            change = f"{row.change.value:+.3f} ({interval})"
            return [f"{row.old:.3f}", f"{row.new:.3f}", change] if row.positives else ["–"] * 3

        return [
            ["All" if code == ALL else language_name(code), row.posts, row.positives, *figures(row)]
            for code, row in self.languages.items()
        ]

    @property
    def verdict(self) -> str:
        overall = self.languages.get(ALL)
        if overall is None or overall.positives < _FEWEST_TO_FIND:
            return "The held-out reviews are too few to tell it from the old model; review more."
        low, high = overall.change.low, overall.change.high
        word = "better" if low > 0 else "worse" if high < 0 else "not clearly better or worse"
        return f"On the held-out reviews it is {word} than the old model, “{self.against}”."


def compare(against: str, languages: Array, old: Array, new: Array) -> Comparison:
    """`old` and `new` hold each post's TN, FP, FN and TP. Both are resampled together."""
    rng = np.random.default_rng(0)

    def measure(rows: Array) -> Change:
        kinds, sizes = np.unique(np.hstack([old[rows], new[rows]]), axis=0, return_counts=True)
        drawn = np.vstack([sizes, rng.multinomial(sizes.sum(), sizes / sizes.sum(), RESAMPLES)])
        f1 = metrics.precision_recall_f1((drawn @ kinds).reshape(-1, 2, 4))[..., 2]
        return Change(
            posts=int(sizes.sum()),
            positives=old[rows, 2:].sum(),
            old=f1[0, 0],
            new=f1[0, 1],
            change=estimate(f1[:, 1] - f1[:, 0]),
        )

    parts = {str(code): languages == code for code in np.unique(languages)}
    if parts:
        parts[ALL] = np.ones(len(languages), dtype=bool)
    return Comparison(against=against, languages={code: measure(p) for code, p in parts.items()})
