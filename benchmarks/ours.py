"""One benchmark job on flax_topicmt. The keys are the fields of `OurTask`.

python benchmarks/ours.py '{"job": "search", "model": "runs/tanaka", "source": "test.ja"}'
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from task import EXTRA_STEPS, Figures, Task, Translate, matmul_peak, read_lines, timed

from flax_topicmt import Run, Translator
from flax_topicmt.batch import distinct_words, output_limit
from flax_topicmt.config import DeviceConfig, load_config, override
from flax_topicmt.devices import Hardware
from flax_topicmt.ensemble.members import Member, stack
from flax_topicmt.model.layers import dot
from flax_topicmt.model.loss import Batch
from flax_topicmt.progress import progress_bar
from flax_topicmt.run.checkpoints import Progress
from flax_topicmt.text.symbols import END


@dataclass(frozen=True, kw_only=True)
class OurTask(Task):
    config: dict[str, Any] = field(default_factory=dict)  # As --config.NAME=VALUE.
    method: str = "base"
    members: int = 1  # throughput
    steps: int = 0  # throughput
    pairs: int = 0  # retrieve
    sets: str = ""  # retrieve: the file to write


def machine(task: OurTask) -> Figures:
    hardware = Hardware(DeviceConfig())
    multiply = jax.jit(partial(dot, dtype=hardware.dtype))

    def product_of(size: int) -> Callable[[], object]:
        matrix = jax.random.normal(jax.random.key(0), (size, size), jnp.dtype(hardware.dtype))
        return lambda: multiply(matrix, matrix).block_until_ready()

    return {
        "on_gpu": not hardware.on_cpu,
        "kind": hardware.devices[0].device_kind,
        "precision": hardware.dtype,
        "peak": matmul_peak(not hardware.on_cpu, product_of),
    }


def initialise(task: OurTask) -> Figures:
    """A run of one step, whose searches go on until `EXTRA_STEPS` past their source's length."""
    from flax_topicmt.training import train
    from flax_topicmt.training.loop import Learner

    least = {"train.steps": 1, "train.batch": 8, "train.rate": 1e-9, "train.dev_size": 1}
    run = train(override(load_config("tanaka"), task.config | least), task.model)
    for member in run.members:
        params, moments = Learner(run, member).state
        params["output"]["bias"] = jnp.asarray(params["output"]["bias"]).at[END].set(-1e4)
        run.checkpoints(member).save(jax.device_get(params), moments, Progress(step=2))
    run.facts = replace(run.facts, target_tokens=run.facts.source_tokens // 2)
    run.save()
    if output_limit(50, run.facts.length_ratio) != 50 + EXTRA_STEPS:
        raise SystemExit("The length limit of search has changed. Bring task.py up to date.")
    return {}


def score(task: OurTask) -> Figures:
    """The dev BLEU that training found."""
    run = Run.open(task.model)
    return {"bleu": run.checkpoints(run.members[0]).progress().best["bleu"]}


def retrieve(task: OurTask) -> Figures:
    """Writes the pairs that `finetune` would find, for the peer."""
    memory = Run.open(task.model).memory()
    found = (memory.search(text, "tfidf", task.pairs) for text in read_lines(task.source))
    Path(task.sets).write_text(json.dumps([[pair[:2] for pair, _ in one] for one in found]))
    return {}


def multiplications(run: Run, batch: Batch, scored_words: int) -> int:
    """In the products of one training step, forward and twice backward. Padding needs none."""
    embedding, hidden = run.config.model.embedding, run.config.model.hidden
    source, target = (np.count_nonzero(ids, axis=-1) for ids in (batch.source, batch.target))
    encoder, decoder = 3 * hidden**2, 6 * hidden**2 + hidden * scored_words
    tokens = (encoder * source + decoder * target + 2 * hidden * source * target).sum()
    # The LSTMs' inputs are projected once for each word.
    return 3 * int(tokens + 4 * hidden * embedding * sum(distinct_words(batch)))


def throughput(task: OurTask) -> Figures:
    """The first steps of the training loop, batching included, once they have been compiled."""
    from flax_topicmt.training.loop import Learner, Trainer

    run = Run.open(task.model)
    run.config = override(run.config, task.config | {"train.steps": 10_000})
    run.members = [Member("ff", 100 + seed) for seed in range(task.members)]  # With no checkpoint.
    hardware = Hardware(run.config.device)
    trainer, bar = Trainer(run, hardware), progress_bar()
    states = {m: jax.device_put(stack([Learner(run, m).state])) for m in run.members}

    def advance(steps: range, _: object, member: Member) -> None:
        states[member] = trainer.advance([member], states[member], steps, bar)[0]

    shapes, needed = {}, 0
    for member in run.members:
        for step in range(task.steps):
            batch, rows = trainer.batches.at(step, [member])
            shapes[jax.tree.map(np.shape, (batch, rows))] = step, member
            words = run.target.size if rows.output is None else rows.output.size
            needed += multiplications(run, batch, words)
    for step, member in shapes.values():
        advance(range(step, step + 1), None, member)
    trainer.tokens, work = 0, partial(advance, range(task.steps))
    # Each step waits for its loss, so the device is idle when the last one returns.
    seconds = timed(lambda: list(hardware.map(work, run.members)))
    tokens = int(trainer.tokens)
    return {"seconds": seconds / tokens, "multiplications": needed / tokens}


def _translating(task: OurTask, config: dict[str, Any]) -> tuple[Translate, Figures]:
    """The second of two passes over the sentences is timed."""
    translator = Translator.load(task.model, task.method, config=task.config | config)

    def translate(lines: list[str]) -> list[str]:
        return [result.text for result in translator.translate(lines)]

    sources = read_lines(task.source)
    translate(sources)
    seconds = timed(partial(translate, sources)) / len(sources)
    return translate, {"seconds": seconds, "members": len(translator.members)}


def search(task: OurTask) -> Figures:
    translate, figures = _translating(task, {})
    return figures | ({"bleu": task.dev_bleu(translate)} if task.scored else {})


def finetune(task: OurTask) -> Figures:
    def seconds_of(steps: int) -> float:
        return float(_translating(task, {"adapt.steps": steps})[1]["seconds"])

    return {"seconds": task.fine_tuning_seconds(seconds_of)}


def main() -> None:
    task = OurTask(**json.loads(sys.argv[1]))
    jobs = (machine, initialise, score, retrieve, throughput, search, finetune)
    figures = {job.__name__: job for job in jobs}[task.job](task)
    if statistics := jax.local_devices()[0].memory_stats():
        figures["device_mb"] = statistics["peak_bytes_in_use"] / 2**20
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
