import io
import os
import sys
import tracemalloc
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus import Example, files, read_input, read_lines, read_pairs
from flax_topicmt.errors import InputError

DATA = DataConfig(source="ja", target="en")
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
# Everything that some library takes for the end of a line, and 上, whose UTF-16 holds an LF byte.
line = st.text('a 上😀"\t{\r\x0b\x0c\x1c\x85\u2028\u2029', max_size=8).map(lambda s: s.rstrip("\r"))


def save_pair(folder, source, target):
    (folder / "train.ja").write_bytes(source.encode())
    (folder / "train.en").write_bytes(target.encode())
    return folder / "train"


@seeded
@given(
    lines=st.lists(line),
    ending=st.sampled_from(["\n", "\r\n"]),
    final=st.booleans(),
    encoding=st.sampled_from(["utf-8", "utf-16-le", "utf-16-be"]),
    block=st.integers(1, 20),
)
def test_lines_come_back_however_they_are_saved(
    tmp_path_factory, lines, ending, final, encoding, block
):
    lines = ["first", *lines, "last"]
    path = tmp_path_factory.getbasetemp() / "saved.txt"
    path.write_bytes(("\ufeff" + ending.join(lines) + ending * final).encode(encoding))
    with mock.patch.object(files, "BLOCK_BYTES", block):
        assert list(read_lines(path)) == lines
        assert [e.source for e in read_input(path, DATA)] == [text.strip() for text in lines]


@seeded
@given(st.lists(st.tuples(line, line)))
def test_paired_files_stay_aligned_and_every_pair_is_accounted_for(tmp_path_factory, pairs):
    sides = ("".join(pair[side] + "\n" for pair in pairs) for side in (0, 1))
    left_out = Counter()
    examples = list(read_pairs(save_pair(tmp_path_factory.getbasetemp(), *sides), DATA, left_out))
    stripped = [(source.strip(), target.strip()) for source, target in pairs]
    assert [example[:2] for example in examples] == list(filter(all, stripped))
    assert len(examples) + left_out.total() == sum(map(any, stripped))


@pytest.mark.parametrize("target", ["a\nb\nc\n", "a\nb\nc\n\n"])
def test_unequal_files_are_refused_before_any_pair(tmp_path, target):
    with pytest.raises(InputError, match=r"train.ja has 2 lines and .*train.en has [34]\."):
        read_pairs(save_pair(tmp_path, "あ\nい\n", target), DATA)


def test_paired_pipes_are_refused_unopened(tmp_path, monkeypatch):
    for language in ("ja", "en"):
        os.mkfifo(tmp_path / f"train.{language}")
    monkeypatch.delattr(files.File, "blocks")  # Opening one would wait for a writer.
    with pytest.raises(InputError, match=r"train\.ja is a pipe"):
        read_pairs(tmp_path / "train", DATA)


def test_blank_lines_at_the_ends_are_neither_pairs_nor_breaks(tmp_path):
    prefix = save_pair(tmp_path, "\nあ\nい\n\n \n", "\na\nb")
    assert list(read_pairs(prefix, DATA)) == [Example("あ", "a"), Example("い", "b")]


def test_only_a_line_blank_on_both_sides_ends_a_document(tmp_path):
    prefix = save_pair(tmp_path, "あ\n\nい\n\n　\nう\n", "a\nlost\nb\n\n\nc\n")
    left_out = Counter()
    documents = [example.document for example in read_pairs(prefix, DATA, left_out)]
    assert documents == ["train:1", "train:1", "train:2"]
    assert left_out == {"an empty source": 1}


def test_plain_input_keeps_blank_lines_tabs_and_braces(tmp_path):
    (tmp_path / "in.txt").write_text('\na\tb\n{"source": "c"}\n \t\nd\n')
    assert list(read_input(tmp_path / "in.txt", DATA)) == [
        Example(""),
        Example("a\tb", document="1"),
        Example('{"source": "c"}', document="1"),
        Example(""),
        Example("d", document="2"),
    ]


@pytest.mark.parametrize(("format", "text"), [("", "hello"), ("jsonl", '{"source": "hello"}')])
def test_standard_input_gives_a_line_before_the_next_arrives(monkeypatch, format, text):
    reader, writer = os.pipe()
    with os.fdopen(reader) as stdin, ThreadPoolExecutor() as pool, os.fdopen(writer, "w") as pipe:
        monkeypatch.setattr(sys, "stdin", stdin)
        print(text, file=pipe, flush=True)
        first = pool.submit(next, read_input(None, DataConfig(format=format)))
        assert first.result(timeout=60).source == "hello"


@pytest.mark.parametrize(
    ("saved_as", "setting"),
    [
        ("cp932", "shift_jis"),
        ("cp932", "cp932"),
        ("euc-jp", "euc-jp"),
        ("iso-2022-jp", "iso-2022-jp"),
        ("utf-16-le", "utf-16le"),
    ],
)
def test_an_unmarked_encoding_is_refused_until_it_is_named(tmp_path, saved_as, setting):
    text = "表を見る" + "①" * (saved_as == "cp932")
    (path := tmp_path / "in.txt").write_bytes(f"{text}\n".encode(saved_as))
    with pytest.raises(InputError, match=r"line 1 .*--config\.data\.encoding"):
        list(read_lines(path))
    assert list(read_lines(path, DataConfig(encoding=setting))) == [text]


def test_a_byte_order_mark_outranks_the_setting(tmp_path):
    (path := tmp_path / "in.txt").write_text("表\n", "utf-16")
    assert list(read_lines(path, DataConfig(encoding="shift_jis"))) == ["表"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        pytest.param(b"fine\n" * 30_000 + b"f\xfcr\n", "line 30001 is not UTF-8", id="late"),
        ("あ\nい".encode()[:-1], "line 2 is not UTF-8"),
        (b"one\rtwo\r", "CR alone"),
        pytest.param(b"one\rtwo\r" * 30_000, "line 1 is longer .* holds CRs", id="many-crs"),
    ],
)
def test_bad_text_is_refused_by_line(tmp_path, content, message):
    (tmp_path / "in.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(read_lines(tmp_path / "in.txt"))


def test_a_line_at_the_limit_passes_and_a_longer_one_is_named(tmp_path):
    (path := tmp_path / "in.txt").write_bytes("あいう\r\nあいうえ\r\n".encode())
    assert len(list(read_lines(path, DataConfig(line_limit=4)))) == 2
    with pytest.raises(InputError, match=r"line 2 is longer than 3 .*line_limit"):
        list(read_lines(path, DataConfig(line_limit=3)))


def test_a_huge_line_is_refused_unread(monkeypatch):
    stream = io.BytesIO(b"short\n" + b"x" * 10_000_000)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    with pytest.raises(InputError, match="standard input, line 2 is longer"):
        list(read_lines(None))
    assert stream.tell() < 2 * DATA.line_limit


def test_memory_does_not_grow_with_the_corpus(tmp_path):
    def peak(count):
        prefix = save_pair(tmp_path, *["word " * 100 + "\n"] * 2)
        for path in tmp_path.iterdir():
            path.write_bytes(path.read_bytes() * count)
        tracemalloc.start()
        try:
            assert sum(1 for _ in read_pairs(prefix, DATA)) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(10_000) < 1.5 * peak(1_000)
