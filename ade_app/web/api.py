"""The HTTP endpoint, `/classify`."""

from typing import Any

from gradio.events import api

from ade_app.web.service import Service
from ade_app.web.widgets import shows_errors
from ade_app.workflows import answer, check_language
from ade_core.errors import UserError

MOST_POSTS = 1000


def build(service: Service) -> None:
    @shows_errors
    def classify(texts: list[str], language: str | None = None) -> list[dict[str, Any]]:
        """Does each post report an adverse drug event? Returns one answer for each, in order.

        Args:
            texts: Up to 1,000 posts.
            language: Their language, as a name or code; detected for each post if left out.
        """
        if not isinstance(texts, list) or not all(isinstance(t, str | None) for t in texts):
            raise UserError("`texts` must be a list of strings; put a single post in brackets.")
        if len(texts) > MOST_POSTS:
            raise UserError(f"One call takes {MOST_POSTS:,} posts at most; send them in parts.")
        language = None if language is None else str(language)
        check_language(language)
        return list(map(answer, service.classifier().predict(texts, language=language)))

    api(classify, api_name="classify")
