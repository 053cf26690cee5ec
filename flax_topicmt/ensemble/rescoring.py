"""Members that are not fine-tuned score each other's candidates, in both directions."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from flax_topicmt import batch
from flax_topicmt.batch import Encoded, HostArray, Ids, bucket, slices
from flax_topicmt.ensemble.lessons import Job
from flax_topicmt.ensemble.members import Member, over_leading_axis
from flax_topicmt.model.search import Query, token_scores
from flax_topicmt.model.seq2seq import Architecture, Params, Seq2Seq
from flax_topicmt.text.symbols import END

Tokens = tuple[int, ...]

# How many members judge. All would make the cost grow with the square of their number.
JUDGES = 4
# Candidates that share one pass of the encoder.
_GROUP = 8
# The least log-likelihood of wording that a retrieved pair has. Without it, the judges would veto
# all that a memory knows and training never saw.
_VOUCHED = -1.5


class Group(NamedTuple):
    """Candidates for one sentence, with the bigrams of its retrieved targets."""

    sentence: Encoded
    candidates: Sequence[Tokens]
    bigrams: set[tuple[int, int]]

    @property
    def length(self) -> int:
        longest = max(self.sentence.source_length, 1 + max(map(len, self.candidates)))
        return bucket(longest, 16, halves=False)

    def targets(self, direction: str) -> HostArray:
        pairs = [self.sentence._replace(target=ids) for ids in self.candidates]
        return batch.make_batch(pairs, direction, _GROUP, self.length, self.length).target

    def means(self, scores: Float[HostArray, "N T"], direction: str) -> HostArray:
        """Each candidate's log-likelihood a token, from those of `targets(direction)`."""
        floors = np.full(scores.shape, -np.inf)
        for row, ids in zip(floors, self.candidates, strict=False):
            known = [bigram in self.bigrams for bigram in pairwise((END, *ids, END))]
            known = known[::-1] if direction[1] == "r" else known
            vouched = [before or after for before, after in pairwise([*known, False])]
            row[np.flatnonzero(vouched)] = _VOUCHED
        totals = np.maximum(scores, floors).sum(axis=1)[: len(self.candidates)]
        return totals / [len(ids) + 1 for ids in self.candidates]


Scored = list[tuple[Group, Tokens, float]]


def groups(sentence: Encoded, pairs: Iterable[Encoded], found: Iterable[Tokens]) -> list[Group]:
    bigrams = {bigram for pair in pairs for bigram in pairwise((END, *pair.target, END))}
    candidates = sorted(set(found), key=lambda ids: (len(ids), ids))
    return [Group(sentence, part, bigrams) for part in slices(candidates, _GROUP)]


def groups_of(jobs: Sequence[Job], found: Iterable[Iterable[Ids]]) -> list[Group]:
    """From each job's hypotheses, by length. A sentence's jobs share its very object."""
    by_sentence: dict[int, tuple[Encoded, list[Encoded], list[Tokens]]] = {}
    for job, hypotheses in zip(jobs, found, strict=True):
        _, pairs, candidates = by_sentence.setdefault(id(job.sentence), (job.sentence, [], []))
        pairs += job.pairs
        candidates += map(tuple, hypotheses)
    every = (group for parts in by_sentence.values() for group in groups(*parts))
    return sorted(every, key=lambda group: group.length)


@partial(jax.jit, static_argnums=0)
def _score_members(
    architecture: Architecture, params: Params, queries: Query, targets: Int[Array, "M B N T"]
) -> Float[Array, "M B N T"]:
    return over_leading_axis(partial(token_scores, Seq2Seq(architecture)))(params, queries, targets)


def judge(
    architecture: Architecture,
    members: Sequence[Member],
    params: Params,
    queries: Query,
    padded: Sequence[Group],
    count: int,
) -> Scored:
    """Each member's score for each candidate of the first `count` groups."""
    targets = np.array([[group.targets(m.direction) for group in padded] for m in members])
    scores = np.asarray(_score_members(architecture, params, queries, targets))
    # A member whose weights are not finite has no say.
    return [
        (group, ids, float(mean))
        for member, by_group in zip(members, scores, strict=True)
        for group, tokens in zip(padded[:count], by_group, strict=False)
        for ids, mean in zip(group.candidates, group.means(tokens, member.direction), strict=True)
        if np.isfinite(mean)
    ]
