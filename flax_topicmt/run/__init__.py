"""A run directory: config, vocabularies, corpus, topic state, memory and checkpoints."""

from flax_topicmt.run.directory import CorpusFacts, Run

__all__ = ["CorpusFacts", "Run"]
