"""Topic-aware LSTM translation with per-sentence fine-tuning and voting.

Each name is imported at its first use, so that what needs no model does not load JAX.
"""

import importlib
from typing import TYPE_CHECKING

_MODULES = {
    "Example": "corpus",
    "InputError": "errors",
    "Run": "run",
    "Seq2Seq": "model.seq2seq",
    "Translation": "translator",
    "Translator": "translator",
    "default_config": "config",
    "load_config": "config",
    "train": "training.train",
}

if TYPE_CHECKING:
    from flax_topicmt.config import default_config as default_config
    from flax_topicmt.config import load_config as load_config
    from flax_topicmt.corpus import Example as Example
    from flax_topicmt.errors import InputError as InputError
    from flax_topicmt.model.seq2seq import Seq2Seq as Seq2Seq
    from flax_topicmt.run import Run as Run
    from flax_topicmt.training.train import train as train
    from flax_topicmt.translator import Translation as Translation
    from flax_topicmt.translator import Translator as Translator
else:
    # Type checkers do not see this, so they still catch a misspelt name.
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *_MODULES]
