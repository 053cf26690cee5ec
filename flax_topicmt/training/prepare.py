"""Everything in a run but its checkpoints: made once, and checked when training resumes."""

import filecmp
import logging
import math
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from flax_topicmt.config import Config
from flax_topicmt.ensemble.lexicon import Lexicon
from flax_topicmt.errors import InputError
from flax_topicmt.memory import Memory
from flax_topicmt.run import Run, files
from flax_topicmt.run.corpus import StoredCorpus
from flax_topicmt.run.directory import LEXICON
from flax_topicmt.text.tokenizers import Subwords, Words, primary_language
from flax_topicmt.topics import METHODS, Topics, choose_method
from flax_topicmt.training import settings, sizing
from flax_topicmt.training.coverage import Outside
from flax_topicmt.training.data import Intake

log = logging.getLogger(__name__)

# SentencePiece learns from an even sample of at most this many sentences.
_SUBWORD_SAMPLE = 200_000
# And the lexicon from this many pairs.
_LEXICON_SAMPLE = 2_000_000


def reopen(run: Run, config: Config, intake: Intake, outside: Outside) -> None:
    """Gives the run the steps and the members that `config` now asks for, if the data is its."""
    if not intake.matches(run.facts):
        raise InputError(f"{run.path} was trained on other data. {settings.KEPT}")
    if outside.fingerprint() != run.facts.coverage_fingerprint:
        raise InputError(f"{run.path} has another coverage.corpus or .input. {settings.KEPT}")
    intake.update_test(run.corpus)
    members = list(dict.fromkeys([*run.members, *settings.members(config)]))
    config = sizing.size_training(config, run.facts.pairs)
    if (config, members) != (run.config, run.members):
        run.config, run.members = config, members
        run.save()


def prepare(
    workdir: Path, config: Config, intake: Intake, outside: Outside, twin: Run | None
) -> Run:
    """A new run, but for its topics. It shares files with `twin` if they would be the same."""
    facts, survey = intake.copy(StoredCorpus(workdir / "corpus"), config.train.dev_size)
    parent = Run.open(config.train.init_from) if config.train.init_from else None
    if not parent:
        method = choose_method(config.topic.method, len(survey.documents), survey.has_labels)
        config = replace(config, topic=replace(config.topic, method=method))
    run = Run(workdir, sizing.size_coverage(config), facts, settings.members(config))
    if config.coverage.corpus:
        outside.add_to(run, survey)
    run.config = sizing.size_vocabulary(run.config, survey.pairs, len(survey.characters))

    lender = parent or settings.outside_base(config)
    if twin and (twin.config.train.init_from or twin.config.topic.base):
        twin = None  # Its vocabularies may come from other data.
    if (other := lender or twin) and _are_twins(run, other):
        for name in ("text", "memory"):
            files.share(other.path / name, workdir / name)
        files.share(other.corpus.folder, run.corpus.folder, without="test.jsonl")
    else:
        log.info("Preparing the vocabularies and the memory from %d pairs.", survey.pairs)
        _tokenise(run, lender, survey.pairs)
        if not config.coverage.corpus:
            languages = config.data.source, config.data.target
            Memory.build(workdir / "memory", run.corpus.examples("train"), *languages)

    _measure(run, parent, intake.left_out["train"])
    _learn_lexicon(run, parent)
    for name, reasons in (intake.left_out | {"the outside corpus": outside.left_out}).items():
        for reason, count in (+reasons).items():
            log.info("Pairs left out of %s for %s: %d.", name, reason, count)
    memory = "" if config.coverage.corpus else run.memory().fingerprint
    run.facts = replace(
        run.facts, memory_fingerprint=memory, coverage_fingerprint=outside.fingerprint()
    )
    run.config = sizing.size_training(run.config, run.facts.pairs)
    run.save()
    return run


