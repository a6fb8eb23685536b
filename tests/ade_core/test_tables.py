import csv
import io
import json
from contextlib import suppress
from datetime import date
from itertools import product

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ade_core import UserError
from ade_core.paths import ASSETS
from ade_core.posts import table_posts
from ade_core.tables import Limits, ReadOptions, Table, read_table, write_chunks, write_table


@pytest.fixture
def read(tmp_path):
    def run(content, name="posts.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / name, ReadOptions(**options))

    return run


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n007,"sick, again"\n8,NA\n',
        '\ufeffid,text\r\n007,"sick, again"\r\n8,NA',
        "id;text\r007;sick, again\r8;NA\r",
        " ID \t Text \n007\tsick, again\n8\tNA\n",
        "Export of posts, March;;\n;;\nid;text;\n007;sick, again;\n;;\n\n8;NA;\n",
        "sep=;\nid;text\n007;sick, again\n8;NA\n",
        'id, text\n007, "sick, again"\n8, NA\n',
    ],
)
def test_files_as_people_save_them(read, content):
    table = read(content)
    assert (table.texts("id"), table.texts("text")) == (["007", "8"], ["sick, again", "NA"])


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("utf-16", "薬を飲んでから眠い"),
        ("cp1251", "От этих таблеток меня тошнит каждое утро"),
        ("cp1252", "Übelkeit und Schwindel nach der Einnahme – schön ist anders"),
        ("cp1256", "بعد از خوردن قرص سردرد شديد گرفتم"),
        ("cp932", "この薬を飲んでから一日中眠くて困っています"),
        ("gb18030", "吃了这个药以后一直头晕恶心，请问怎么办"),
    ],
)
def test_encodings(read, encoding, text):
    content = "id,text\n" + f"1,{text}\n" * 3
    assert read(content.encode(encoding)).texts("text") == [text] * 3


def test_a_lone_column_keeps_commas_quotes_and_empty_texts(read):
    assert read('text\nsick, tired; sad\n""\n\n"two\nlines"\n').texts("text") == [
        *("sick, tired; sad", "", "two\nlines")
    ]
    assert read('text\n"Great" she said\nfine\n').texts("text") == ['"Great" she said', "fine"]


def test_an_unclosed_quote_swallows_no_rows(read):
    assert read('id,text\n1,"so sick\n2,fine\n').texts("text") == ['"so sick', "fine"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("id,text\n1,fine\n2,sick, again\n", "a.csv", "Row 3 of a.csv has more cells"),
        ('id,text\n1,"a, b"\n2,"open\n', "a.csv", "Row 3 of a.csv has a quote"),
        ("text,text\na,b\n", "a.csv", "two columns named 'text'"),
        ("id,body\n1,a\n", "a.csv", r"no column 'text' \(it has: id, body\)"),
        ("text,label\na,1\nb,2\n", "a.csv", "Row 3 of a.csv has the label '2'"),
        ("text\na\n", "a.csv", "no 'label' column"),
        ("", "a.csv", "empty"),
        ('{"text": "a"}\n[1]\n', "a.jsonl", "Line 2"),
        ("text\na", "a.xlsx", "damaged"),
        ("text\na", "a.parquet", "damaged"),
        ("text\na", "a.pdf", "unknown format"),
    ],
)
def test_refusals_name_the_cause(read, content, name, message):
    with pytest.raises(UserError, match=message):
        table_posts(read(content, name), "text", labelled=True)


def test_labels_as_people_write_them(read):
    table = read("text;label\na;1.0\nb;0,0\nc;Yes\nd;FALSE\ne;\n")
    assert [p.label for p in table_posts(table, "text", labelled=True)] == [1, 0, 1, 0, None]


def test_the_sheet_with_posts_is_found_or_asked_for(read):
    def workbook(**sheets):
        book, file = openpyxl.Workbook(), io.BytesIO()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(file)
        return file.getvalue()

    posts = [["Title"], [], ["id", "text"], [7, "sick"]]
    table = read(workbook(notes=[["Read me"]], march=posts), "a.xlsx")
    assert (table.columns, table.row_numbers) == ({"id": [7], "text": ["sick"]}, [4])
    with pytest.raises(UserError, match="march, april"):
        read(workbook(march=posts, april=posts), "a.xlsx")
    assert len(read(workbook(march=posts, april=posts), "a.xlsx", sheet="April")) == 1


AWKWARD = st.text(st.sampled_from("=+-@'\",;\t\n\r a1é薬ی😀\\"), max_size=12)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".jsonl", ".parquet"])
@given(texts=st.lists(AWKWARD, min_size=1, max_size=6))
def test_what_is_written_is_read_back(tmp_path_factory, suffix, texts):
    path = tmp_path_factory.mktemp("round") / f"out{suffix}"
    columns = {"id": [f"00{i}" for i in range(len(texts))], "text": texts}
    write_table(Table("in", columns, range(len(texts))), path)
    assert read_table(path, ReadOptions()).columns == columns


