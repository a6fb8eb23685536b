import pytest

from ade_core.language import detect_language, language_code


@pytest.mark.parametrize(
    "name",
    ["German", "DE", "de-AT", "de_cadec", " deutsch ", "deu", "ger", "Allemand", "de.", "ｄｅ"],
)
def test_names_and_codes(name):
    assert language_code(name) == "de"


@pytest.mark.parametrize(
    ("name", "code"),
    [("Farsi", "fa"), ("zh-Hant", "zh"), ("Mandarin", "zh"), ("jp", "ja"), ("日本語", "ja")],
)
def test_other_spellings(name, code):
    assert language_code(name) == code


@pytest.mark.parametrize("name", ["", "NA", "auto", "xx", "12", "<b>", "-", "unknown", "x"])
def test_what_is_no_language(name):
    assert language_code(name) is None


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("SEIT ICH DIE TABLETTEN NEHME IST MIR SCHWINDLIG", "de"),
        ("ОТ ЭТИХ ТАБЛЕТОК МЕНЯ ТОШНИТ lol", "ru"),
        ("https://example.com/the-best-english-news @the_doctor j'ai mal au ventre", "fr"),
        ("https://example.com/a薬のせいで眠い", "ja"),
        ("Methylphenidate hydrochlorideで頭痛", "ja"),
        ("吃了Sertraline hydrochloride头晕", "zh"),
        ("吃了這個藥之後一直頭暈の", "zh"),
        ("قرص Metformin hydrochloride حالم رو بد کرد", "fa"),
        ("El omeprazol me da dolor de cabeza", "es"),
        ("Sinds ik deze pillen slik ben ik elke ochtend duizelig", "nl"),
        ("Desde que comecei a tomar este remédio não consigo dormir", "pt"),
        ("This pill makes me so sleepy (ツ)", "en"),
        ("123 😀 https://example.com", "unknown"),
    ],
)
def test_detection(text, code):
    assert detect_language(text) == code
