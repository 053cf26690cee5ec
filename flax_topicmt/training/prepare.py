"""Everything in a run but its checkpoints: made once, and checked when training resumes."""

import logging
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

import filelock
import numpy as np

from flax_topicmt.config import Config, EnsembleConfig, TopicConfig, flatten
from flax_topicmt.ensemble.members import Member
from flax_topicmt.errors import InputError
from flax_topicmt.memory import Memory
from flax_topicmt.run import CorpusFacts, Run
from flax_topicmt.run.corpus import StoredCorpus
from flax_topicmt.run.directory import MANIFEST
from flax_topicmt.text.tokenizers import Subwords, Words, primary_language
from flax_topicmt.topics import METHODS, Topics, choose_method
from flax_topicmt.training import data, sizing

log = logging.getLogger(__name__)

_LOCK = "run.lock"
_PREPARED = ("corpus", "text", "topics", "memory")
# SentencePiece learns from an even sample of at most this many sentences.
_SUBWORD_SAMPLE = 200_000
# What cannot change once a run exists.
_FIXED = ("text.", "model.", "topic.method", "topic.into", "train.optimizer", "train.init_from")
_FIXED += ("data.source", "data.target")


@contextmanager
def claim(workdir: Path) -> Iterator[None]:
    """Keeps other trainers out, and keeps out of folders that hold something else."""
    is_new = not workdir.exists()
    ours = is_new or any((workdir / name).exists() for name in (MANIFEST, _LOCK))
    if not ours and (not workdir.is_dir() or any(workdir.iterdir())):
        raise InputError(f"{workdir} holds something other than a run. Name a new --workdir.")
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        with filelock.FileLock(workdir / _LOCK, blocking=False):
            try:
                yield
            except BaseException:
                if not (workdir / MANIFEST).exists():
                    _clear(workdir)
                raise
    except filelock.Timeout as error:
        raise InputError(f"Another process is training in {workdir}.") from error


def _clear(workdir: Path) -> None:
    for name in _PREPARED:
        shutil.rmtree(workdir / name, ignore_errors=True)


def _members(config: EnsembleConfig) -> list[Member]:
    if not config.directions:
        raise InputError("ensemble.directions needs at least one of ff, rf, rr and fr.")
    directions = dict.fromkeys(config.directions)
    return [Member(direction, seed) for seed in range(config.seeds) for direction in directions]


def _inherit(config: Config, run: Run, fixed: tuple[str, ...], advice: str) -> Config:
    """Takes from a run the sizes that `config` leaves open, and refuses any that differ."""
    old = run.config
    method = old.topic.method if config.topic.method == "auto" else config.topic.method
    config = replace(
        config,
        text=sizing.fill(config.text, vocabulary=old.text.vocabulary),
        model=sizing.fill(config.model, embedding=old.model.embedding, hidden=old.model.hidden),
        topic=replace(config.topic, method=method),
    )
    saved = flatten(old)
    for name, value in flatten(config).items():
        if name.startswith(fixed) and value != saved[name]:
            raise InputError(f"{run.path} has {name}={saved[name]}, not {value}. {advice}")
    return config


def reopen(config: Config, workdir: Path) -> Run:
    """The run in `workdir`, with the steps and the members that `config` now asks for."""
    run, advice = Run.open(workdir), "It is left as it is: name a new --workdir."
    config = _inherit(config, run, _FIXED, advice)
    if data.fingerprint(config.data) != run.facts.fingerprint:
        raise InputError(f"{workdir} was trained on other data. {advice}")
    run.config = sizing.size_training(config, run.facts.pairs)
    run.members = list(dict.fromkeys([*run.members, *_members(config.ensemble)]))
    run.save()
    return run


