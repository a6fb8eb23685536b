"""What the page and the command line both do with a file of posts."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ade_core.bundle import Bundle
from ade_core.errors import UserError
from ade_core.evaluation import Evaluation, evaluate
from ade_core.language import language_code
from ade_core.posts import Post, table_posts
from ade_core.prediction import Prediction, labelled_scores
from ade_core.progress import Progress
from ade_core.scores import Scores
from ade_core.tables import ReadOptions, Table, read_table

ANSWER_COLUMNS = ("ade_probability", "ade_label", "ade_language", "ade_note")
log = logging.getLogger(__name__)


def check_language(name: str | None) -> None:
    """A language that the user typed as an option must be a real one."""
    if name and name.lower() != "auto" and language_code(name) is None:
        raise UserError(f"'{name}' is no known language; give a name or code such as German or de.")


def answer(prediction: Prediction) -> dict[str, object]:
    """A prediction as JSON, for `ade classify --json` and over HTTP."""
    fields = "probability", "label", "verdict", "threshold", "language", "note", "close_call"
    return {name: getattr(prediction, name) for name in (*fields, "fold_probabilities")}


def answer_cells(p: Prediction) -> list[object]:
    return [None if p.probability is None else round(p.probability, 6), p.label, p.language, p.note]


def with_answers(table: Table, predictions: Sequence[Prediction]) -> Table:
    rows = list(map(answer_cells, predictions))
    return table.adding({name: [row[i] for row in rows] for i, name in enumerate(ANSWER_COLUMNS)})


def submission_ids(table: Table) -> list[str]:
    ids = table.texts("id")
    uses = Counter(ids)
    if table.find("id") is None:
        raise UserError(f"{table.name} has no 'id' column; add one, as a submission needs it.")
    for number, value in zip(table.row_numbers, ids, strict=True):
        if not value.strip() or uses[value] > 1:
            raise UserError(
                f"Row {number} of {table.name} has a missing or repeated id; give each row its own."
            )
    return ids


def labelled_posts(
    files: Sequence[Path], options: ReadOptions, split: str | None, *, usual: str
) -> list[Post]:
    """The labelled rows of `split`. Without one: all, or the `usual` split if a file mixes some."""
    chosen: list[Post] = []
    for path in files:
        posts = table_posts(read_table(path, options), options.text_column, labelled=True)
        present = {post.split for post in posts}
        wanted = split or (usual if len(present) > 1 else "all")
        if wanted != "all":
            if wanted not in present:
                raise UserError(f"{path.name} has no '{wanted}' split; name another with --split.")
            posts = [post for post in posts if post.split == wanted]
            log.info("Using the %d %s rows of %s.", len(posts), wanted, path.name)
        if unlabelled := sum(post.label is None for post in posts):
            log.warning("Rows of %s left out for lack of a label: %d.", path.name, unlabelled)
        chosen += (post for post in posts if post.label is not None)
    if not chosen:
        raise UserError("No row has a label; fill in the 'label' column with 1 for an ADE, else 0.")
    return chosen


def evaluate_bundle(bundle: Bundle, scores: Scores, share: float | None = None) -> Evaluation:
    """Figures on the very posts that the bundle was calibrated on are marked as tuned."""
    own = bundle.dev_scores
    same_kinds = sorted(zip(own.subsets, own.labels, strict=True)) == sorted(
        zip(scores.subsets, scores.labels, strict=True)
    )
    tuned = same_kinds and bool(np.abs(np.sort(own.odds) - np.sort(scores.odds)).mean() < 1)
    return evaluate(scores, bundle.calibration, share=share, tuned=tuned)


def score_labelled(
    bundle: Bundle,
    posts: Sequence[Post],
    *,
    device: str | None,
    exact: bool,
    progress: Progress,
    every_fold: bool = False,
) -> Scores:
    from ade_core import Classifier

    classifier = Classifier.load(
        bundle, device=device, exact=exact, every_fold=every_fold, progress=progress
    )
    scores = labelled_scores(posts, classifier.predict(posts, progress=progress))
    if unreadable := len(posts) - len(scores):
        log.warning("Rows left out for lack of a readable text: %d.", unreadable)
    return scores
