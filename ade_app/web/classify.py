"""The Classify tab: paste posts, read answers."""

from collections.abc import Iterator
from contextlib import suppress

import gradio as gr

from ade_app.web.render import render
from ade_app.web.widgets import PRIVATE, Shared, Stream, html, language_choice
from ade_core.errors import UserError
from ade_core.explanation import Explanation, explain
from ade_core.spans import Span
from ade_core.text import example_posts

MOST_POSTS, MOST_CHARACTERS = 200, 200_000
_ONE, _MANY = "One post", "A post on each line"


def build(shared: Shared) -> None:
    examples = example_posts()
    with gr.Row():
        with gr.Column(min_width=320):
            box = gr.Textbox(
                label="Posts",
                placeholder="Paste what a patient wrote, in any language.",
                lines=7,
                max_lines=16,
                elem_id="posts",
            )
            with gr.Row():
                mode = gr.Radio([_ONE, _MANY], value=_ONE, label="The text is", scale=2)
                language = language_choice()
            button = gr.Button("Classify", variant="primary", elem_id="classify")
            picker = html(render("examples", languages=examples))
        with gr.Column(min_width=320):
            answers = html(render("answers", cards=[], lines=0), "answers")

    def answer(text: str | None, mode: str, language: str, stream: Stream) -> Iterator[str]:
        text = (text or "").strip()
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        texts = lines if mode == _MANY else [text]
        try:
            if not text:
                raise UserError("Paste a post first, or pick an example.")
            if len(texts) > MOST_POSTS or len(text) > MOST_CHARACTERS:
                raise UserError(
                    f"This tab takes {MOST_POSTS} posts and {MOST_CHARACTERS:,} characters; use "
                    "Batch for more."
                )
            classifier = shared.service.classifier(*stream)
        except UserError as error:
            yield render("message", text=str(error), error=True)
            return
        predictions = classifier.predict(texts, language=language)
        reasons: list[Explanation | None] = [None] * len(texts)
        spans: list[tuple[Span, ...]] = [()] * len(texts)

        def show() -> str:
            cards = list(zip(texts, predictions, spans, reasons, strict=True))
            return render("answers", cards=cards, lines=len(lines))

        # The verdicts come first: spans and reasons take more passes.
        yield show()
        with suppress(UserError):  # the banner says why there is no tagger
            spans = [t.spans for t in shared.service.taggers.model().tag(texts, language=language)]
            yield show()
        for row, prediction in enumerate(predictions):
            if prediction.label or prediction.close_call:
                reasons[row] = explain(classifier, texts[row], prediction)
                yield show()

    def pick(click: gr.EventData) -> tuple[str, str, str]:
        return examples.get(click.language, ""), _ONE, "auto"

    inputs = [box, mode, language, shared.stream]
    running = {"show_progress": "minimal", "trigger_mode": "always_last", **PRIVATE}
    gr.on([button.click, box.submit], answer, inputs, answers, **running)
    picked = picker.click(pick, None, [box, mode, language], show_progress="hidden", **PRIVATE)
    picked.then(answer, inputs, answers, **running)
