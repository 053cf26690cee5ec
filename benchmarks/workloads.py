"""The corpora, models and inputs that both sides are measured on. Each is made once."""

import math
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bench import ROOT, Bench, Keys, command_line, execute
from task import Figures, mean_words, read_lines


class Schedule(NamedTuple):
    epochs: float
    batch: int
    rate: float


# Both sides train with each of these. The last one's models serve the other small jobs.
SCHEDULES = [
    *(Schedule(epochs, batch=256, rate=0.007) for epochs in (5, 7, 10)),
    *(Schedule(epochs, batch=128, rate=0.005) for epochs in (7, 10)),
]
# So many steps meet every shape of batch, which fills the compilation cache.
WARMING_STEPS = 60


class Workload(NamedTuple):
    name: str
    title: str
    embedding: int
    hidden: int
    # 0 is every word of Tanaka, with trained weights. Others are Kyoto's, with initial weights.
    vocabulary: int = 0
    directions: str = "ff"
    seeds: int = 1

    @property
    def initial(self) -> bool:
        return self.vocabulary > 0

    @property
    def sizes(self) -> Keys:
        return {"embedding": self.embedding, "hidden": self.hidden, "vocabulary": self.vocabulary}


SMALL = Workload("small", "small", 256, 256)
LONG = Workload("long", "small on long sentences", 256, 256, 8_000)
PAPER = Workload("paper", "paper's size", 500, 1000, 30_000)
ENSEMBLE = Workload("ensemble", "16 members", 500, 500, 30_000, "ff,rf,rr,fr", 4)


def machine(bench: Bench) -> Figures:
    return replace(bench, job="models").script("ours", {"job": "machine"})(0)


def on_gpu(bench: Bench) -> bool:
    return bool(machine(bench)["on_gpu"])


def corpus(bench: Bench, workload: Workload) -> Path:
    if not workload.initial:
        return bench.data / "tanaka"
    if not (folder := bench.workdir / "kyoto").exists():
        script = ROOT / "benchmarks/kyoto_sample.py"
        execute([sys.executable, script, bench.data / "kyoto", folder], bench.cache)
    return folder


def sentences(
    bench: Bench, workload: Workload, count: int, split: str = "test", typical: bool = False
) -> Path:
    """A file of sources: an even sample, or the typical ones, which are of the mean length."""
    folder = corpus(bench, workload)
    lines = read_lines(folder / f"{split}.ja")
    if typical:
        mean = mean_words(lines)
        lines.sort(key=lambda line: abs(len(line.split()) - mean))
    chosen = lines[:: 1 if typical else max(len(lines) // count, 1)][:count]
    path = bench.workdir / f"{folder.name}-{split}-{count}{'-typical' * typical}.ja"
    path.write_text("".join(f"{line}\n" for line in chosen), encoding="utf-8")
    return path


def _folder(bench: Bench, side: str, workload: Workload, schedule: Schedule) -> Path:
    details = (*workload.sizes.values(), *(() if workload.initial else schedule))
    return bench.workdir / side / "-".join(map(str, (workload.name, *details)))


def _our_config(bench: Bench, workload: Workload) -> Keys:
    """Changes to configs/tanaka.py. The dropout is the peer's."""
    return {
        "data.path": corpus(bench, workload),
        "text.vocabulary": workload.vocabulary,
        "model.embedding": workload.embedding,
        "model.hidden": workload.hidden,
        "ensemble.directions": workload.directions,
        "ensemble.seeds": workload.seeds,
        "train.dropout": 0.25,
    }


def _peer_keys(bench: Bench, workload: Workload, folder: Path) -> Keys:
    keys = {"data": corpus(bench, workload), "model": folder, "initial": workload.initial}
    return keys | workload.sizes | {"on_gpu": on_gpu(bench)}


def _train_py(bench: Bench, folder: Path, config: Keys) -> Figures:
    flags = {"config": ROOT / "configs/tanaka.py", "workdir": folder}
    return execute(command_line("train.py", flags, config), bench.cache)[0]


def trained(bench: Bench, side: str, schedule: Schedule) -> Figures:
    """A whole process, from the text files to a saved small model and its dev BLEU."""
    bench, folder = replace(bench, job="bleu"), _folder(bench, side, SMALL, schedule)
    pairs = len(read_lines(corpus(bench, SMALL) / "train.ja"))
    steps = math.ceil(schedule.epochs * pairs / schedule.batch)
    keys: Keys = {"steps": steps, "batch": schedule.batch, "rate": schedule.rate}
    if side == "peer":
        keys |= {"job": "train", "loaders": 2 * on_gpu(bench)}
        return bench.script("peer", _peer_keys(bench, SMALL, folder) | keys)(0)

    config = _our_config(bench, SMALL) | {f"train.{name}": keys[name] for name in keys}

    def afresh(steps: int) -> Figures:
        shutil.rmtree(folder, ignore_errors=True)
        figures = _train_py(
            bench, folder, config | {"train.steps": steps, "train.check_every": steps}
        )
        return figures | {"bleu": bench.call("ours", {"job": "score", "model": folder})["bleu"]}

    bench.kept("ours", ["warming", schedule.batch], lambda: afresh(WARMING_STEPS))(0)
    return bench.kept("ours", config, lambda: afresh(steps))(0)


def model(bench: Bench, side: str, workload: Workload) -> Keys:
    """The keys that name a side's model."""
    folder, maker = _folder(bench, side, workload, SCHEDULES[-1]), replace(bench, job="models")
    if side == "peer":
        keys, making = _peer_keys(bench, workload, folder), {}
    else:
        keys = {"data": corpus(bench, workload), "model": folder}
        making = {"config": _our_config(bench, workload)}

    def initialise() -> Figures:
        shutil.rmtree(folder, ignore_errors=True)
        return bench.call(side, keys | making | {"job": "initialise"})

    if workload.initial:
        maker.kept(side, folder, initialise)(0)
    else:
        trained(bench, side, SCHEDULES[-1])
    return keys


def ensemble(bench: Bench) -> Path:
    """The four members of configs/tanaka.py, whose training resumes if it was interrupted."""
    if bench.run:
        return bench.run
    folder, config = bench.workdir / "ours/tanaka", {"data.path": corpus(bench, SMALL)}
    replace(bench, job="models").kept("ours", folder, lambda: _train_py(bench, folder, config))(0)
    return folder


def retrieved(bench: Bench, workload: Workload, source: Path, pairs: int) -> Path:
    """A file of the TF-IDF set of each sentence."""
    path = source.with_suffix(f".{pairs}.json")
    keys = {"job": "retrieve", "source": source, "pairs": pairs, "sets": path}
    replace(bench, job="models").script("ours", model(bench, "ours", workload) | keys)(0)
    return path
