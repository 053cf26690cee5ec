"""RIBES (Isozaki et al. 2010), with the defaults of NTT's scorer 1.03.1."""

import math
from itertools import combinations

ALPHA = 0.25  # The weight of precision.
BETA = 0.10  # The weight of the brevity penalty.


def ribes(hypothesis: list[str], reference: list[str]) -> float:
    """The share of aligned word pairs that are in order, less two penalties. From 0 to 1."""
    # With one character for each word, finding an n-gram is a substring search.
    letter = {word: chr(code) for code, word in enumerate({*hypothesis, *reference})}
    hyp, ref = ("".join(map(letter.__getitem__, words)) for words in (hypothesis, reference))
    aligned = [at for word in range(len(hyp)) if (at := _align(word, hyp, ref)) is not None]
    if len(aligned) == len(ref) == 1:
        in_order = 1.0
    elif len(aligned) < 2:
        return 0.0
    else:
        in_order = sum(a < b for a, b in combinations(aligned, 2)) / math.comb(len(aligned), 2)
    precision = len(aligned) / len(hyp)
    brevity = min(1.0, math.exp(1 - len(ref) / len(hyp)))
    return float(in_order * precision**ALPHA * brevity**BETA)


def _align(word: int, hyp: str, ref: str) -> int | None:
    """Where a word is in the reference, by the shortest n-gram that each side holds once."""
    for context in range(len(hyp)):
        found = False
        for start in (word - context, word):
            if start < 0 or start + context >= len(hyp):
                continue
            ngram = hyp[start : start + context + 1]
            if (at := ref.find(ngram)) >= 0:
                if at == ref.rfind(ngram) and hyp.find(ngram) == hyp.rfind(ngram):
                    return at + word - start
                found = True
        if not found:
            break
    return None
