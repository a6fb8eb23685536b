"""The Model tab: how good the model is, and what another threshold would give."""

import gradio as gr
import numpy as np

from ade_app.web.render import markdown, render
from ade_app.web.results import ANY, CELLS, Results
from ade_app.web.widgets import QUIET, Shared, Stream, html, shows_errors
from ade_core import metrics
from ade_core.bundle import Bundle
from ade_core.calibration import Calibration
from ade_core.errors import UserError
from ade_core.language import language_name
from ade_core.report import COLUMNS, figure_rows, findings
from ade_core.scores import Scores

_DEV, _FILE = "The model's dev set", "My labelled file"


def what_if(
    scores: Scores, calibration: Calibration, share: float | None, language: str, threshold: float
) -> dict[str, float]:
    """Precision, recall, F1 and the share of posts flagged, at one threshold."""
    weights = metrics.share_weights(scores.labels, scores.subsets, share)
    rows = scores.counted if language == ANY else scores.subsets == language
    probabilities = calibration.probabilities(scores.odds, scores.languages)
    [counts] = metrics.counts_at(
        np.array([threshold]), probabilities[rows], scores.labels[rows], weights[rows]
    )
    precision, recall, f1 = metrics.precision_recall_f1(counts)
    flagged = (counts[1] + counts[3]) / (counts.sum() or 1)
    return {"precision": precision, "recall": recall, "f1": f1, "flagged": flagged}


def _card_body(bundle: Bundle) -> str:
    return markdown(bundle.card.split("---\n", 2)[2])


def build(shared: Shared, tab: gr.Tab) -> None:
    bundle = shared.service.classifiers.bundle
    usual = bundle.calibration.settings.share
    source = gr.Radio([_DEV, _FILE], value=_DEV, label="Measured on")
    figures = html(name="figures")
    matrices = html(name="model-matrices")
    listing = html(name="model-posts")

    html(render("heading", title="What another threshold would give"))
    with gr.Row():
        subset = gr.Dropdown([("All languages", ANY)], label="For")
        start = round(bundle.calibration.overall.threshold, 3)
        slider = gr.Slider(0, 1, value=start, step=0.001, label="Threshold", scale=3)
    outlook = html(name="outlook")

    html(render("heading", title="Set it for your posts"))
    with gr.Row():
        share = gr.Textbox(
            label="Share of ADEs, %",
            placeholder=f"{usual * 100:g}" if usual else "As in the dev set",
            info="Among your posts. Probabilities and thresholds follow it.",
        )
        recall = gr.Textbox(
            label="Recall wanted, %",
            placeholder="Best F1",
            info="Finding more of the ADEs means more posts to review.",
        )
    apply = gr.Button("Use in Classify and Batch")
    applied = html(name="applied")
    with gr.Accordion("Model card", open=False):
        card = html(name="model-card")

    def show(choice: str, results: Results | None, stream: Stream) -> tuple[object, ...]:
        current = shared.service.for_stream(*stream)
        evaluation = current.evaluation
        if choice == _FILE:
            if results is None or results.evaluation is None:
                words = "Label a file that has a “label” column on the Batch tab, then come back."
                return render("message", text=words, error=False), "", "", gr.skip(), gr.skip()
            current, evaluation = results.bundle, results.evaluation
        names = [(language_name(name), name) for name in evaluation.languages]
        return (
            render(
                "figures", columns=COLUMNS, rows=figure_rows(evaluation), lines=findings(evaluation)
            ),
            render("matrices", evaluation=evaluation, linked=choice == _FILE, plots=True),
            "",
            gr.Dropdown([("All languages", ANY), *names], value=ANY),
            round(current.calibration.overall.threshold, 3),
        )

    def foresee(
        choice: str, results: Results | None, stream: Stream, language: str, threshold: float
    ) -> str:
        if choice == _DEV:
            current = shared.service.for_stream(*stream)
            measured = current.dev_scores, current.calibration, current.calibration.settings.share
        elif results is not None and results.scores is not None:
            measured = results.scores, results.bundle.calibration, None
        else:
            return ""
        return render("outlook", **what_if(*measured, language, threshold or 0))

    def open_cell(results: Results, click: gr.EventData) -> str:
        rows = results.select(click.cell, click.language)
        title = f"{CELLS[click.cell][0]}: {language_name(click.language)}"
        page = results.page(rows, int(click.page), cell=click.cell, language=click.language)
        return render("heading", title=title) + page

    @shows_errors
    def use(share_text: str, recall_text: str) -> tuple[Stream, str]:
        stream = _fraction(share_text, "share", below=100), _fraction(recall_text, "recall")
        pooled = shared.service.for_stream(*stream).evaluation.pooled
        words = (
            f"In use until you reload the page. On the dev set it finds {pooled.recall.value:.0%} "
            f"of the ADEs, and flags {pooled.flagged * 1000:.0f} of 1,000 posts for review."
        )
        return stream, render("message", text=words, error=False)

    state = [source, shared.labelled, shared.stream]
    shown = [figures, matrices, listing, subset, slider]
    tab.select(lambda: _card_body(shared.service.classifiers.bundle), None, card, **QUIET)
    apply.click(use, [share, recall], [shared.stream, applied], **QUIET)
    gr.on([tab.select, source.input, shared.stream.change], show, state, shown, **QUIET).then(
        foresee, [*state, subset, slider], outlook, **QUIET
    )
    gr.on([slider.change, subset.input], foresee, [*state, subset, slider], outlook, **QUIET)
    clicks = [matrices.click, listing.click]
    gr.on(clicks, open_cell, shared.labelled, listing, scroll_to_output=True, **QUIET)


def _fraction(typed: str | None, name: str, below: float = 100.001) -> float | None:
    if not (typed := (typed or "").strip(" %")):
        return None
    try:
        value = float(typed.replace(",", "."))
    except ValueError:
        value = 0
    if not 0 < value < below:
        raise UserError(f"Give the {name} as a percentage between 0 and 100, or leave it empty.")
    return value / 100
