"""A labelled file, as the page looks at it: summed up, filtered, sorted and paged."""

import math
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ade_app.web.render import render
from ade_app.workflows import evaluate_bundle, with_answers
from ade_core.bundle import Bundle
from ade_core.dictionary import Mention
from ade_core.evaluation import Evaluation
from ade_core.posts import Post, subset_of
from ade_core.prediction import Prediction, judged_rows, labelled_scores
from ade_core.scores import Scores
from ade_core.spans import Span
from ade_core.tables import Table, write_table

PAGE_ROWS = 25
ANY = "all"
CELLS = {
    "tp": ("ADEs found", 1, 1),
    "fn": ("ADEs missed", 1, 0),
    "fp": ("False alarms", 0, 1),
    "tn": ("Rightly passed over", 0, 0),
}
KINDS: dict[str, Callable[[Prediction], bool]] = {
    "All posts": lambda p: True,
    "ADEs": lambda p: p.label == 1,
    "No ADE": lambda p: p.label == 0,
    "Close calls": lambda p: p.close_call,
    "Not scored": lambda p: p.label is None,
}
ORDERS: dict[str, Callable[[Prediction], float]] = {
    "Likeliest ADE first": lambda p: -(p.probability or 0),
    "Least likely first": lambda p: p.probability or 0,
    "Nearest the threshold": lambda p: abs((p.probability or 0) - (p.threshold or 0)),
    "As in the file": lambda p: 0,
}


@dataclass(frozen=True, eq=False)
class Results:
    table: Table
    posts: Sequence[Post]
    predictions: Sequence[Prediction]
    bundle: Bundle
    spans: Mapping[int, Sequence[Span]]  # of the posts flagged as ADEs, by row
    mentions: Sequence[Mention]
    folder: tempfile.TemporaryDirectory[str] = field(default_factory=tempfile.TemporaryDirectory)

    @cached_property
    def subsets(self) -> list[str]:
        pairs = zip(self.posts, self.predictions, strict=True)
        return [subset_of(post, prediction.language) for post, prediction in pairs]

    @cached_property
    def scores(self) -> Scores | None:
        judged = judged_rows(self.posts, self.predictions)
        return labelled_scores(self.posts, self.predictions) if judged else None

    @cached_property
    def evaluation(self) -> Evaluation | None:
        return None if self.scores is None else evaluate_bundle(self.bundle, self.scores)

    def summary(self) -> str:
        counts = Counter(zip(self.subsets, (p.label for p in self.predictions), strict=True))
        languages = [name for name, _ in Counter(self.subsets).most_common()]
        rows = [(name, *(counts[name, label] for label in (1, 0, None))) for name in languages]
        return render("summary", rows=rows)

    def download(self, suffix: str) -> Path:
        path = Path(self.folder.name) / f"{Path(self.table.name).stem}-labelled{suffix}"
        spans = [
            [s.as_json() for s in self.spans[row]] if row in self.spans else None
            for row in range(len(self.posts))
        ]
        write_table(with_answers(self.table, self.predictions).adding({"ade_spans": spans}), path)
        return path

    def select(
        self, kind: str, language: str, order: str = "Likeliest ADE first", search: str = ""
    ) -> list[int]:
        """`kind` is one of KINDS, or a cell of the confusion matrix."""
        words = search.strip().casefold()

        def wanted(row: int) -> bool:
            post, prediction = self.posts[row], self.predictions[row]
            return (
                language in (ANY, self.subsets[row])
                and words in post.text.casefold()
                and (
                    (post.label, prediction.label) == CELLS[kind][1:]
                    if kind in CELLS
                    else KINDS[kind](prediction)
                )
            )

        def key(row: int) -> tuple[bool, float]:
            prediction = self.predictions[row]
            return prediction.label is None and order != "As in the file", ORDERS[order](prediction)

        return sorted(filter(wanted, range(len(self.posts))), key=key)

    def page(self, rows: Sequence[int], number: int, **keep: str) -> str:
        """One page of `rows`. Its buttons send the page to turn to, and whatever is in `keep`."""
        pages = max(1, math.ceil(len(rows) / PAGE_ROWS))
        number = min(max(number, 1), pages)
        shown = [
            (
                self.table.row_numbers[row],
                self.posts[row],
                self.predictions[row],
                self.spans.get(row, ()),
            )
            for row in rows[(number - 1) * PAGE_ROWS : number * PAGE_ROWS]
        ]
        labelled = self.scores is not None
        return render(
            "posts",
            rows=shown,
            total=len(rows),
            page=number,
            pages=pages,
            labelled=labelled,
            keep=keep,
        )
