import csv
import io
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus import Example, read_input, read_pairs
from flax_topicmt.errors import InputError

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
cell = st.text('aあ ",;|\r\x0c\x85\u2028', max_size=6).map(lambda text: f"{text}x".strip())
rows = st.lists(st.tuples(cell, cell), min_size=1, max_size=6)
PAIRS = [Example("Ja, gut", "Yes, good"), Example("Nein", "No")]


def read(folder, name, text, left_out=None, **settings):
    (folder / name).write_bytes(text.encode())
    data = DataConfig(source="de", target="en", **settings)
    return list(read_pairs(folder / name, data, left_out))


@seeded
@given(
    rows=rows,
    delimiter=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, rows, delimiter, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("de", "en"), *rows])
    # Between tabs, quotes that only protect a CR look like speech.
    quotes = "syntax" if delimiter == "\t" else ""
    examples = read(tmp_path_factory.getbasetemp(), "a.csv", text.getvalue(), quotes=quotes)
    assert [example[:2] for example in examples] == rows


@seeded
@given(rows)
def test_plain_tsv_comes_back_with_its_quotes(tmp_path_factory, rows):
    text = "".join(f"{source}\t{target}\n" for source, target in rows)
    assert [e[:2] for e in read(tmp_path_factory.getbasetemp(), "a.tsv", text)] == rows


@seeded
@given(
    rows=st.lists(st.tuples(*[st.sampled_from(["a", '"a', 'a"', '"a"', '"a""b"'])] * 2)),
    form=st.sampled_from([("a.csv", ","), ("a.tsv", "\t")]),
    skip_broken=st.booleans(),
)
def test_stray_quotes_never_swallow_rows(tmp_path_factory, rows, form, skip_broken):
    name, delimiter = form
    text = "".join(delimiter.join(row) + "\n" for row in [("de", "en"), *rows])
    left_out = Counter()
    try:
        examples = read(
            tmp_path_factory.getbasetemp(), name, text, left_out, skip_broken=skip_broken
        )
    except InputError as error:
        assert f"{name}, line " in str(error)
    else:
        assert len(examples) + left_out.total() == len(rows)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bare.csv", '"Ja, gut","Yes, good"\nNein,No'),
        ("spaced.csv", 'source, target\n"Ja, gut", "Yes, good"\nNein, No\n'),
        ("semicolons.csv", "Ja, gut;Yes, good\nNein;No\n"),
        ("hint.csv", "sep=;\nJa, gut;Yes, good\nNein;No\n"),
        ("tabs.csv", "Ja, gut\tYes, good\nNein\tNo\n"),
        ("semicolons.tsv", "SOURCE;Target\nJa, gut;Yes, good\nNein;No\n"),
        ("codes.tsv", "eN_uS\tDE\nYes, good\tJa, gut\nNo\tNein\n"),
        ("names.txt", "English\tDeutsch\nYes, good\tJa, gut\nNo\tNein\n"),
        ("origin.tsv", "source\teng\tdeu\nweb\tYes, good\tJa, gut\nweb\tNo\tNein\n"),
        ("title.csv", "Export, May;\n;\nde;en\n\nJa, gut;Yes, good\n;\nNein;No;;\n"),
        ("title.tsv", "My phrases\n\nJa, gut\tYes, good\nNein\tNo\n"),
        ("credit.tsv", "Ja, gut\tYes, good\tby A\nNein\tNo\tby B\n"),
        ("quoted.tsv", '"Ja, gut"\t"Yes, good"\n"Nein"\t"No"\n'),
        ("excel.txt", 'de\ten\r\n"Ja, gut"\t"Yes, good"\r\nNein\tNo\r\n'),
        ("regions.tsv", "English (US)\tGerman (Germany)\nYes, good\tJa, gut\nNo\tNein\n"),
        ("reverse.tsv", "Source (en-US)\tTarget (de-DE)\nYes, good\tJa, gut\nNo\tNein\n"),
        ("segments.tsv", "ID\tSource segment\tTarget segment\na\tJa, gut\tYes, good\nb\tNein\tNo"),
        ("wrapped.csv", 'de,en\n"Ja, gut","Yes, good"\nNein,"No\r\n"\n'),
    ],
)
def test_a_table_as_people_save_it_equals_a_clean_one(tmp_path, name, text):
    left_out = Counter()
    assert read(tmp_path, name, text, left_out) == PAIRS
    assert not left_out


