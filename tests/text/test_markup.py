import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from flax_topicmt.text.markup import find_markup, mask, mask_pair, whole_words
from flax_topicmt.text.restore import restore, word_starts


@pytest.mark.parametrize(
    "markup",
    [
        *["<b>", "</b>", '<a href="x?y=1">', "<x/>", "<0>", "<unk>", "</s>", "\u2581"],
        *["{0}", "{}", "{name}", "{0:.2f}", "{{ user.name }}", "${HOME}", "%s", "%1$d", "%(n)s"],
        *["%.2f", "https://a.example/x_(y)?q=1&r=%20", "www.a.example", "me@a.example"],
        *["😀", "👨‍👩‍👧", "🇯🇵", "1️⃣", "❤️"],
    ],
)
def test_markup_is_found_whole(markup):
    for text in (f"See {markup}.", f"これは{markup}です。"):
        assert [mark.text for mark in find_markup(text)] == [markup]


@pytest.mark.parametrize("text", ["a < b and c > d", "50% sure, 5%d", "{a b}", "x <= 3", "@home"])
def test_ordinary_text_has_no_markup(text):
    assert find_markup(text) == []


def test_stand_ins_are_new_numbers_and_stay_apart():
    assert mask("<b>21</b> and {0}{1}😀 x").text.split() == ["21", "and", "22", "23", "x"]


def test_a_pair_takes_the_inputs_stand_ins():
    masked = mask_pair("<b>%s</b>を{1}へ", "To {1}: <b>%s</b>", ["21", "22"])
    assert [text.split() for text in masked] == [["21", "を22へ"], ["To", "22:", "21"]]


def test_an_unseen_letter_takes_its_word_along():
    assert [mark.text for mark in whole_words("これはZoëと𠮷𠮷です", [(5, 6), (7, 9)])] == [
        "Zoë",
        "𠮷𠮷",
    ]


def translate(source, aligned):
    """Each word of `aligned` is followed by the source word that it attended to."""
    masked = mask(source)
    pairs = [item.split("/") for item in aligned.split()]
    text = " ".join(word for word, _ in pairs).replace(" .", ".")
    origins = [re.search(re.escape(origin), masked.text).span() for _, origin in pairs]
    return restore(text, origins, masked, " ")


@pytest.mark.parametrize(
    ("source", "aligned", "expected"),
    [
        ("<b>本</b>を<i>読む</i>。", "Read/読む a/本 book/本 ./。", "<i>Read</i> <b>a book</b>."),
        ("<b>本を読む</b>。", "Read/。 books/本 ./本", "<b>Read books</b>."),
        ("<b>本を読む。</b>", "Read/。 books/本 ./本", "<b>Read books.</b>"),
        ("<a>赤い<b>本</b></a>だ", "A/だ red/赤い book/本", "A <a>red <b>book</b></a>"),
        ("{0}を%sに送る", "Send/送る 22/に 21/を 21/を", "Send %s {0}"),
        ("<b>{0}</b>を送る", "Send/送る it/21 ./送る", "Send <b>{0}</b>."),
        ("{0}が来る", "comes/来る ./来る", "{0} comes."),
        ("😀本を読む🎉。", "Read/読む books/本 ./。", "😀 Read books 🎉."),
        ("本</b>を読む", "Books/本 matter/読む", "Books</b> matter"),
    ],
)
def test_marks_go_where_their_words_went(source, aligned, expected):
    assert translate(source, aligned) == expected


def document(generator, depth=0):
    parts = []
    for _ in range(generator.randrange(1, 4)):
        name = generator.choice("abi")
        if depth < 3 and generator.random() < 0.5:
            parts.append(f"<{name}>{document(generator, depth + 1)}</{name}>")
        else:
            parts.append(generator.choice(["word ", "語", "。", "", "{0}", "%s ", "<x/>", "😀"]))
    return "".join(parts)


@pytest.mark.parametrize("seed", range(5))
def test_any_attention_restores_every_mark_once_and_well_nested(seed):
    generator = random.Random(seed)
    for _ in range(100):
        source = document(generator) + "語" + document(generator)
        # Two sentences, which pairs of tags may span.
        cut = generator.choice([match.end() for match in re.finditer("語", source)])
        restored = ""
        for piece in (source[:cut], "語" + source[cut:]):
            masked = mask(piece)
            text = " ".join(generator.choices(["cat", "21", "22", "."], k=generator.randint(1, 6)))
            starts = [generator.randrange(len(masked.text)) for _ in word_starts(text)]
            restored += restore(text, [(start, start + 1) for start in starts], masked, " ")
        ElementTree.fromstring(f"<root>{restored}</root>")
        marks = [Counter(re.findall(r"<.*?>|\{0\}|%s|😀", text)) for text in (source, restored)]
        assert marks[0] == marks[1]