def prepare(
    config: Config, workdir: Path, twin: Run | None, train: Callable[[Config, Path], Run]
) -> Run:
    """A new run. `twin` is one whose preparation is copied, if it has the same data and text."""
    parent = Run.open(config.train.init_from) if config.train.init_from else None
    if parent:
        fixed = tuple(name for name in _FIXED if not name.startswith("train."))
        config = _inherit(config, parent, fixed, "A run that starts from it needs the same.")
    members = _members(config.ensemble)

    _clear(workdir)
    survey = data.copy_corpus(config.data, StoredCorpus(workdir / "corpus"), config.train.dev_size)
    if not parent:
        method = choose_method(config.topic.method, bool(survey.documents), survey.has_labels)
        config = replace(config, topic=replace(config.topic, method=method))
    config = sizing.size_vocabulary(config, survey.pairs, len(survey.characters))
    run = Run(workdir, config, CorpusFacts(survey.fingerprint), members)

    base = None
    if METHODS[config.topic.method].needs_base and not parent:
        twin = base = _base_run(run, train)
    if twin and not parent and _are_twins(run, twin):
        for name in ("corpus", "text", "memory"):
            shutil.copytree(twin.path / name, workdir / name, dirs_exist_ok=True)
        run.facts = twin.facts
    else:
        _tokenise(run, parent or base, survey.pairs)
    _learn_topics(run, parent, base)

    unfit = len(run.corpus.ids("source").lengths) - run.facts.pairs
    survey.left_out[f"longer than text.max_length={config.text.max_length} tokens"] = unfit
    for reason, count in (+survey.left_out).items():
        log.info("Left out of training: %d pairs, %s.", count, reason)
    run.config = sizing.size_training(config, run.facts.pairs)
    run.save()
    return run


def _base_run(run: Run, train: Callable[[Config, Path], Run]) -> Run:
    """The model without topics whose embeddings the document means average."""
    if run.config.topic.base:
        base = Run.open(run.config.topic.base)
        fixed = ("text.", "data.source", "data.target")
        _inherit(run.config, base, fixed, "topic.base needs the same as this run.")
        return base
    log.info("Training the base model, for its embeddings.")
    one = EnsembleConfig(run.config.ensemble.directions[:1], seeds=1)
    return train(replace(run.config, topic=TopicConfig("none"), ensemble=one), run.path / "base")


def _are_twins(run: Run, other: Run) -> bool:
    def basis(run: Run) -> object:
        return run.facts.fingerprint, run.config.text, run.config.train.dev_size

    unchanged = other.memory().fingerprint == other.facts.memory_fingerprint
    return basis(run) == basis(other) and unchanged and not other.config.train.init_from


def _learn_vocabularies(run: Run, pairs: int) -> None:
    text = run.config.text
    (run.path / "text").mkdir()
    for side in ("source", "target"):
        sentences = (getattr(example, side) for example in run.corpus.examples("train"))
        if text.tokenizer == "sentencepiece":
            sample = islice(sentences, 0, None, math.ceil(pairs / _SUBWORD_SAMPLE))
            model = Subwords.learn(sample, text, is_target=side == "target")
        else:
            model = Words.learn(sentences, text, primary_language(asdict(run.config.data)[side]))
        (run.path / "text" / side).write_bytes(model)


def _tokenise(run: Run, vocabularies: Run | None, pairs: int) -> None:
    """Writes the vocabularies, the training set's ids, and the memory."""
    log.info("Preparing the vocabularies and the memory from %d pairs.", pairs)
    if vocabularies:
        shutil.copytree(vocabularies.path / "text", run.path / "text")
    else:
        _learn_vocabularies(run, pairs)
    corpus, languages = run.corpus, (run.config.data.source, run.config.data.target)
    corpus.write_ids("source", (run.source.encode(e.source) for e in corpus.examples("train")))
    corpus.write_ids("target", (run.target.encode(e.target) for e in corpus.examples("train")))
    usable = corpus.usable(run.config.text.max_length)
    if not len(usable):
        raise InputError("Every pair is longer than text.max_length. Raise it, or split the lines.")
    source, target = corpus.ids("source").lengths[usable], corpus.ids("target").lengths[usable]
    run.facts = replace(
        run.facts,
        memory_fingerprint=Memory.build(
            run.path / "memory", corpus.examples("train"), *languages
        ).fingerprint,
        pairs=len(usable),
        source_tokens=int(source.sum()),
        target_tokens=int(target.sum()),
        longest_source=int(source.max()),
    )


def _learn_topics(run: Run, parent: Run | None, base: Run | None) -> None:
    if parent:
        topics = parent.topics.with_documents(run.corpus.examples("train"))
    else:
        embeddings = base and np.asarray(base.params()["source"]["table"][: run.source.size])
        method = METHODS[run.config.topic.method]
        topics = Topics.learn(method, run.source, lambda: run.corpus.examples("train"), embeddings)
    topics.save(run.path / "topics")
