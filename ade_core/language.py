"""Naming and detecting a post's language, as an ISO 639-1 code."""

import re
import unicodedata
from functools import cache, lru_cache

import langcodes
from py3langid.langid import MODEL_FILE, LanguageIdentifier

from ade_core.text import words_only

UNKNOWN = "unknown"
MAIN_LANGUAGES = ("de", "en", "es", "fa", "fr", "it", "ja", "ru", "zh")
# Short posts are easily taken for a small neighbour (Spanish for Galician), so the main languages
# start this far ahead in log-likelihood.
_HEAD_START = 6.0
_LETTERS_READ = 1000
_NOT_GIVEN = {"", "auto", "na", "n/a", "nan", "null", "none", "und", "unk", UNKNOWN}
_ALIASES = {"jp": "ja", "cn": "zh", "fil": "tl", "yue": "zh"}
_KANA = re.compile(r"[ぁ-ゖァ-ヺ]")
_HAN = re.compile(r"[一-鿿]")
_LATIN_WORD = re.compile(r"[A-Za-zÀ-ɏ]+")
_OTHER_WORD = re.compile(r"[一-鿿]|[^\W\d_A-Za-zÀ-ɏ一-鿿]{2,4}")


def is_given(name: str) -> bool:
    return name.strip().lower() not in _NOT_GIVEN


@lru_cache(maxsize=1024)
def language_code(name: str) -> str | None:
    """The code for `German`, `Deutsch`, `DE`, `deu`, `de-AT` or `de_cadec`, or else None."""
    if not is_given(name):
        return None
    name = unicodedata.normalize("NFKC", name).strip(" .\t")
    tag = re.split(r"[-_]", name.lower())[0]
    if tag in _ALIASES or (len(tag) <= 3 and langcodes.tag_is_valid(tag)):
        language = langcodes.get(_ALIASES.get(tag, tag))
    else:
        try:
            language = langcodes.find(name)
        except LookupError:
            return None
    code = language.prefer_macrolanguage().language or ""
    code = _ALIASES.get(code, code)
    return code if len(code) == 2 else None


@lru_cache(maxsize=1024)
def language_name(code: str) -> str:
    base, _, subset = code.partition("_")
    name = "Unknown" if base == UNKNOWN else langcodes.get(base).display_name()
    return f"{name} ({subset.upper()})" if subset else name


@cache
def _identifier() -> LanguageIdentifier:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages([code for code in identifier.labels if len(code) == 2])
    identifier.nb_pc += [_HEAD_START * (code in MAIN_LANGUAGES) for code in identifier.nb_classes]
    return identifier


def detect_language(text: str) -> str:
    text = unicodedata.normalize("NFKC", words_only(text).strip()[:_LETTERS_READ]).lower()
    if not any(map(str.isalpha, text)):
        return UNKNOWN
    # Drug names keep their Latin spelling in every script, and would outvote a short post.
    if 2 * len(_OTHER_WORD.findall(text)) >= len(_LATIN_WORD.findall(text)):
        text = _LATIN_WORD.sub(" ", text)
        kana, han = len(_KANA.findall(text)), len(_HAN.findall(text))
        if 2 * (kana + han) > sum(map(str.isalpha, text)):
            if 10 * kana > han:
                return "ja"
            return "ja" if not kana and _identifier().classify(text)[0] == "ja" else "zh"
    return str(_identifier().classify(text)[0])
