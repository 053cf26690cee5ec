"""What each topic method costs, on the runs that `topicmt compare` made.

    python benchmarks/topics.py runs/topics/none runs/topics/tag_transform ...

The runs take turns, and each figure is the best of the rounds. All take a training step on the same
pairs, and translate the same dev sentences, topics included.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice

import jax
import numpy as np

from flax_topicmt import batch
from flax_topicmt.ensemble.members import stack
from flax_topicmt.experiments.table import Table
from flax_topicmt.run import Run
from flax_topicmt.training.loop import Learner
from flax_topicmt.training.step import Objective, train_step
from flax_topicmt.translator import Translator
from flax_topicmt.translator.lines import with_topics

ROUNDS = {"step": 60, "decode": 5, "extract": 3}
SENTENCES, LONGEST = 640, 14


def jobs(run: Run) -> dict[str, Callable[[], object]]:
    translator = Translator.load(run.path, "base")
    examples = list(run.corpus.examples("dev"))
    lines = with_topics(examples, run.topics, labelled=False)
    encoded = (
        (e, batch.Encoded(run.source.encode(e.source), run.target.encode(e.target), topic))
        for e, topic, *_ in lines
    )
    short = ((e, pair) for e, pair in encoded if max(len(pair.source), len(pair.target)) <= LONGEST)
    sentences, pairs = zip(*islice(short, SENTENCES), strict=True)

    train = run.config.train
    longest = max(pair.source_length for pair in pairs)
    arrays = batch.make_batch(pairs[: train.batch], "ff", train.batch, longest, LONGEST + 1)
    architecture = run.architecture(translator.hardware.dtype)
    weights, random = np.ones(run.target.size), np.random.default_rng(0)
    sizes = [words // 128 * 128 + 128 for words in batch.distinct_words(arrays)]
    rows = batch.exact_rows(arrays, (architecture.source_words, len(weights)), sizes)
    rows = batch.with_sample(rows, arrays, weights, sizes[1] + 512, random)
    objective = Objective(train.dropout, train.label_smoothing, train.clip)
    inputs = *stack([(arrays, rows, np.int32(0))]), np.int32(train.steps), 0.0
    state = jax.device_put(stack([Learner(run, run.members[0]).state]))

    def step() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(train_step(architecture, objective, state, *inputs))

    return {
        "step": step,
        "decode": partial(translator.translate, sentences),
        "extract": lambda: list(with_topics(examples, run.topics, labelled=False)),
    }


def seconds(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def main() -> None:
    runs = [Run.open(path) for path in sys.argv[1:]]
    work = list(map(jobs, runs))
    best = {
        name: np.min([[seconds(one[name]) for one in work] for _ in range(rounds)], axis=0)
        for name, rounds in ROUNDS.items()
    }
    rows = [
        [run.config.topic.method]
        + [
            f"{1e3 * t[index]:.1f} ({t[index] / t[0] - 1:+.1%})"
            for t in (best["step"], best["decode"])
        ]
        + [f"{1e3 * best['extract'][index]:.0f}"]
        for index, run in enumerate(runs)
    ]
    header = ["method", "training step, ms", f"{SENTENCES} sentences, ms", "dev set's topics, ms"]
    print(Table(header, rows).render("markdown"))


if __name__ == "__main__":
    main()
