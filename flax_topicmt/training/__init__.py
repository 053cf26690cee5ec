"""Examples to a run."""

from flax_topicmt.training.train import train

__all__ = ["train"]
