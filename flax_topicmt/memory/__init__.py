"""The translation memory: an index on disk, similarities, and the choice of coverage pairs."""

from flax_topicmt.memory.coverage import Coverage, cover
from flax_topicmt.memory.folder import is_memory
from flax_topicmt.memory.memory import Change, Memory
from flax_topicmt.memory.ranking import Match
from flax_topicmt.memory.similarity import SIMILARITIES, Similarity
from flax_topicmt.memory.window import Window

__all__ = [
    "SIMILARITIES",
    "Change",
    "Coverage",
    "Match",
    "Memory",
    "Similarity",
    "Window",
    "cover",
    "is_memory",
]
