"""The Batch tab: upload a table, label it, look through it, download it."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from ade_app.reviewing import queue_posts
from ade_app.web.jobs import Cancelled
from ade_app.web.render import render
from ade_app.web.results import ANY, CELLS, KINDS, ORDERS, Results
from ade_app.web.widgets import (
    PAGE_LIMITS,
    PRIVATE,
    QUIET,
    SLOW,
    Shared,
    Stream,
    html,
    language_choice,
    shows_errors,
)
from ade_core.dictionary import Dictionary, mentions
from ade_core.errors import UserError
from ade_core.language import language_name
from ade_core.posts import Post, table_posts
from ade_core.tables import READABLE, ReadOptions, Table, read_table

_FORMATS = [("Excel", ".xlsx"), ("CSV", ".csv"), ("TSV", ".tsv"), ("JSON Lines", ".jsonl")]
_SINGLE, _DOUBLE, _BLIND = "One reviewer", "Two reviewers", "Two, with the model's answer hidden"
_MOST_MENTIONS = 200
_Updates = dict[Any, Any]


def _message(text: object, *, error: bool = False) -> str:
    """Messages name the command line's options; here the same settings are fields."""
    fields = {"--text-column": "Text column", "--encoding": "Encoding", "--sheet": "Sheet"}
    words = str(text)
    for option, label in fields.items():
        words = words.replace(f"with {option}", f"in the field “{label}”")
    return render("message", text=words, error=error)


def _likely_text_column(table: Table) -> str:
    if not table.columns or not len(table):
        raise UserError(f"{table.name} has no rows; it needs a header and a post in each row.")
    return table.find("text") or max(
        table.columns, key=lambda name: sum(map(len, table.texts(name)[:200]))
    )


def _posts(table: Table, column: str) -> tuple[list[Post], str]:
    """A `label` column may mean something else, which must not keep the posts from being scored."""
    posts = table_posts(table, column)
    try:
        return table_posts(table, column, labelled=True) if table.find("label") else posts, ""
    except UserError as error:
        return posts, f"There are no confusion matrices. {error}"


