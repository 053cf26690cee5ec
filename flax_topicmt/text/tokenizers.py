"""Subwords and words."""

import io
import json
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from flax_topicmt.config import TextConfig
from flax_topicmt.errors import InputError
from flax_topicmt.text import japanese
from flax_topicmt.text.symbols import END, PAD, RESERVED, UNKNOWN

# A start and an end, in characters.
Span = tuple[int, int]

# Byte pieces can spell anything, and a translation has to stay one line of text.
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ufffd]+")
# SentencePiece numbers the 256 bytes right after the reserved ids.
_AFTER_BYTES = RESERVED + 256
# It would read its own sign for a space as a space. A noncharacter takes the sign's place until
# it has been spelled in bytes.
_SPACE_SIGN, _NONCHARACTER = "\u2581", "\ufdd0"


class Tokenizer(ABC):
    """One side of a corpus. `model` is all that it has learned."""

    size: int
    # The ids from here on are the vocabulary's own words or subwords.
    first_known: int

    def __init__(self, model: bytes, config: TextConfig, language: str) -> None:
        self.model = model
        self.language = language
        self.lowercase = config.lowercase

    def _case(self, text: str) -> str:
        return text.lower() if self.lowercase else text

    @abstractmethod
    def encode(self, text: str) -> list[int]: ...

    @abstractmethod
    def spans(self, text: str) -> list[Span]:
        """Where in the text each token of `encode` is."""

    def unknown(self, text: str) -> list[Span]:
        """Where the text has what the vocabulary lacks."""
        tokens = zip(self.encode(text), self.spans(text), strict=True)
        return [
            (start, end) for id, (start, end) in tokens if id < self.first_known and start < end
        ]

    @abstractmethod
    def decode(self, ids: Sequence[int], copy: Callable[[int], str]) -> str:
        """`copy(position)` supplies the word where the id is UNKNOWN."""

    @abstractmethod
    def normalize(self, text: str) -> str:
        """Text in the form that `decode` gives, for comparing with it."""


class Subwords(Tokenizer):
    """SentencePiece. Byte fallback spells every character, so no id is UNKNOWN."""

    first_known = _AFTER_BYTES

    def __init__(self, model: bytes, config: TextConfig, language: str) -> None:
        import sentencepiece

        super().__init__(model, config, language)
        self._pieces = sentencepiece.SentencePieceProcessor(model_proto=model)
        self.size = self._pieces.get_piece_size()

    @staticmethod
    def learn(texts: Iterable[str], config: TextConfig, is_target: bool) -> bytes:
        import sentencepiece

        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=(text.lower() if config.lowercase else text for text in texts),
                model_writer=model,
                vocab_size=config.vocabulary,
                hard_vocab_limit=False,
                byte_fallback=True,
                # Translations keep the corpus's own spelling, such as full-width punctuation.
                normalization_rule_name="identity" if is_target else "nmt_nfkc",
                pad_id=PAD,
                unk_id=UNKNOWN,
                eos_id=END,
                bos_id=-1,
                minloglevel=2,
            )
        except RuntimeError as error:
            if needed := re.search(r"required_chars\. \d+ vs (\d+)", str(error)):
                raise InputError(
                    f"text.vocabulary must be at least {needed[1]} to hold the corpus's characters."
                ) from error
            raise InputError(f"SentencePiece cannot learn from this corpus: {error}") from error
        return model.getvalue()

    def _prepare(self, text: str) -> str:
        return self._case(text).replace(_SPACE_SIGN, _NONCHARACTER)

    def encode(self, text: str) -> list[int]:
        ids: list[int] = self._pieces.encode(self._prepare(text))
        if _SPACE_SIGN in text:
            old, new = ([RESERVED + b for b in c.encode()] for c in (_NONCHARACTER, _SPACE_SIGN))
            for start in range(len(ids)):
                if ids[start : start + len(old)] == old:
                    ids[start : start + len(old)] = new
        return ids

    def spans(self, text: str) -> list[Span]:
        """Of the bytes of one character, all but the last have an empty span."""
        offsets = self._pieces.encode(self._prepare(text), out_type="offset_mapping")["offsets"]
        # In lower case, one character may be two.
        places = [place for place, character in enumerate(text) for _ in self._case(character)]
        places.append(len(text))
        return [(places[start], places[end]) for start, end in offsets]

    @staticmethod
    def spelled_in_bytes(ids: ArrayLike) -> set[str]:
        """The characters that these ids hold, though the vocabulary has no piece for them."""
        array = np.asarray(ids)
        spelling = array[(array >= RESERVED) & (array < _AFTER_BYTES)] - RESERVED
        return set(spelling.astype(np.uint8).tobytes().decode(errors="ignore"))

    def decode(self, ids: Sequence[int], copy: Callable[[int], str]) -> str:
        return _NOT_TEXT.sub(" ", self._pieces.decode([id for id in ids if id != UNKNOWN])).strip()

    def normalize(self, text: str) -> str:
        return self._case(text)


def _word_splitter(config: TextConfig, language: str) -> Callable[[str], list[str]]:
    if config.tokenizer == "tokens":
        return str.split
    if language == "ja":
        return japanese.words
    import sacremoses

    return partial(sacremoses.MosesTokenizer(language).tokenize, escape=False)


class Words(Tokenizer):
    """The most frequent words. Translations are tokens with spaces between them."""

    first_known = RESERVED

    def __init__(self, model: bytes, config: TextConfig, language: str) -> None:
        super().__init__(model, config, language)
        self._split = _word_splitter(config, language)
        self._words: list[str] = json.loads(model)
        self._ids = {word: id for id, word in enumerate(self._words, RESERVED)}
        self.size = RESERVED + len(self._words)

    @staticmethod
    def learn(texts: Iterable[str], config: TextConfig, language: str) -> bytes:
        counts = Counter(chain.from_iterable(map(Words(b"[]", config, language).split, texts)))
        return json.dumps([word for word, _ in counts.most_common(config.vocabulary)]).encode()

    def split(self, text: str) -> list[str]:
        # Moses needs the capitals to find the ends of sentences.
        words = self._split(text)
        return [word.lower() for word in words] if self.lowercase else words

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in self.split(text)]

    def spans(self, text: str) -> list[Span]:
        spans, end = [], 0
        for word in self._split(text):
            # Moses drops control characters, so a word may not be there as it is spelled.
            start = text.find(word, end)
            start, end = (start, start + len(word)) if start >= 0 else (end, end)
            spans.append((start, end))
        return spans

    def decode(self, ids: Sequence[int], copy: Callable[[int], str]) -> str:
        return " ".join(
            self._words[id - RESERVED] if id >= RESERVED else copy(position)
            for position, id in enumerate(ids)
        )

    def normalize(self, text: str) -> str:
        return " ".join(self.split(text))


def load_tokenizer(path: Path, config: TextConfig, language: str) -> Tokenizer:
    kind = Subwords if config.tokenizer == "sentencepiece" else Words
    return kind(path.read_bytes(), config, primary_language(language))


def primary_language(code: str) -> str:
    """The first part of a code: "ja" for "ja-JP"."""
    return re.split("[-_]", code.lower())[0]
