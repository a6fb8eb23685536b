import re
import unicodedata

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from ade_core import Span, Tagger, UserError
from ade_core.dictionary import Dictionary, Lexicon, name_key, read_pairs
from ade_core.encoder.backbone import load_tokenizer
from ade_core.paths import ASSETS
from ade_core.spans import repair
from ade_core.tables import ReadOptions
from ade_core.tagging import files, scheme
from ade_core.tagging.evaluation import evaluate_spans, profile
from ade_core.tagging.matching import errors, lab_score, match
from ade_core.tagging.notes import Note
from ade_core.tagging.passages import PassageReader
from ade_core.text import example_posts
from tests.tiny import ADE

AWKWARD = [
    *("😀", "👨‍👩‍👧", "e\u0301", "\r\n", "\n", " ", "\u00a0", "…", ". ", "\0", "\ud83d", "\ufeff"),
    *("頭が痛い", "ｶﾞｽﾀｰ", "قرص‌ها", "ﬁ", "㎎", "(", ")"),
]
NOISE = st.lists(st.sampled_from(AWKWARD), max_size=8).map("".join)


def inline(marked, label="DRUG"):
    """The text and spans of `[aspirin] helps`."""
    text = re.sub(r"[\[\]]", "", marked)
    found = enumerate(re.finditer(r"\[.*?\]", marked, re.S))
    return text, [
        Span.of(text, m.start() - 2 * i, m.end() - 2 * i - 2, label, 0.9) for i, m in found
    ]


def test_types_overlap_and_each_span_has_a_confidence(tagger):
    marked, empty = tagger.tag([ADE, " "])
    assert [(span.text, span.label) for span in marked.spans] == [
        ("Aspirin", "DRUG"),
        ("a rash", "EFFECT"),
        ("rash", "DISEASE"),
    ]
    assert all(0.5 < span.score <= 1 for span in marked.spans) and marked.language == "en"
    assert (empty.spans, empty.note) == ((), "The text is empty.")


def test_a_long_note_is_marked_to_its_end(tagger):
    [marked] = tagger.tag(["Hello everyone. Warfarin made me dizzy.\r\n" * 80])
    assert [span.text for span in marked.spans] == ["Warfarin", "dizzy"] * 80


@given(before=NOISE, after=NOISE)
def test_offsets_hold_in_the_text_as_it_was_given(tagger, before, after):
    text = f"{before}. {ADE} {after}"
    [marked] = tagger.tag([text])
    assert all(text[span.start : span.end] == span.text for span in marked.spans)
    assert Span.of(text, len(before) + 18, len(before) + 25, "DRUG") in marked.spans


@pytest.fixture(scope="module")
def real_tokenizer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer")
    for name in ("config.json", "tokenizer.json"):
        hf_hub_download("FacebookAI/xlm-roberta-base", name, local_dir=folder)
    return folder


@pytest.fixture(scope="module")
def real_reader(real_tokenizer, quick_tagger):
    return PassageReader(real_tokenizer, quick_tagger().model)


def test_a_damaged_tokenizer_is_named(real_tokenizer, tmp_path):
    for name in ("config.json", "tokenizer.json"):
        (tmp_path / name).write_bytes((real_tokenizer / name).read_bytes()[:5000])
    with pytest.raises(UserError, match="damaged"):
        load_tokenizer(tmp_path)


def test_the_real_tokenizer_agrees_with_its_own_class(real_tokenizer):
    texts = [*example_posts().values(), "a <s> b </s> <mask>", " ｱｽﾋﾟﾘﾝ  ½\n\né\t"]
    stock = AutoTokenizer.from_pretrained(real_tokenizer, split_special_tokens=True)
    ours = load_tokenizer(real_tokenizer)
    assert ours(texts, return_offsets_mapping=True) == stock(texts, return_offsets_mapping=True)
    for mark in ("cls_token_id", "sep_token_id", "mask_token_id"):
        assert getattr(ours, mark) == getattr(stock, mark)


