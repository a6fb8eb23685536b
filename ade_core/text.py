"""Small facts about the text of a post."""

import re
import unicodedata

# ASCII only, since Japanese and Chinese put no space between a link and the next word.
LINK = re.compile(r"(?:https?://|www\.)[!-~]+", re.IGNORECASE)
HANDLE = re.compile(r"(?<![A-Za-z0-9])@[A-Za-z0-9_]+")
_SENTENCE = re.compile(
    r"\S.*?(?:(?<![.!?؟…])[.!?؟…]++[\"'”»)]*+(?=\s)|[。！？]+[」』”）]*|(?=[\r\n]|\Z))"
)


def words_only(text: str) -> str:
    return HANDLE.sub(" ", LINK.sub(" ", text))


def fingerprint(text: str) -> str:
    """Equal for copies of a text that differ in case, spacing, punctuation, links or handles."""
    folded = unicodedata.normalize("NFKC", words_only(text)).casefold()
    return "".join(filter(str.isalnum, folded)) or text


def sentences(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence."""
    return [match.span() for match in _SENTENCE.finditer(text)]
