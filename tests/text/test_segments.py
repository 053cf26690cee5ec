import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flax_topicmt.text.markup import find_markup
from flax_topicmt.text.segments import Segmenter, join, sentences


@pytest.mark.parametrize(
    ("language", "marked"),
    [
        ("en", "Dr. Smith paid $3.50 on Jan. 5. |He left, e.g. by car. |See Fig. 2."),
        ("en", '1. Call System.Console now! |"Go. Now!" said J. R. Smith.'),
        ("de", "Am 3. Oktober kam z. B. Dr. Meier. |Er ging."),
        ("ja", "彼は「はい。そうです。」と言った。|3.5倍です！|本当？|Yahoo!で探す（注。）。"),
    ],
)
def test_sentences_end_where_a_reader_ends_them(language, marked):
    assert sentences(marked.replace("|", ""), language) == marked.split("|")


def test_tags_stay_with_their_sentence(english):
    line = "<p><b>Go home.</b> <i>See www.a.example/B.C. Now</i> go.<br>Bye</p>"
    pieces = list(Segmenter(english, 99).pieces(line, by_sentence=True))
    expected = "<p>|<b>Go home.</b>|<i>See www.a.example/B.C.|Now</i> go.|<br>|Bye|</p>"
    assert pieces == expected.split("|")
    assert join(pieces, english) == line


def test_a_segmented_line_is_cut_only_if_it_is_too_long(english):
    line = "He used this ball. She used that bat."
    assert list(Segmenter(english, 99).pieces(line, by_sentence=False)) == [line]
    longest = len(english.encode(line)) * 2 // 3
    assert len(list(Segmenter(english, longest).pieces(line, by_sentence=False))) == 2


PARTS = [
    *"彼は。、「」 .,x1\u0301\u2028",
    "この",
    "<b>",
    "</b>",
    "<br>",
    "<a x='y. Z'>",
    "{0}",
    "👍🏽",
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PARTS), max_size=80).map("".join), st.booleans())
def test_pieces_fit_and_hold_the_whole_line(japanese, line, by_sentence):
    pieces = list(Segmenter(japanese, 12).pieces(line, by_sentence))
    assert "".join("".join(pieces).split()) == "".join(line.split())
    marks = [mark.text for piece in pieces for mark in find_markup(piece)]
    assert marks == [mark.text for mark in find_markup(line)]
    assert all(len(japanese.encode(p)) <= 16 for p in pieces if not find_markup(p))


@pytest.mark.parametrize("unit", ["彼は使いました。", "この、", "ボール", "7", "\u0301", "{0}"])
def test_the_work_of_cutting_is_linear(japanese, monkeypatch, unit):
    encode, work = japanese.encode, []
    monkeypatch.setattr(japanese, "encode", lambda text: work.append(len(text)) or encode(text))

    def characters_encoded(repeats):
        work.clear()
        assert "".join(Segmenter(japanese, 12).pieces(unit * repeats, True)) == unit * repeats
        return sum(work)

    assert characters_encoded(1000) <= 10.5 * characters_encoded(100)