@pytest.mark.parametrize(
    ("text", "cause", "setting", "value", "first"),
    [
        ("Ja, gut;Yes\n", "',' or ';'", "delimiter", ";", ("Ja, gut", "Yes")),
        ("Ja:Yes\n", "one column", "delimiter", ":", ("Ja", "Yes")),
        ("de,mt\nJa,Yes\n", "no column for the target", "target_column", "MT", ("Ja", "Yes")),
        ("de,en-US,en-GB\nJa,Yep,Aye\n", "could each be", "target_column", "3", ("Ja", "Aye")),
        ("Ja,0.9,Yes\n", "column 2 holds numbers", "target_column", "3", ("Ja", "Yes")),
        ('de,en\n"Ja,Yes\nNein,No\n', "line 2: a quoted", "quotes", "text", ('"Ja', "Yes")),
        ('de,en\nJa,"Yes\nNo,no"\n', "until line 3", "quotes", "syntax", ("Ja", "Yes No,no")),
        ("de,en\nJa,Yes\nNa,ja,Well\n", "line 3: .* 3 cells", "skip_broken", True, ("Ja", "Yes")),
    ],
)
def test_the_setting_that_a_message_names_settles_it(tmp_path, text, cause, setting, value, first):
    with pytest.raises(InputError, match=rf"a\.csv.*{cause}.*--config\.data\.{setting}"):
        read(tmp_path, "a.csv", text)
    assert read(tmp_path, "a.csv", text, **{setting: value})[0][:2] == first


@pytest.mark.parametrize("text", ["Ja,Yes\n", "de,en\nJa,Yes\n"])
@pytest.mark.parametrize("column", ["genre", "3", "0"])
def test_a_chosen_column_must_exist(tmp_path, text, column):
    with pytest.raises(InputError, match=f"no column '{column}'"):
        read(tmp_path, "a.csv", text, labels_column=column)


def test_what_is_left_out_is_counted_and_broken_rows_are_named(tmp_path, caplog):
    left_out = Counter()
    text = "Ja\tYes\nNein\t\n\tMaybe\nlonely\n\t\n"
    assert read(tmp_path, "a.tsv", text, left_out, skip_broken=True) == [Example("Ja", "Yes")]
    assert left_out == {"an empty target": 1, "an empty source": 1, "a broken record": 1}
    assert "a.tsv, line 4" in caplog.text


@pytest.mark.parametrize("text", ['"Ja."\t"Yes."\nNein\tNo', '"Ja, so"\t"Yes, so"\nNa, ja\tWell'])
def test_speech_in_a_tsv_keeps_its_quotes(tmp_path, text):
    examples = read(tmp_path, "a.tsv", text)
    assert ["\t".join(example[:2]) for example in examples] == text.split("\n")


def test_a_spreadsheets_first_quotes_may_come_late(tmp_path):
    examples = read(tmp_path, "a.tsv", "Ja\tYes\n" * 2000 + '"Sag ""Ja"""\tSay yes\n')
    assert examples[-1] == Example('Sag "Ja"', "Say yes")


@pytest.mark.parametrize("row", ["Quelle\tsource", "Original\toriginal", "Deutsch\tGerman"])
def test_a_word_in_a_glossary_is_no_header(tmp_path, row):
    assert len(read(tmp_path, "a.tsv", f"Haus\thouse\n{row}\nZiel\tgoal\n")) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Source\n"Ja, gut"\n\nNein\n', [Example("Ja, gut"), Example(""), Example("Nein")]),
        ("Ja\nsource\nNein\n", [Example("Ja"), Example("source"), Example("Nein")]),
        (
            "Doc;Topics;de\n7;a, b;Ja\n;;\n7;;Nein\n",
            [Example("Ja", "", "7", ("a", "b")), Example(""), Example("Nein", "", "7")],
        ),
    ],
)
def test_input_needs_no_target_and_keeps_every_row(tmp_path, text, expected):
    (tmp_path / "in.csv").write_text(text)
    assert list(read_input(tmp_path / "in.csv", DataConfig(source="de", target="en"))) == expected


def test_input_never_skips_a_broken_row(tmp_path):
    (tmp_path / "in.csv").write_text("source\nJa, gut\n")
    with pytest.raises(InputError, match="line 2"):
        list(read_input(tmp_path / "in.csv", DataConfig(skip_broken=True)))
