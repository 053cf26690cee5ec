"""How text is split and cased before it is scored."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from flax_topicmt.errors import unknown

if TYPE_CHECKING:
    from sacrebleu.metrics.bleu import BLEU

# sacreBLEU's others download a model, or need packages that we do not install.
TOKENIZERS = ("13a", "intl", "char", "none", "ja-mecab", "zh")
_DEFAULT_TOKENIZER = {"ja": "ja-mecab", "zh": "zh"}
_TWO_LETTER_CODE = {"jp": "ja", "jpn": "ja", "zho": "zh", "cmn": "zh", "eng": "en"}
_KANA = re.compile("[\u3041-\u30ff]")
_HAN = re.compile("[\u3400-\u9fff]")


@dataclass(frozen=True)
class Conventions:
    """The target language, sacreBLEU's tokeniser for it, and whether case is ignored."""

    language: str
    tokenize: str
    lowercase: bool

    @classmethod
    def choose(
        cls,
        references: Iterable[str],
        language: str = "",
        tokenize: str | None = None,
        lowercase: bool = False,
    ) -> Self:
        """Fills in what is not given: the language from the script, the tokeniser from that."""
        language = re.split("[-_]", language.lower())[0] or _unspaced_language(references)
        language = _TWO_LETTER_CODE.get(language, language)
        tokenize = tokenize or _DEFAULT_TOKENIZER.get(language, "13a")
        if tokenize not in TOKENIZERS:
            raise unknown("tokeniser", tokenize, TOKENIZERS)
        return cls(language, tokenize, lowercase)

    def sacrebleu(self) -> "BLEU":
        from sacrebleu.metrics.bleu import BLEU

        # `force` silences the warning about tokenised text.
        return BLEU(tokenize=self.tokenize, lowercase=self.lowercase, force=True)


def _unspaced_language(sentences: Iterable[str]) -> str:
    """The code of Japanese or Chinese if the text is mostly in its script, or else nothing."""
    text = "\n".join(sentences)
    kana, han = len(_KANA.findall(text)), len(_HAN.findall(text))
    if kana + han <= len(re.findall(r"[^\W\u3041-\u9fff]+", text)):
        return ""
    return "ja" if kana > han / 20 else "zh"
