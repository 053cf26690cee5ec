"""Bytes to lines. Only LF and CRLF end a line, so that paired files stay aligned."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

import webencodings

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.files import File
from flax_topicmt.errors import InputError, unknown

# UTF-16 without a byte order mark and ISO-2022-JP can pass for UTF-8, but for these.
NOT_TEXT = re.compile("\0|\x1b\\$[B@]")
USE_LF = "Only LF and CRLF end a line: save the file with one of them."


def lines(file: File, data: DataConfig) -> Iterator[str]:
    """The file's lines without their endings, each as soon as it is complete."""
    return chain.from_iterable(_batches(file, data))


def too_long(place: str, data: DataConfig) -> str:
    return (
        f"{place} is longer than {data.line_limit:,} characters. "
        "Split it, or raise --config.data.line_limit."
    )


def _batches(file: File, data: DataConfig) -> Iterator[list[str]]:
    """The lines that each block completes: whole blocks are much faster than single lines."""
    decoder = webencodings.IncrementalDecoder(_encoding(data.encoding), errors="strict")
    done, pending = 0, ""
    for block in chain(file.blocks(), [b""]):
        try:
            text = pending + decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding, "ignore")
            problem = f"is not {decoder.encoding.name.upper()} text"
            raise _not_text(file, done, before, problem) from None
        if ("\0" in text or "\x1b" in text) and (found := NOT_TEXT.search(text)):
            problem = f"holds {found[0]!r}, as binary files and other encodings do"
            raise _not_text(file, done, text[: found.start()], problem)
        # Joining files leaves their byte order marks in the middle.
        *batch, pending = text.replace("\ufeff", "").replace("\r\n", "\n").split("\n")
        if len(text) > data.line_limit:
            _check_lengths([*batch, pending.removesuffix("\r")], done, file, data)
        done += len(batch)
        yield batch
    if not done and "\r" in pending.strip():
        raise InputError(f"{file} ends its lines with CR alone. {USE_LF}")
    if pending:
        yield [pending.removesuffix("\r")]


def _encoding(name: str) -> webencodings.Encoding:
    """By its name on the web, where Shift_JIS has Windows's additions, or by its name in Python."""
    try:
        return webencodings.lookup(name) or webencodings.Encoding(name, codecs.lookup(name))
    except LookupError:
        raise unknown("data.encoding", name, webencodings.LABELS) from None


def _check_lengths(batch: list[str], done: int, file: File, data: DataConfig) -> None:
    for number, line in enumerate(batch, done + 1):
        if len(line) > data.line_limit:
            hint = f" It holds CRs. {USE_LF}" if "\r" in line else ""
            raise InputError(too_long(f"{file}, line {number}", data) + hint)


def _not_text(file: File, done: int, before: str, problem: str) -> InputError:
    number = done + before.count("\n") + 1
    return InputError(
        f"{file}, line {number} {problem}. Save the file as UTF-8 text, or "
        "name its encoding, as in --config.data.encoding=shift_jis (or euc-jp, iso-2022-jp, "
        "windows-1252, utf-16le, ...)."
    )
