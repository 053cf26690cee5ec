"""Checking a config, and completing it from the run that it resumes or builds on."""

from pathlib import Path
from typing import Any

from flax_topicmt.config import Config, flatten, override
from flax_topicmt.ensemble.members import Member
from flax_topicmt.errors import InputError
from flax_topicmt.run import Run
from flax_topicmt.text.nouns import noun_finder
from flax_topicmt.text.tokenizers import primary_language
from flax_topicmt.topics import METHODS, choose_method
from flax_topicmt.training.lineage import kin, linked_run
from flax_topicmt.training.loop import steps_left

KEPT = "It is left as it is: name a new --workdir."

_DEFAULTS = flatten(Config())
# The settings that name another run. A path says nothing about a model.
_LINKS = ("train.init_from", "topic.base")
_TEXT = ("data.source", "data.target", "text.")
_MODEL = (*_TEXT, "model.", "topic.")
# What cannot change once a run exists.
_FIXED = (*_MODEL, "train.optimizer", "train.dev_size", "coverage.per_")
_SIZES = ("text.vocabulary", "model.embedding", "model.hidden", "coverage.per_")
_SCHEDULE = ("train.steps", "train.batch", "train.rate")
# What a run keeps when the command that resumes it leaves it open.
_SETTLED = ("data.source", "data.target", "topic.method", *_SIZES, *_SCHEDULE)


def members(config: Config) -> list[Member]:
    directions = dict.fromkeys(config.ensemble.directions)
    if not directions:
        raise InputError("ensemble.directions needs at least one of ff, rf, rr and fr.")
    return [Member(way, seed) for seed in range(config.ensemble.seeds) for way in directions]


def for_new_run(config: Config) -> Config:
    """With the settings that it takes from `train.init_from` or `topic.base`."""
    given = flatten(config)
    config = override(config, {name: Path(given[name]).resolve() for name in _LINKS if given[name]})
    if config.train.init_from:
        parent = Run.open(config.train.init_from)
        config = _inherit(config, parent, _MODEL, _MODEL, "A run that starts from it has the same.")
        config = _with_directions_of(config, parent.trained_members())
        for member in members(config):
            kin(parent, member)
    elif base := outside_base(config):
        config = _inherit(config, base, _TEXT, _TEXT, "A run needs the same as its topic.base.")
    _check(config)
    return config


def for_resuming(config: Config, run: Run) -> Config:
    """With what the run has settled. Refuses another model."""
    old = run.config
    inherited = _MODEL if old.train.init_from else _TEXT if old.topic.base else ()
    config = _inherit(config, run, (*inherited, *_SETTLED), _FIXED, KEPT)
    config = override(config, {name: _link(name, config, run) for name in _LINKS})
    if config.train.steps == old.train.steps and not config.train.check_every:
        config = override(config, {"train.check_every": old.train.check_every})
    if old.train.init_from:
        config = _with_directions_of(config, run.members)
        for member in (*run.members, *members(config)):
            if not run.checkpoints(member).steps():
                kin(linked_run(run, config.train.init_from), member)
    return config


def outside_base(config: Config) -> Run | None:
    """The run that `topic.base` names, if the method has a use for it."""
    method = METHODS.get(config.topic.method)
    if not (config.topic.base and method and method.needs_base):
        return None
    base = Run.open(config.topic.base)
    progress = base.checkpoints(base.trained_members(("1",))[0]).progress()
    if steps_left(progress, base.config.train):
        raise InputError(f"topic.base={base.path} is unfinished. Repeat its training command.")
    return base


def _inherit(
    config: Config, run: Run, taken: tuple[str, ...], fixed: tuple[str, ...], advice: str
) -> Config:
    """Settings in `taken` that are at their default become the run's. Those in `fixed` must be."""
    saved, changes = flatten(run.config), {}
    for name, value in flatten(config).items():
        if name in _LINKS or value == saved[name]:
            continue
        if name.startswith(taken) and value == _DEFAULTS[name]:
            changes[name] = saved[name]
        elif name.startswith(fixed):
            raise _differs(run, name, value, advice)
    return override(config, changes)


def _differs(run: Run, name: str, value: Any, advice: str) -> InputError:
    saved = flatten(run.config)[name]
    return InputError(f"{run.path} has {name}={saved!r}, not {value!r}. {advice}")


def _link(name: str, config: Config, run: Run) -> str:
    """Another path is taken only if the saved one is gone, as it is after a move."""
    given, saved = flatten(config)[name], flatten(run.config)[name]
    if not given or (saved and Path(given).resolve() == Path(saved).resolve()):
        return str(saved)
    if not saved or Path(saved).exists():
        raise _differs(run, name, given, KEPT)
    return str(Path(given).resolve())


def _with_directions_of(config: Config, others: list[Member]) -> Config:
    """Narrows the default directions to those that can be had."""
    if config.ensemble.directions != _DEFAULTS["ensemble.directions"]:
        return config
    possible = list(dict.fromkeys(member.direction for member in others))
    usual = [direction for direction in config.ensemble.directions if direction in possible]
    return override(config, {"ensemble.directions": usual or possible})


def _check(config: Config) -> None:
    """All that can be refused before a pair is read."""
    if not config.data.source or not config.data.target:
        raise InputError("Name the languages: --config.data.source=de --config.data.target=en.")
    members(config)
    if config.model.hidden % 2:
        raise InputError("model.hidden must be even: the encoder's two directions share it.")
    encoder = METHODS[choose_method(config.topic.method, documents=1, has_labels=True)].document
    if encoder and encoder.nouns_only:
        noun_finder(primary_language(config.data.source))
