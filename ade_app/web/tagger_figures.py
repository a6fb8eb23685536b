"""The Model tab's part on the tagger."""

import gradio as gr

from ade_app.web.notes import Tagged
from ade_app.web.render import render
from ade_app.web.widgets import QUIET, Shared, html
from ade_core.errors import UserError
from ade_core.tagging.evaluation import (
    COLUMNS,
    LENGTH_EDGES,
    error_examples,
    evaluate_spans,
    profile,
)

_DEV, _FILE = "The tagger's dev set", "My marked notes"


def build(shared: Shared, tabs: list[gr.Tab]) -> None:
    source = gr.Radio([_DEV, _FILE], value=_DEV, label="Tagger measured on")
    figures = html(name="tagger-figures")

    def show(choice: str, tagged: Tagged | None) -> str:
        page = {"columns": COLUMNS, "edges": LENGTH_EDGES}
        if choice == _DEV:
            try:
                bundle = shared.service.taggers.bundle
            except UserError as error:
                return render("message", text=str(error), error=True)
            remark = (
                "These notes chose the checkpoint, so the figures are tuned. A model has no text; "
                "with your own marked notes, each class of error comes with examples."
            )
            own = {"evaluation": bundle.evaluation, "profile": bundle.manifest.training.profile}
            return render("tagger", **page, **own, examples=[], remark=remark)
        if tagged is None or not any(note.spans for note in tagged.notes):
            words = "Upload notes that have spans on the Notes tab, mark them, then come back."
            return render("message", text=words, error=False)
        notes, found = tagged.notes, [tagging.spans for tagging in tagged.found]
        return render(
            "tagger",
            **page,
            evaluation=evaluate_spans(notes, found),
            profile=profile(notes),
            examples=error_examples(notes, found),
            remark="Only the types that your notes mark are judged.",
        )

    gr.on(
        [*(tab.select for tab in tabs), source.input],
        show,
        [source, shared.tagged],
        figures,
        **QUIET,
    )