def test_no_post_runs_as_a_formula(tmp_path):
    table = Table("in", {"=text": ["=1+1", "@user hi", "-5", " +A1"]}, range(4))
    for name, verbatim in (("a.csv", False), ("b.csv", True), ("c.xlsx", False)):
        write_table(table, tmp_path / name, verbatim=verbatim)
    guarded, plain = (
        [row[0] for row in csv.reader((tmp_path / name).read_text("utf-8-sig").splitlines())]
        for name in ("a.csv", "b.csv")
    )
    assert guarded == ["'=text", "'=1+1", "'@user hi", "-5", "' +A1"]
    assert plain == ["=text", *table.columns["=text"]]
    assert {c.data_type for c in openpyxl.load_workbook(tmp_path / "c.xlsx").active["A"]} == {"s"}


def test_excel_keeps_long_ids_and_dates_and_refuses_to_cut_a_post(tmp_path):
    columns = {"id": [1234567890123456789], "day": [date(2026, 3, 1)], "text": ["a"]}
    write_table(Table("in", columns, [2]), tmp_path / "a.xlsx")
    back = read_table(tmp_path / "a.xlsx", ReadOptions())
    assert back.columns == columns | {"id": ["1234567890123456789"]}
    with pytest.raises(UserError, match="choose CSV"):
        write_table(Table("in", {"text": ["a" * 40_000]}, [2]), tmp_path / "b.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == ["a.xlsx"]


def test_one_stray_byte_never_garbles_a_utf8_file(read):
    content = ("text\n" + "Übelkeit und Müdigkeit\n" * 15).encode() + "Übel\n".encode("cp1252")
    with pytest.raises(UserError, match="--encoding"):
        read(content)


def test_an_encoding_shows_after_a_long_plain_start(read):
    last = "От этих таблеток меня тошнит каждое утро"
    assert (
        read(("text\n" + "plain words\n" * 100_000 + last).encode("cp1251")).texts("text")[-1]
        == last
    )


def test_markup_in_a_post_stays_text_in_excel(tmp_path):
    texts = ["<r></r>", "<r><t>a</t></r></is></c><c><f>1+1</f></c><r></r>", "_x0041_"]
    write_table(Table("in", {"text": texts}, range(3)), tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", ReadOptions()).texts("text") == texts


def test_a_parquet_columns_type_fits_all_chunks(tmp_path):
    parts = [{"a": [None], "b": [1], "c": [1]}, {"a": [0.5], "b": [None], "c": ["007"]}]
    write_chunks((Table("in", part, [1]) for part in parts), tmp_path / "a.parquet")
    back = read_table(tmp_path / "a.parquet", ReadOptions())
    assert back.columns == {"a": [None, 0.5], "b": [1, None], "c": ["1", "007"]}


def test_a_damaged_parquet_file_is_refused_or_keeps_its_rows(read, tmp_path):
    write_table(Table("in", {"text": ["abc", "def"]}, [2, 3]), tmp_path / "a.parquet")
    whole = (tmp_path / "a.parquet").read_bytes()
    for place, byte in product(range(len(whole)), (b"\x02", b"\x7f", b"\x80")):
        with suppress(UserError):
            assert len(read(whole[:place] + byte + whole[place + 1 :], "b.parquet")) == 2


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".jsonl", ".parquet"])
def test_limits(tmp_path, suffix):
    write_table(
        Table("in", {"text": ["a" * 1000] * 11}, range(11)), path := tmp_path / f"a{suffix}"
    )
    assert len(read_table(path, ReadOptions(limits=Limits(11, 99, 10**6)))) == 11
    with pytest.raises(UserError, match="more than 10 rows"):
        read_table(path, ReadOptions(limits=Limits(10, 99, 10**6)))
    if suffix in (".xlsx", ".parquet"):
        with pytest.raises(UserError, match="unpacked bytes"):
            read_table(path, ReadOptions(limits=Limits(11, 99, 9000)))


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(UserError, match="far outside"):
        read_table(tmp_path / "a.xlsx", ReadOptions())


@pytest.mark.parametrize(
    ("language", "encoding"),
    [
        *(("ru", "cp1251"), ("fa", "cp1256"), ("ja", "cp932"), ("zh", "gb18030"), ("zh", "utf-16")),
        *((language, "cp1252") for language in ("de", "en", "es", "fr", "it")),
    ],
)
def test_fifteen_posts_need_no_option(read, language, encoding):
    lines = (ASSETS / "corpus" / f"{language}.jsonl").read_bytes().splitlines()
    for start in range(0, 300, 15):
        texts = [
            json.loads(line)["text"][:150].replace("ی", "ي") for line in lines[start : start + 15]
        ]
        texts = [text.encode(encoding, "ignore").decode(encoding) for text in texts]
        csv.writer(file := io.StringIO()).writerows([("id", "text"), *enumerate(texts)])
        assert read(file.getvalue().encode(encoding)).texts("text") == texts