def learn_topics(run: Run, parent: Run | None, base: Run | None) -> None:
    """From the topics of the run that it starts from, or anew with any base run's embeddings."""
    examples = run.corpus.examples
    if parent:
        topics = parent.topics.for_training_set(lambda: examples("train"))
        labels = {label for e in examples("train") for label in e.labels} - set(topics.labels)
        if labels and topics.labels:
            names = ", ".join(sorted(labels)[:5])
            log.warning("Skipping %d labels that %s lacks: %s.", len(labels), parent.path, names)
    else:
        embeddings = base.params()["source"]["table"][: run.source.size] if base else None
        method = METHODS[run.config.topic.method]
        topics = Topics.learn(method, run.source, lambda: examples("train"), embeddings)
    with files.drafting(run.path / "topics") as draft:
        topics.save(draft)


def _are_twins(run: Run, other: Run) -> bool:
    """Whether `other` has the ids and the memory that `run` would get."""

    def basis(config: Config) -> object:
        return config.data.source, config.data.target, config.text

    return (
        basis(run.config) == basis(other.config)
        and not run.config.coverage.corpus
        and all(
            filecmp.cmp(run.corpus.path(split), other.corpus.path(split), shallow=False)
            for split in ("dev", "train")
        )
        and other.memory().fingerprint == other.facts.memory_fingerprint
    )


def _tokenise(run: Run, lender: Run | None, pairs: int) -> None:
    """Writes the vocabularies, or takes `lender`'s, and writes the training set's ids."""
    (run.path / "text").mkdir()
    for side in ("source", "target"):

        def sentences(side: str = side) -> Iterator[str]:
            return (getattr(example, side) for example in run.corpus.examples("train"))

        if not lender and run.config.text.tokenizer != "sentencepiece":
            _learn_words(run, side, sentences())
            continue
        if lender:
            model = getattr(lender, side).model
        else:
            sample = islice(sentences(), 0, None, math.ceil(pairs / _SUBWORD_SAMPLE))
            model = Subwords.learn(sample, run.config.text, is_target=side == "target")
        (run.path / "text" / side).write_bytes(model)
        run.corpus.write_ids(side, map(getattr(run, side).encode, sentences()))


def _learn_words(run: Run, side: str, sentences: Iterator[str]) -> None:
    """Writes a side's vocabulary and ids. Moses is slow, so each sentence is split only once."""
    language = primary_language(getattr(run.config.data, side))
    ready = replace(run.config.text, tokenizer="tokens", lowercase=False)
    splitter = Words(b"[]", run.config.text, language)
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=run.corpus.folder) as tokens:
        tokens.writelines(splitter.normalize(sentence) + "\n" for sentence in sentences)
        tokens.seek(0)
        model = Words.learn(tokens, ready, language)
        tokens.seek(0)
        run.corpus.write_ids(side, map(Words(model, ready, language).encode, tokens))
    (run.path / "text" / side).write_bytes(model)


def _learn_lexicon(run: Run, parent: Run | None) -> None:
    if parent and not parent.lexicon:
        return  # The new pairs alone would leave out words that the parent knows.
    usable = run.corpus.usable(run.config.text.max_length)
    sample = usable[:: math.ceil(len(usable) / _LEXICON_SAMPLE)]
    source = run.corpus.ids("source").occurrences(sample, run.source.size)
    target = run.corpus.ids("target").occurrences(sample, run.target.size)
    lexicon = Lexicon.learn(source, target, parent.lexicon if parent else None)
    with files.drafting(run.path / LEXICON) as draft, draft.open("wb") as file:
        np.savez(file, **vars(lexicon))


def _measure(run: Run, parent: Run | None, left_out: Counter[str]) -> None:
    """Fills in the facts of the pairs that training uses, and counts the others."""
    limit, lengths = run.config.text.max_length, run.corpus.lengths()
    source, target = lengths[:, run.corpus.usable(limit)]
    if not len(source):
        raise InputError(
            f"Every pair is longer than text.max_length={limit}. Raise it, or split the lines."
        )
    too_long = int((lengths.max(axis=0) > limit).sum())
    left_out[f"a side longer than text.max_length={limit} tokens"] = too_long
    left_out["a side with no tokens"] = lengths.shape[1] - len(source) - too_long
    run.facts = replace(
        run.facts,
        pairs=len(source),
        source_tokens=int(source.sum()),
        target_tokens=int(target.sum()),
        longest_source=max(int(source.max()), parent.facts.longest_source if parent else 0),
    )
