"""A selector: the candidate whose characters agree best with all the votes.

Choose it with `topicmt decode --plugin=examples/chrf_selector.py --select=chrf --workdir=RUN`.
"""

from sacrebleu import sentence_chrf

from flax_topicmt.ensemble.pool import Pool
from flax_topicmt.ensemble.selection import SELECTORS


def expected_chrf(pool: Pool) -> list[float]:
    """A key for each candidate. The largest wins."""
    return [
        sum(other.votes * sentence_chrf(candidate.text, [other.text]).score for other in pool)
        for candidate in pool
    ]


SELECTORS["chrf"] = expected_chrf
