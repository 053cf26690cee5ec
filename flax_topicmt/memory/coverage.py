"""Extra training pairs that cover the sentences to be translated (Murakami, section 4.3)."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from flax_topicmt.corpus import Example
from flax_topicmt.memory.memory import Memory
from flax_topicmt.memory.ranking import Ranking
from flax_topicmt.memory.similarity import tf

PER_SENTENCE = 1024
PER_WORD = 32


class Coverage(NamedTuple):
    """The chosen pairs, each once, and the input words that none of their sources holds."""

    pairs: list[Example]
    uncovered: list[str]


def cover(
    memory: Memory,
    sentences: Iterable[str],
    per_sentence: int = PER_SENTENCE,
    per_word: int = PER_WORD,
) -> Coverage:
    """Each sentence's most similar pairs by TF, and for each word the most similar that hold it."""
    pairs: dict[Example, None] = {}
    words: dict[str, None] = {}
    for sentence in sentences:
        words.update(dict.fromkeys(memory.tokenise(sentence)))
        overall = Ranking(per_sentence)
        by_word: dict[int, Ranking] = defaultdict(lambda: Ranking(per_word))
        for window in memory.windows(sentence, per_sentence):
            scores = window.hide_removed(tf(window))
            overall.offer(window, scores)
            for word in range(len(window.query.words)):
                holders = window.holding(word)
                by_word[word].offer(window, scores[holders], holders)
        for ranking in (overall, *by_word.values()):
            pairs.update(dict.fromkeys(match.example for match in ranking.matches()))
    covered = {word for pair in pairs for word in memory.tokenise(pair.source)}
    return Coverage(list(pairs), [word for word in words if word not in covered])