class _Tab:
    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        with gr.Row():
            self.file = gr.File(
                label="CSV, TSV, Excel or JSON Lines, a post in each row",
                file_types=list(READABLE),
                height=170,
                elem_id="upload",
            )
            with gr.Column():
                with gr.Row():
                    self.column = gr.Dropdown([], label="Text column", allow_custom_value=True)
                    self.language = language_choice()
                with gr.Accordion("Sheet, encoding and dictionary", open=False), gr.Row():
                    self.sheet = gr.Textbox(label="Sheet", placeholder="The one with posts")
                    self.encoding = gr.Textbox(label="Encoding", placeholder="Detected")
                    self.dictionary = gr.File(
                        label="Your names and terms, in two columns",
                        file_types=list(READABLE),
                        height=140,
                        elem_id="dictionary",
                    )
                with gr.Row():
                    self.start = gr.Button("Label the file", variant="primary", interactive=False)
                    self.cancel = gr.Button("Cancel", variant="stop", visible=False)
        hint = "Upload a table of posts. With a “label” column of 1 and 0, it is also evaluated."
        self.message = html(_message(hint), "batch-message")
        with gr.Column(visible=False) as self.panel:
            with gr.Row():
                with gr.Column():
                    self.summary = html(name="summary")
                with gr.Column():
                    self.format = gr.Radio(_FORMATS, value=".xlsx", label="Download as")
                    self.download = gr.DownloadButton("Download with every column")
                    self.reviewers = gr.Dropdown(
                        [_SINGLE, _DOUBLE, _BLIND], label="Each post is for"
                    )
                    self.send = gr.Button("Send all to review")
                    self.sent = html(name="sent")
            self.mentions = html(name="mentions")
            self.mentioning = html(name="mention-posts")
            self.matrices = html(name="batch-matrices")
            with gr.Row():
                self.kind = gr.Dropdown(list(KINDS), label="Show")
                self.subset = gr.Dropdown([("All languages", ANY)], label="In")
                self.order = gr.Dropdown(list(ORDERS), label="Order")
                self.search = gr.Textbox(label="Containing", max_lines=1)
            self.listing = html(name="batch-posts")
        self.stop = gr.State(None)

    def _read(self, path: str, column: str | None, sheet: str, encoding: str) -> Table:
        options = ReadOptions(
            text_column=column or "text",
            sheet=(sheet or "").strip() or None,
            encoding=(encoding or "").strip() or None,
            limits=PAGE_LIMITS,
        )
        return read_table(Path(path), options)

    def inspect(self, path: str | None, sheet: str, encoding: str) -> _Updates:
        updates: _Updates = {
            self.column: gr.Dropdown([], value=None),
            self.start: gr.Button(interactive=bool(path)),
            self.message: "",
        }
        if not path:
            return updates
        updates[self.panel] = gr.Column(visible=False)
        try:
            table = self._read(path, None, sheet, encoding)
            column = _likely_text_column(table)
        except UserError as error:
            return updates | {self.message: _message(error, error=True)}
        return updates | {
            self.column: gr.Dropdown(list(table.columns), value=column),
            self.message: _message(f"{table.name}: {len(table):,} rows, with posts in “{column}”."),
        }

    def begin(self) -> _Updates:
        return {
            self.stop: threading.Event(),
            self.start: gr.Button(interactive=False),
            self.cancel: gr.Button(visible=True),
        }

    def end(self) -> _Updates:
        return {self.start: gr.Button(interactive=True), self.cancel: gr.Button(visible=False)}

    def label(
        self,
        path: str | None,
        column: str | None,
        sheet: str,
        encoding: str,
        language: str,
        terms: str | None,
        stream: Stream,
        stop: threading.Event,
        request: gr.Request,
        bar: gr.Progress = gr.Progress(),
    ) -> _Updates:
        gone = self.shared.gone(request)

        def progress(task: str, done: int, total: int) -> None:
            if stop.is_set() or gone.is_set():
                raise Cancelled
            bar(done / (total or 1), "Marking spans" if task.startswith("Marking") else "Labelling")

        try:
            if not path:
                raise UserError("Upload a file first.")
            table = self._read(path, column, sheet, encoding)
            posts, remark = _posts(table, column or _likely_text_column(table))
            dictionary = Dictionary.load(
                Path(terms) if terms else None, ReadOptions(limits=PAGE_LIMITS)
            )
            classifier = self.shared.service.classifier(*stream)
            given = None if language == "auto" else language
            predictions = classifier.predict(posts, language=given, progress=progress)
            flagged = {
                row: Post(posts[row].text, p.language)
                for row, p in enumerate(predictions)
                if p.label
            }
            spans = {}
            with suppress(UserError):  # the banner says why there is no tagger
                found = self.shared.service.taggers.model().tag(flagged.values(), progress=progress)
                spans = {row: tagging.spans for row, tagging in zip(flagged, found, strict=True)}
        except UserError as error:
            return {self.message: _message(error, error=True)}
        except Cancelled:
            return {self.message: _message("Cancelled. The file was not labelled.")}
        results = Results(
            table, posts, predictions, classifier.bundle, spans, mentions(spans, dictionary)
        )
        evaluation = results.evaluation
        cells = [(cell[0], name) for name, cell in CELLS.items() if evaluation]
        languages = sorted((language_name(name), name) for name in set(results.subsets))
        return {
            self.shared.labelled: results,
            self.message: _message(f"Labelled {len(table):,} rows of {table.name}. {remark}"),
            self.panel: gr.Column(visible=True),
            self.summary: results.summary(),
            self.matrices: render("matrices", evaluation=evaluation, linked=True, plots=False),
            self.kind: gr.Dropdown([*KINDS, *cells], value="All posts"),
            self.subset: gr.Dropdown([("All languages", ANY), *languages], value=ANY),
            self.search: "",
            self.sent: "",
            self.mentioning: "",
            self.mentions: render("mentions", found=results.mentions, most=_MOST_MENTIONS),
            self.download: gr.DownloadButton(value=None, interactive=False),
        }

    def queue(self, results: Results | None, reviewers: str, request: gr.Request) -> str:
        service = self.shared.service
        try:
            if request.request is None or service.access.reviewer(request.request) is None:
                raise UserError("Only reviewers can store a file; sign in on the Review tab.")
            if results is None:
                raise UserError("Label a file first.")
            scored = results.table.name, results.posts, results.predictions, results.bundle
            double, blind = reviewers == _DOUBLE, reviewers == _BLIND
            return _message(queue_posts(service.database, *scored, double=double, blind=blind))
        except UserError as error:
            return _message(error, error=True)

    def connect(self) -> None:
        results = self.shared.labelled
        view = [results, self.kind, self.subset, self.order, self.search]
        gr.on(
            [self.file.change, self.sheet.submit, self.encoding.submit],
            self.inspect,
            [self.file, self.sheet, self.encoding],
            [self.column, self.start, self.message, self.panel],
            **QUIET,
        )
        buttons = [self.start, self.cancel]
        labelled = self.start.click(self.begin, None, [self.stop, *buttons], **QUIET).then(
            self.label,
            [
                *(self.file, self.column, self.sheet, self.encoding),
                *(self.language, self.dictionary, self.shared.stream, self.stop),
            ],
            [
                *(results, self.message, self.panel, self.summary, self.matrices),
                *(self.kind, self.subset, self.search, self.download),
                *(self.sent, self.mentions, self.mentioning),
            ],
            show_progress_on=self.message,
            **SLOW,
            **PRIVATE,
        )
        ended = labelled.then(self.end, None, buttons, **QUIET)
        ended.then(_show, view, self.listing, **QUIET).then(
            _download, [results, self.format], self.download, **QUIET
        )
        self.send.click(self.queue, [results, self.reviewers], self.sent, **PRIVATE)
        clicks = [self.mentions.click, self.mentioning.click]
        gr.on(clicks, _open_mention, results, self.mentioning, scroll_to_output=True, **QUIET)
        self.cancel.click(_cancel, self.stop, None, **QUIET)
        self.format.input(
            lambda: gr.DownloadButton(interactive=False), None, self.download, **QUIET
        ).then(_download, [results, self.format], self.download, **QUIET)
        filters = [self.kind.change, self.subset.change, self.order.change, self.search.change]
        gr.on(filters, _show, view, self.listing, **QUIET)
        self.listing.click(_turn, view, self.listing, **QUIET)
        picked = self.matrices.click(
            _pick_cell, None, [self.kind, self.subset, self.search], **QUIET
        )
        picked.then(_show, view, self.listing, scroll_to_output=True, **QUIET)


def _cancel(stop: threading.Event | None) -> None:
    if stop:
        stop.set()


def _show(results: Results | None, kind: str, language: str, order: str, search: str) -> str:
    return results.page(results.select(kind, language, order, search or ""), 1) if results else ""


def _turn(
    results: Results, kind: str, language: str, order: str, search: str, click: gr.EventData
) -> str:
    return results.page(results.select(kind, language, order, search or ""), int(click.page))


def _open_mention(results: Results, click: gr.EventData) -> str:
    mention = results.mentions[int(click.mention)]
    names = " and ".join(filter(None, (mention.drug, mention.effect))) or "no drug or effect"
    title = render("heading", title=f"Posts that name {names}")
    return title + results.page(mention.rows, int(click.page), mention=click.mention)


def _pick_cell(click: gr.EventData) -> tuple[str, str, str]:
    return click.cell, click.language, ""


@shows_errors
def _download(results: Results | None, suffix: str) -> gr.DownloadButton:
    path = results.download(suffix) if results else None
    return gr.DownloadButton(value=path, interactive=bool(path))


def build(shared: Shared) -> None:
    _Tab(shared).connect()
