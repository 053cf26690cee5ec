"""A run and sentences to translations."""

from flax_topicmt.translator.translation import Translation
from flax_topicmt.translator.translator import Translator

__all__ = ["Translation", "Translator"]
