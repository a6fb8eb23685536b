"""Small facts about the text of a post."""

import hashlib
import json
import re
import unicodedata

from ade_core.paths import ASSETS

# ASCII only, since Japanese and Chinese put no space between a link and the next word.
LINK = re.compile(r"(?:https?://|www\.)[!-~]+", re.IGNORECASE)
HANDLE = re.compile(r"(?<![A-Za-z0-9])@[A-Za-z0-9_]+")
_EMAIL = re.compile(r"[A-Za-zÀ-ɏ0-9._%+-]{1,64}[@＠][A-Za-zÀ-ɏ0-9-]+(?:\.[A-Za-z0-9-]+)+")
_PHONE = re.compile(r"[+(]{0,2}\d(?:[ ()./\u00a0－-]{0,3}\d){6,}")
# Dates and spans of years.
_NO_PHONE = re.compile(
    r"\d\d?[./-]\d\d?[./-]\d{4}|\d{4}[./-]\d\d?[./-]\d\d?|(19|20)\d\d ?[-/] ?(19|20)\d\d"
)
_SENTENCE = re.compile(
    r"\S.*?(?:(?<![.!?؟…])[.!?؟…]++[\"'”»)]*+(?=\s)|[。！？]+[」』”）]*|(?=[\r\n]|\Z))"
)


def words_only(text: str) -> str:
    return HANDLE.sub(" ", LINK.sub(" ", text))


def fingerprint(text: str) -> str:
    """Equal for copies of a text that differ in case, spacing, punctuation, links or handles."""
    folded = unicodedata.normalize("NFKC", words_only(text)).casefold()
    return "".join(filter(str.isalnum, folded)) or text


def masked(text: str) -> str:
    """With e-mail addresses, phone numbers, handles and links starred out, at the same length."""
    for pattern in (_EMAIL, LINK, HANDLE):
        text = pattern.sub(lambda match: "*" * len(match[0]), text)

    def phone(match: re.Match[str]) -> str:
        return match[0] if _NO_PHONE.fullmatch(match[0]) else "*" * len(match[0])

    return _PHONE.sub(phone, text)


def text_draw(text: str) -> float:
    """A number from 0 to 1 that looks random, and is always the same for a text and its copies."""
    digest = hashlib.sha256(fingerprint(text).encode(errors="replace")).digest()
    return int.from_bytes(digest[-6:]) / 2**48


def sentences(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence."""
    return [match.span() for match in _SENTENCE.finditer(text)]


def example_posts() -> dict[str, str]:
    """One post in each main language: the page's examples, and int8's sample."""
    return dict(json.loads((ASSETS / "page" / "examples.json").read_bytes()))