@given(
    before=NOISE,
    after=NOISE,
    word=st.sampled_from(["ácido", "Lévothyrox", "ロキソニン", "سرترالین"]),
)
def test_the_real_tokenizer_keeps_a_words_place(real_reader, before, after, word):
    word = unicodedata.normalize("NFD", word)
    text = f"{before} {word} {after}"
    [tokens] = real_reader.read([text])
    start, end = len(before) + 1, len(before) + 1 + len(word)
    own = (tokens.ends > start) & (tokens.starts < end)
    drawn = Span.of(text, tokens.starts[own][0], tokens.ends[own][-1], "DRUG")
    assert [span.text for span in repair(text, [drawn])] == [word]


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("sentences", [7] * 6),
        ("passages", [14, 14, 14]),
        ("windows", [14] * 5),
        ("cut", [14]),
    ],
)
def test_ways_to_read_a_long_note(encoder, quick_tagger, split, expected):
    settings = quick_tagger(model={"split": split, "window": 16, "overlap": 7}).model
    [tokens] = PassageReader(encoder, settings).read(["Aspirin gave me a rash today. " * 6])
    assert [len(tokens.ids[passage]) for passage in tokens.passages] == expected


@pytest.mark.parametrize(
    ("drawn", "repaired"),
    [
        ("took[ \naspirin,] then", "took \n[aspirin], then"),
        ("[enalapril 5 mg.] daily", "[enalapril 5 mg.] daily"),
        ("[enalapril 5mg.] daily", "[enalapril 5mg.] daily"),
        ("[heart failure (HF)] and", "[heart failure (HF)] and"),
        ("[heart failure (HF]) and", "[heart failure (HF)] and"),
        ("[(HF).] and ([gout)]", "([HF]). and ([gout])"),
        ("[ace][nocu]ma[rol] and", "[acenocumarol] and"),
        ("[cafe]\u0301 and [.]", "[cafe\u0301] and ."),
        ("[头晕][恶心]了", "[头晕][恶心]了"),
    ],
)
def test_repair(drawn, repaired):
    assert repair(*inline(drawn)) == inline(repaired)[1]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 4)), max_size=5))
def test_runs_survive_encoding(gaps_and_lengths):
    runs, place = [], 0
    for gap, length in gaps_and_lengths:
        runs.append((place + gap, place := place + gap + length))
    certain = np.log(np.eye(5)[scheme.encode(runs, place + 1, complete=True)] * 0.95 + 0.01)
    assert [run[:2] for run in scheme.decode(certain)] == runs


def test_an_unmarked_type_teaches_only_its_spans():
    assert scheme.encode([(1, 2)], 3, complete=False).tolist() == [-100, scheme.SINGLE, -100]


def test_the_four_semeval_scores_and_five_error_classes():
    _, marked = inline("[aa] [bb cc] dd [ee] [ff gg] [hh] ii [jj]")
    _, found = inline("[aa] [bb] cc [dd ee] [ff] [gg] hh [ii] jj")
    found.append(Span(marked[-1].start, marked[-1].end, "DISEASE", "jj"))
    assert match(marked, found).f1 == pytest.approx(
        {"strict": 2 / 13, "exact": 4 / 13, "partial": 7 / 13, "type": 8 / 13}
    )
    assert [(kind, (mark or spans[0]).text) for kind, mark, spans in errors(marked, found)] == [
        *(("too short", "bb cc"), ("too long", "ee"), ("split in two", "ff gg")),
        *(("missed", "hh"), ("missed", "jj"), ("spurious", "ii"), ("spurious", "jj")),
    ]


def test_the_labs_score_drops_repeats_and_unmarked_notes_and_checks_the_words():
    a, b, c = inline("[aa] [bb] [cc]")[1]
    misspelt = Span(b.start, b.end, "DRUG", "b")
    score = lab_score({"1": [a, b, c], "2": []}, {"1": [a, a, misspelt], "2": [a], "3": [a]})
    assert (score.precision, score.recall) == (1 / 2, 1 / 3)


