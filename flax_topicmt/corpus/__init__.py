"""Files and TFDS datasets as streams of examples."""

from flax_topicmt.corpus.example import Example
from flax_topicmt.corpus.readers import has_split, read_input, read_lines, read_pairs, read_split

__all__ = ["Example", "has_split", "read_input", "read_lines", "read_pairs", "read_split"]
