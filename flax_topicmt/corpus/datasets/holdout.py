"""Dev and test sets for corpora without any, such that no two splits share a sentence.

The choice follows a hash of the text, so it is the same on every machine and in both directions.
"""

import hashlib
import heapq
import itertools
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from flax_topicmt.corpus.datasets.origin import Pairs
from flax_topicmt.corpus.example import Example

log = logging.getLogger(__name__)

HELD_OUT_PAIRS = 1000


def by_groups(examples: Sequence[Example]) -> Pairs:
    """Keeps every pair: those that are linked by shared sentences go to the same split."""
    from scipy.sparse import coo_array, csgraph

    ids: dict[str, int] = {}
    edges = [[ids.setdefault(text, len(ids)) for text in example[:2]] for example in examples]
    sources, targets = np.array(edges, dtype=int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(edges)), (sources, targets)), shape=(len(ids), len(ids)))
    components = csgraph.connected_components(graph, directed=False)[1][sources]
    groups = defaultdict(list)
    for component, example in zip(components, examples, strict=True):
        groups[component].append(example)
    ranked = sorted(groups.values(), key=lambda group: min(map(_rank, group)))
    held = _fill(ranked, len(examples))
    return ((held.get(example, "train"), example) for example in examples)


def by_stream(read: Callable[[], Iterable[Example]]) -> Pairs:
    """Reads twice in constant memory. Pairs that repeat a held-out sentence are left out."""
    log.info("Choosing the dev and test pairs")
    counter = itertools.count()
    counted = (example for example, _ in zip(read(), counter, strict=False))
    # More than are needed, since some will repeat a sentence.
    candidates = heapq.nsmallest(10 * HELD_OUT_PAIRS, counted, key=_rank)
    held = _fill(([example] for example in candidates), total=next(counter))
    yield from ((split, example) for example, split in held.items())

    sentences = {text for example in held for text in example[:2]}
    repeats = -len(held)
    for example in read():
        if example.source in sentences or example.target in sentences:
            repeats += 1
        else:
            yield "train", example
    log.info("Left out %d pairs that repeat a sentence of dev or test", repeats)


def _fill(groups: Iterable[list[Example]], total: int) -> dict[Example, str]:
    """Gives test, then dev, the first groups that fit. Neither takes over a tenth of the corpus."""
    room = dict.fromkeys(("test", "dev"), min(HELD_OUT_PAIRS, total // 10))
    held: dict[Example, str] = {}
    taken = {""}  # so that no pair with an empty side is held out
    for group in groups:
        sentences = {text for example in group for text in example[:2]}
        split = next((split for split in room if len(group) <= room[split]), None)
        if split and taken.isdisjoint(sentences):
            held |= dict.fromkeys(group, split)
            room[split] -= len(group)
            taken |= sentences
    return held


def _rank(example: Example) -> bytes:
    return hashlib.blake2s(f"{example.source}\t{example.target}".encode()).digest()