def test_a_type_that_a_note_does_not_mark_is_not_judged():
    text, spans = inline("[aspirin] for gout")
    note = Note("1", text, "en", tuple(spans), ("DRUG",), split="dev")
    found = [*spans, Span.of(text, 12, 16, "DISEASE")]
    assert evaluate_spans([note], [found]).overall.f1["strict"] == 1
    plots = profile([note, Note("2", text, "en", tuple(found))])
    assert plots.overlap["train"]["dev"] == 0.5 and plots.places["DISEASE"][7] == 1


def test_brat_and_the_labs_tsv_keep_offsets(tmp_path):
    text, spans = inline('😀 [ácido\r\nfólico] y\r\n[5" HTA]')
    note = Note("caso 1", text, spans=tuple(spans))
    files.write_brat([note], tmp_path / "brat")
    files.write_lab([note], tmp_path / "lab.tsv")
    for path in (tmp_path / "brat", tmp_path / "lab.tsv"):
        [back] = files.read_notes(path, ReadOptions(), tmp_path / "brat")
        assert (back.id, back.text, back.spans, back.labelled) == (
            "caso 1",
            text,
            note.spans,
            ("DRUG",),
        )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "abc", "spans": [[0, 4, "DRUG"]]}', "not within its text"),
        ('{"text": "abc", "spans": [[0, 1, "PERSON"]]}', "type 'PERSON'"),
        (
            '{"text": "abc", "spans": [{"start": 0, "end": 1, "label": "DRUG", "text": "b"}]}',
            "not those",
        ),
        ('{"text": "abc", "spans": "abc"}', "no list"),
    ],
)
def test_bad_spans_are_refused(tmp_path, line, message):
    (tmp_path / "a.jsonl").write_text(line)
    with pytest.raises(UserError, match=f"Row 1 of a.jsonl .*{message}"):
        files.read_notes(tmp_path / "a.jsonl", ReadOptions())


def test_a_classifier_is_no_tagger(bundle_folder):
    with pytest.raises(UserError, match="is a classifier"):
        Tagger.load(bundle_folder)


def test_spellings_and_brands_count_together(tmp_path):
    def terms(dictionary, *names):
        return {dictionary.term(Span(0, 1, "DRUG", name)) for name in names}

    names = "IBUPROFÈNE", "Advil", "ibuprofen 400mg", "布洛芬胶囊", "ибупрофеном", "ｲﾌﾞﾌﾟﾛﾌｪﾝ"
    assert terms(Dictionary.load(), *names) == {"ibuprofen"}
    (tmp_path / "own.csv").write_text("Name;Term\nibuprofen;NSAID\nMy Pill;NSAID\n")
    assert terms(Dictionary.load(tmp_path / "own.csv"), *names, "my-pill") == {"NSAID"}
    pairs = {(name_key(name), term) for name, term in read_pairs(ASSETS / "drugs.csv")}
    assert len(dict(pairs)) == len(pairs) > 3000


def test_a_lexicon_marks_the_longest_whole_name():
    lexicon = Lexicon([("folic acid", "DRUG"), ("acid", "DRUG"), ("布洛芬", "DRUG")], "x")
    text, spans = inline("[Folic  acid], acidic, 吃[布洛芬]了")
    assert list(lexicon.mark(text)) == spans


def test_columns_and_offsets_as_other_tools_save_them(tmp_path):
    (tmp_path / "a.csv").write_text("code,Term,Name\n1,Nausea,queasy\n")
    assert read_pairs(tmp_path / "a.csv") == [("queasy", "Nausea")]
    (tmp_path / "a.jsonl").write_text('{"text": "abc", "spans": [[0.0, "2", "farmaco"]]}')
    assert files.read_notes(tmp_path / "a.jsonl", ReadOptions())[0].spans == (
        Span(0, 2, "DRUG", "ab"),
    )
