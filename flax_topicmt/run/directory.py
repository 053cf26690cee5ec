"""What a run directory holds. It depends on nothing outside itself, so it can be moved."""

import json
import logging
import os
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from flax_topicmt.config import Config, flatten, override
from flax_topicmt.ensemble.lexicon import Lexicon
from flax_topicmt.ensemble.members import Member
from flax_topicmt.errors import InputError, unknown
from flax_topicmt.memory import Memory
from flax_topicmt.model.seq2seq import Architecture, Params, initial_params
from flax_topicmt.run import files
from flax_topicmt.run.checkpoints import Checkpoints
from flax_topicmt.run.corpus import StoredCorpus
from flax_topicmt.text.tokenizers import Tokenizer, load_tokenizer
from flax_topicmt.topics import METHODS, Method, Topics

VERSION = 1
MANIFEST = "run.json"
LEXICON = "corpus/lexicon.npz"
# The folders that are whole once the manifest is there. Topics follow, as they may need a base run.
PREPARED = ("corpus", "text", "memory")
PARTS = (MANIFEST, *PREPARED, "run.lock", "base", "topics", "members", "tensorboard")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class CorpusFacts:
    # Of the training and dev pairs, as they were read.
    fingerprint: str
    # Of the run's memory as it was built, if that was from the training set.
    memory_fingerprint: str = ""
    # These are of the pairs that training uses.
    pairs: int = 0
    source_tokens: int = 0
    target_tokens: int = 0
    longest_source: int = 0
    # Fingerprints of which pairs share a document, and of what coverage chose from and for.
    documents_fingerprint: str = ""
    coverage_fingerprint: str = ""

    @property
    def length_ratio(self) -> float:
        return self.target_tokens / self.source_tokens


@dataclass
class Run:
    """`config` has every size filled in. `members` may include some that are not yet trained."""

    path: Path
    config: Config
    facts: CorpusFacts
    members: list[Member]

    @classmethod
    def open(cls, path: str | os.PathLike[str]) -> Self:
        path = Path(path)
        if not (path / MANIFEST).is_file():
            raise InputError(f"{path} holds no run. Name the --workdir that training wrote to.")
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
            if manifest["version"] <= VERSION:
                config = override(Config(), manifest["config"])
                members = list(map(Member.named, manifest["members"]))
                return cls(path, config, CorpusFacts(**manifest["corpus"]), members)
        except (AttributeError, InputError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{path / MANIFEST} is damaged, or is another program's ({error}). "
                "Restore it, or name another --workdir."
            ) from error
        raise InputError(f"{path} was saved by a newer flax-topicmt. Upgrade to open it.")

    def save(self) -> None:
        """Writes the manifest, whose presence says that the rest is prepared."""
        manifest = {
            "version": VERSION,
            "members": list(map(str, self.members)),
            "corpus": asdict(self.facts),
            "config": flatten(self.config),
        }
        if not (self.path / MANIFEST).exists():
            for name in PREPARED:
                files.sync(self.path / name)
        with files.drafting(self.path / MANIFEST) as draft:
            draft.write_text(json.dumps(manifest, indent=2))

    @property
    def corpus(self) -> StoredCorpus:
        return StoredCorpus(self.path / "corpus")

    @cached_property
    def source(self) -> Tokenizer:
        return load_tokenizer(self.path / "text/source", self.config.text, self.config.data.source)

    @cached_property
    def target(self) -> Tokenizer:
        return load_tokenizer(self.path / "text/target", self.config.text, self.config.data.target)

    @property
    def topic_method(self) -> Method:
        name = self.config.topic.method
        if name not in METHODS:
            raise InputError(
                f"{self.path} needs the topic method {name!r}, which comes from a plug-in. "
                "Name the file that defines it with --plugin=FILE, or import that file in Python."
            )
        return METHODS[name]

    @property
    def has_topics(self) -> bool:
        return (self.path / "topics").exists()

    @cached_property
    def topics(self) -> Topics:
        if not self.has_topics:
            raise InputError(f"{self.path} is not trained yet. Repeat the training command.")
        return Topics.load(self.path / "topics", self.topic_method, self.source)

    @property
    def scoring(self) -> dict[str, Any]:
        """The options of `metrics.bleu` that suit this run's output."""
        is_tokens = self.config.text.tokenizer != "sentencepiece"
        return {"language": self.target.language, "tokenize": "none" if is_tokens else None}

    @cached_property
    def lexicon(self) -> Lexicon | None:
        """Without one, a search scores every word."""
        if not (self.path / LEXICON).exists():
            return None
        with np.load(self.path / LEXICON) as arrays:
            return Lexicon(**arrays)

    def memory(self) -> Memory:
        return Memory.open(self.path / "memory")

    def architecture(self, dtype: str = "float32") -> Architecture:
        words = self.source.size + self.topics.tags, self.target.size
        return Architecture(
            self.config.model,
            *words,
            topic_size=self.topics.size,
            topic_into=self.config.topic.into,
            topic_every_step=self.topic_method.every_step,
            dtype=dtype,
        )

    @cached_property
    def shapes(self) -> Params:
        shapes: Params = jax.eval_shape(partial(initial_params, self.architecture()), 0)
        return shapes

    def checkpoints(self, member: Member | str) -> Checkpoints:
        return Checkpoints(self.path / "members" / str(member))

    def trained_members(self, wanted: tuple[str, ...] = ()) -> list[Member]:
        """Those with a checkpoint: all of them, the first N for ("N",), or the ones named."""
        trained = {str(m): m for m in self.members if self.checkpoints(m).steps()}
        if not trained:
            raise InputError(f"{self.path} has no checkpoint yet. Repeat the training command.")
        if len(wanted) == 1 and wanted[0].isdecimal():
            return list(trained.values())[: int(wanted[0]) or None]
        if not wanted and len(trained) < len(self.members):
            log.warning("Only %d of %d members have a checkpoint.", len(trained), len(self.members))
        for name in set(wanted) - trained.keys():
            raise unknown("member", name, trained)
        return [trained[name] for name in dict.fromkeys(wanted) or trained]

    def params(self, member: Member | str | None = None, step: int | str = "best") -> Params:
        """A member's parameters for `Seq2Seq(run.architecture())`; by default the first one's."""
        (member,) = self.trained_members((str(member or 1),))
        params: Params = self.checkpoints(member).params(self.shapes, step)
        return params

    def histories(self) -> dict[str, list[dict[str, float]]]:
        return {str(m): self.checkpoints(m).progress().history for m in self.trained_members()}
