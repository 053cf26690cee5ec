"""The settings of decoding. The defaults are Murakami's; `ensemble.recipes` names the others."""

from dataclasses import dataclass
from typing import Literal

from flax_topicmt.config.values import Count, Share


@dataclass(frozen=True)
class AdaptConfig:
    # Retrieval sets, as similarity:size. Each member is fine-tuned afresh on each; with "none" it
    # also votes as it is.
    sets: tuple[str, ...] = ("tf:4", "tf:1024", "tfidf:4", "tfidf:1024")
    steps: int = 100
    optimizer: Literal["sgd", "adam"] = "sgd"
    # For the loss summed over a sentence's tokens and averaged over sentences.
    rate: float = 0.0156
    # The most pairs in a step.
    batch: Count = 64
    # The largest gradient norm.
    clip: float = 5.0
    dropout: Share = 0.3
    # Whether fine-tuning and its search score only a shortlist of target words: those in the
    # retrieved pairs, and in the members' beams before fine-tuning.
    shortlist: bool = False


@dataclass(frozen=True)
class SearchConfig:
    beam: Count = 4
    # Candidates from each beam, up to its width.
    n_best: Count = 4
    # A candidate's score is its log-likelihood / length ** length_penalty. Lengths count only up
    # to half of the length limit, which is a few tokens more than the expected length.
    length_penalty: float = 0.0
    # Whether a member that is not fine-tuned scores only the most frequent target words, and those
    # that go with the sentence's words in the training pairs.
    shortlist: bool = False


@dataclass(frozen=True)
class Recipe:
    # Members by name, such as ff0, or how many to take from the first on; empty for all.
    members: tuple[str, ...] = ()
    adapt: AdaptConfig = AdaptConfig()
    search: SearchConfig = SearchConfig()
    # Whether members that are not fine-tuned score all candidates, which "mbr" then heeds.
    rescore: bool = False
    # A name in `ensemble.selection.SELECTORS`.
    select: str = "vote"
    # Whether a sentence whose very text is in the memory gets its stored translation.
    reuse: bool = False
    # Whether translations are held to the source's numbers and codes.
    keep_facts: bool = False
