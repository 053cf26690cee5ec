import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flax_topicmt.config import TextConfig
from flax_topicmt.errors import InputError
from flax_topicmt.text.symbols import RESERVED, UNKNOWN
from flax_topicmt.text.tokenizers import Subwords, Words

seeded = settings(derandomize=True, deadline=None, max_examples=150)
SYMBOLS = ["<unk>", "</s>", "<pad>", "<0x41>", "\u2581", "a\u2581\u2581b", "😀", "𠮷", "İ", "ball"]
characters = st.characters(categories=["L", "M", "N", "P", "S"], exclude_characters="\ufffd")
texts = st.lists(st.sampled_from(SYMBOLS) | st.text(characters, min_size=1)).map(" ".join)


def words(tokenizer, language="en", lowercase=False):
    config = TextConfig(tokenizer, vocabulary=10, lowercase=lowercase)
    return Words(Words.learn(["the ball <unk> </s> ."], config, language), config, language)


@seeded
@given(texts)
def test_subwords_give_any_text_back(english, text):
    ids = english.encode(text)
    assert all(id >= RESERVED for id in ids)
    assert english.decode(ids, copy=None) == text


@seeded
@given(texts, st.sampled_from([words("tokens"), words("words"), words("words", "ja", True)]))
def test_words_give_any_text_back_by_copying(text, tokenizer):
    spellings = tokenizer.split(text)
    ids = tokenizer.encode(text)
    assert tokenizer.decode(ids, spellings.__getitem__) == tokenizer.normalize(text)
    assert len(tokenizer.spans(text)) == len(ids)


@seeded
@given(texts)
def test_spans_follow_the_text(japanese, text):
    places = [place for span in japanese.spans(text) for place in span]
    assert len(places) == 2 * len(japanese.encode(text))
    assert places == sorted(places)
    assert all(place <= len(text) for place in places)


def test_a_word_that_spells_a_symbol_is_a_word():
    known, other = words("tokens").encode("<unk> <pad>")
    assert known >= RESERVED
    assert other == UNKNOWN


def test_unknown_names_what_the_vocabulary_lacks(japanese):
    for tokenizer, text in [(japanese, "この𠮷を"), (words("tokens"), "the 𠮷 ball")]:
        assert [text[start:end] for start, end in tokenizer.unknown(text)] == ["𠮷"]
    assert Subwords.spelled_in_bytes(japanese.encode("この𠮷を😀")) == {"𠮷", "😀"}


def test_bytes_cannot_break_a_line(english):
    ids = [RESERVED + byte for byte in b"a\n\xffb\xe2\x80\xa8c"]
    assert english.decode(ids, copy=None) == "a b c"


def test_too_small_a_vocabulary_names_the_size_that_would_do():
    with pytest.raises(InputError, match=r"text\.vocabulary must be at least \d+"):
        Subwords.learn(["some text"], TextConfig(vocabulary=20), is_target=True)
