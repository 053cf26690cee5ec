"""One benchmark job on flax_topicmt. It takes the same JSON as peer.py and prints the same figures.

python benchmarks/ours.py '{"job": "train", "data": "tanaka", "workdir": "run"}'
"""

import json
import re
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax

from flax_topicmt import metrics
from flax_topicmt.batch import Encoded
from flax_topicmt.config import Config, load_config, override
from flax_topicmt.devices import Hardware
from flax_topicmt.ensemble.decoder import Decoder, Job
from flax_topicmt.ensemble.members import Member, stack
from flax_topicmt.ensemble.recipes import make_recipe
from flax_topicmt.progress import progress_bar
from flax_topicmt.run import Run
from flax_topicmt.topics import NO_TOPIC
from flax_topicmt.training import train
from flax_topicmt.training.loop import Learner, Trainer
from flax_topicmt.translator import Translator

Figures = dict[str, float]


@dataclass(frozen=True)
class Task:
    job: str
    data: str
    workdir: str
    config: dict[str, Any] = field(default_factory=dict)
    members: int = 1  # throughput
    steps: int = 100
    sets: str = ""  # finetune

    def lines(self, name: str) -> list[str]:
        return Path(self.data, name).read_text(encoding="utf-8").splitlines()

    def settings(self) -> Config:
        """Ten epochs of one member, with the peer's dropout."""
        changes = {
            "data.path": self.data,
            "ensemble.directions": "ff",
            "train.steps": 3907,
            "train.check_every": 3907,
            "train.dropout": 0.25,
        }
        return override(load_config("tanaka"), changes | self.config)


def training(task: Task) -> Figures:
    train(task.settings(), task.workdir)
    translator = Translator.load(task.workdir, "base")
    figures = {}
    for split in ("dev", "test"):
        texts = [result.text for result in translator.translate(task.lines(f"{split}.ja"))]
        figures[f"{split}_bleu"] = metrics.bleu(texts, task.lines(f"{split}.en"), tokenize="none")
    return figures


def throughput(task: Task) -> Figures:
    """Real steps of the training loop, batching included, once they have been compiled."""
    run = Run.open(task.workdir)
    run.config = override(run.config, task.config)
    hardware = Hardware(run.config.device)
    trainer = Trainer(run, hardware)
    members = [Member("ff", seed) for seed in range(task.members)]
    states = {
        m: jax.device_put(stack([Learner(run, m).state]), hardware.devices[0]) for m in members
    }
    bar = progress_bar()

    def advance(member: Member, steps: range) -> None:
        states[member] = trainer.advance([member], states[member], steps, bar)[0]

    shapes = {
        jax.tree.map(lambda x: x.shape, trainer.batches.at(n, members)): n
        for n in range(task.steps)
    }
    for step in shapes.values():
        advance(members[0], range(step, step + 1))
    trainer.tokens, start = 0, time.perf_counter()
    list(hardware.map(lambda _, member: advance(member, range(task.steps)), members))
    return {"tokens_per_second": float(trainer.tokens / (time.perf_counter() - start))}


def search(task: Task) -> Figures:
    translator = Translator.load(task.workdir, "base", config={"search.n_best": 1} | task.config)
    sources = task.lines("test.ja")
    translator.translate(sources)
    start = time.perf_counter()
    translator.translate(sources)
    return {"sentences_per_second": len(sources) / (time.perf_counter() - start)}


def finetune(task: Task) -> Figures:
    """Unlike the peer's, each of these fine-tunes is followed by a search."""
    run = Run.open(task.workdir)
    hardware = Hardware(run.config.device)
    params = {run.members[0]: run.params()}
    decoder = Decoder(run.architecture(hardware.dtype), params, run.facts.length_ratio, hardware)
    recipe = make_recipe("adapt", {"adapt.steps": task.steps} | task.config)
    sets = [
        tuple(Encoded(run.source.encode(s), run.target.encode(t), NO_TOPIC) for s, t in pairs)
        for pairs in json.loads(Path(task.sets).read_text(encoding="utf-8"))
    ]
    jobs = [Job(pairs[0], pairs) for pairs in sets]
    decoder.decode(jobs, recipe, lambda share: None)
    start = time.perf_counter()
    decoder.decode(jobs, recipe, lambda share: None)
    return {"seconds_per_finetune": (time.perf_counter() - start) / len(jobs)}


def main() -> None:
    task = Task(**json.loads(sys.argv[1]))
    jobs = {"train": training, "throughput": throughput, "search": search, "finetune": finetune}
    figures = jobs[task.job](task)
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(json.dumps(figures | {"peak_mb": int(peak_kb) / 1024}))


if __name__ == "__main__":
    main()
