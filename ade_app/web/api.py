"""The HTTP endpoints, `/classify` and `/tag`."""

from typing import Any

from gradio.events import api

from ade_app.web.service import Service
from ade_app.web.widgets import shows_errors
from ade_app.workflows import answer, check_language
from ade_core.errors import UserError

MOST_POSTS, MOST_CHARACTERS = 1000, 2_000_000


def _check(texts: object, language: object) -> str | None:
    if not isinstance(texts, list) or not all(isinstance(t, str | None) for t in texts):
        raise UserError("`texts` must be a list of strings; put a single post in brackets.")
    if len(texts) > MOST_POSTS or sum(len(text or "") for text in texts) > MOST_CHARACTERS:
        raise UserError(
            f"One call takes {MOST_POSTS:,} texts and {MOST_CHARACTERS:,} characters at most; send "
            "them in parts."
        )
    name = None if language is None else str(language)
    check_language(name)
    return name


def build(service: Service) -> None:
    @shows_errors
    def classify(texts: list[str], language: str | None = None) -> list[dict[str, Any]]:
        """Does each post report an adverse drug event? Returns one answer for each, in order.

        Args:
            texts: Up to 1,000 posts.
            language: Their language, as a name or code; detected for each post if left out.
        """
        language = _check(texts, language)
        return list(map(answer, service.classifier().predict(texts, language=language)))

    @shows_errors
    def tag(texts: list[str], language: str | None = None) -> list[dict[str, Any]]:
        """Which drugs, diseases and effects does each text name? Offsets are in code points.

        Args:
            texts: Up to 1,000 posts or notes.
            language: Their language, as a name or code; detected for each text if left out.
        """
        language = _check(texts, language)
        found = service.taggers.model().tag(texts, language=language)
        return [vars(t) | {"spans": [span.as_json() for span in t.spans]} for t in found]

    api(classify, api_name="classify")
    api(tag, api_name="tag")
