"""The memory's own tokenisation, which is part of its format: it depends on no run."""

import hashlib
import unicodedata
from collections.abc import Iterable

import numpy as np
import regex
from numpy.typing import NDArray

from flax_topicmt.errors import InputError
from flax_topicmt.text import japanese

MAX_CHARACTERS = 100_000

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_TOKEN = regex.compile(rf"[\w--[{_UNSPACED}]]+|\S\p{{M}}*", regex.VERSION1)
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Cs}]")
_SPACE_IN_JAPANESE = regex.compile(r"(?<=[^\x00-\u024f]) | (?=[^\x00-\u024f])")


def language_of(code: str) -> str:
    """`ja` for `ja-JP` and `JA_jp`."""
    return code.replace("_", "-").partition("-")[0].casefold()


def tokenise(text: str, language: str) -> list[str]:
    """Case-folded words and punctuation; single characters where a script has no spaces."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"The text that starts {text[:40]!r} has {len(text):,} characters, and a memory takes "
            f"{MAX_CHARACTERS:,} at most. Split it into sentences."
        )
    text = unicodedata.normalize("NFKC", text).casefold()
    if not text.isprintable():
        text = " ".join(_INVISIBLE.sub("", text).split())
    if language_of(language) == "ja":
        # Text that another tokeniser has spaced then gives the same words as raw text.
        return japanese.words(_SPACE_IN_JAPANESE.sub("", text))
    return list(_TOKEN.findall(text))


def digests(texts: Iterable[str]) -> NDArray[np.uint64]:
    """64-bit hashes. Sorted, they are a dictionary that is mapped instead of loaded."""
    hashes = (hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8) for text in texts)
    return np.frombuffer(b"".join(state.digest() for state in hashes), "<u8")
