"""The sizes that a config leaves at 0, and how long they will take to train."""

import math
import time
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from flax_topicmt.config import Config
from flax_topicmt.devices import Hardware
from flax_topicmt.memory.coverage import PER_SENTENCE, PER_WORD
from flax_topicmt.model.layers import dot
from flax_topicmt.model.rows import TABLES
from flax_topicmt.run import Run

# Up to this many pairs: embedding, hidden, batch, epochs.
_SIZES = [
    (2_000, 128, 128, 16, 30),
    (20_000, 128, 128, 32, 20),
    (200_000, 256, 256, 128, 15),
    (1_000_000, 256, 512, 128, 10),
    (math.inf, 512, 1024, 256, 5),
]
_FEWEST_STEPS, _MOST_STEPS = 300, 200_000
_CHECKS = 10
_MOST_STEPS_UNCHECKED = 2_000
_WORDS = 30_000
# The share of a large product's speed that whole training steps reach, and a compilation's time.
_EFFICIENCY, _SECONDS_TO_COMPILE = 0.4, 3


def fill(section: Any, **values: Any) -> Any:
    """Sets the fields that are 0."""
    return replace(section, **{name: getattr(section, name) or v for name, v in values.items()})


def size_vocabulary(config: Config, pairs: int, characters: int) -> Config:
    subwords = 256 + characters + min(round(20 * math.sqrt(pairs)) + 500, _WORDS)
    size = subwords if config.text.tokenizer == "sentencepiece" else _WORDS
    return replace(config, text=fill(config.text, vocabulary=size))


def size_coverage(config: Config) -> Config:
    if not config.coverage.input:
        return config
    coverage = fill(config.coverage, per_sentence=PER_SENTENCE, per_word=PER_WORD)
    return replace(config, coverage=coverage)


def size_training(config: Config, pairs: int) -> Config:
    _, embedding, hidden, batch, epochs = next(row for row in _SIZES if pairs <= row[0])
    model = fill(config.model, embedding=embedding, hidden=hidden)
    train = fill(config.train, batch=batch, rate=min(1.28 / model.hidden, 0.006))
    train = fill(train, steps=min(max(epochs * pairs // train.batch, _FEWEST_STEPS), _MOST_STEPS))
    interval = min(max(math.ceil(train.steps / _CHECKS), 100), _MOST_STEPS_UNCHECKED)
    return replace(config, model=model, train=fill(train, check_every=interval))


def _products_per_second(hardware: Hardware) -> float:
    size = 1024 if hardware.on_cpu else 4096
    matrix = jnp.ones((size, size), hardware.dtype, device=hardware.devices[0])
    multiply, seconds = jax.jit(dot, static_argnums=2), []
    for _ in range(4):
        start = time.perf_counter()
        multiply(matrix, matrix, hardware.dtype).block_until_ready()
        seconds.append(time.perf_counter() - start)
    return size**3 / min(seconds)


def expected_seconds(run: Run, hardware: Hardware, steps: int, buckets: int) -> float:
    """From the arithmetic in `steps` updates and the speed of a large product."""
    train, facts = run.config.train, run.facts
    body = {name: part for name, part in run.shapes.items() if name not in TABLES}
    words = run.target.size if train.softmax == "full" else min(run.target.size, 12 * train.batch)
    weights = sum(leaf.size for leaf in jax.tree.leaves(body)) + words * run.config.model.hidden
    tokens = steps * train.batch * (facts.source_tokens + facts.target_tokens) / (2 * facts.pairs)
    # Narrow layers spend more of their time outside the products.
    speed = _EFFICIENCY * min(run.config.model.hidden / 256, 1) * _products_per_second(hardware)
    speed *= len(hardware.all_devices)
    return float(3 * weights * tokens / speed + _SECONDS_TO_COMPILE * (buckets + 1))
