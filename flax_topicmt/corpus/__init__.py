"""Files and TFDS datasets as streams of examples."""

from flax_topicmt.corpus.example import Example

__all__ = ["Example"]
