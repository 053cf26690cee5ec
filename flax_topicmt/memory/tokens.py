"""The memory's own tokenisation, which is part of its format: it depends on no run."""

import hashlib
import unicodedata
from collections.abc import Iterable
from functools import cache

import numpy as np
import regex
from numpy.typing import NDArray

from flax_topicmt.corpus.names import language_matches
from flax_topicmt.errors import InputError
from flax_topicmt.text import japanese, markup

MAX_CHARACTERS = 100_000

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_TOKEN = regex.compile(rf"[\w--[{_UNSPACED}]]+|\S\p{{M}}*", regex.VERSION1)
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Cs}]")
_JAPANESE = r"[\u3001-\u30ff\p{Han}]"
_SPACE_IN_JAPANESE = regex.compile(rf"(?<={_JAPANESE}) | (?={_JAPANESE})")


@cache
def same_language(code: str, other: str) -> bool:
    """`ja` is `ja-JP` and `jpn`, but `zh-Hans` is not `zh-Hant`."""
    return code == other or bool(language_matches([code], other, ""))


def tokenise(text: str, language: str) -> list[str]:
    """Case-folded words and punctuation, but no tags; characters where a script has no spaces."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"The text that starts {text[:40]!r} has {len(text):,} characters, and a memory takes "
            f"{MAX_CHARACTERS:,} at most. Split it into sentences."
        )
    text = unicodedata.normalize("NFKC", _without_tags(text) if "<" in text else text).casefold()
    if not text.isprintable():
        text = _INVISIBLE.sub("", text)
    if same_language(language, "ja"):
        # Text that another tokeniser has spaced then gives the same words as raw text.
        return japanese.words(_SPACE_IN_JAPANESE.sub("", " ".join(text.split())))
    return list(_TOKEN.findall(text))


def _without_tags(text: str) -> str:
    tags = [mark for mark in markup.find_markup(text) if mark.kind == "tag"]
    starts, ends = [0, *(tag.end for tag in tags)], [*(tag.start for tag in tags), len(text)]
    return " ".join(text[start:end] for start, end in zip(starts, ends, strict=True))


def digests(texts: Iterable[str]) -> NDArray[np.uint64]:
    """64-bit hashes. Sorted, they are a dictionary that is mapped instead of loaded."""
    hashes = (hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8) for text in texts)
    return np.frombuffer(b"".join(state.digest() for state in hashes), "<u8")
