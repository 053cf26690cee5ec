"""One benchmark job on OpenNMT-py, the peer, in the environment that install_peer.sh makes.

The keys of its JSON are the fields of `PeerTask`. It gets allocator settings and, where that helps,
a process for each core. Only those import PyTorch, since glibc reads its settings at the start.
"""

import gc
import json
import logging
import math
import multiprocessing
import os
import random
import re
import statistics
import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain, cycle, islice, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from task import Figures, Task, read_lines

if TYPE_CHECKING:
    from peer_worker import Worker

# Keep freed memory in the process, on huge pages, so that no step faults its buffers in again.
MALLOC = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
    "MALLOC_ARENA_MAX": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}


@dataclass(frozen=True, kw_only=True)
class PeerTask(Task):
    embedding: int
    hidden: int
    vocabulary: int  # 0 keeps every word.
    initial: bool  # Whether the model is untrained, so that searches need a forced length.
    on_gpu: bool
    batch: int = 64  # Sentences.
    dropout: float = 0.25
    smoothing: float = 0.1
    rate: float = 0.005
    seconds: float = 4.0  # throughput
    steps: int = 0  # train
    loaders: int = 0  # train: processes that prepare batches
    sets: str = ""  # finetune: a JSON file of lists of [source, target]
    processes: int = 1  # They share out sentences or sets; in throughput each has its own model.
    precision: str = ""  # A float type's name, or int8 for search; empty asks the device.

    @property
    def checkpoint(self) -> Path:
        return Path(self.model, "weights.pt")

    def words(self, language: str) -> Path:
        return Path(self.model, f"words.{language}")


def _typical_first(batches: list[Any]) -> list[Any]:
    """Where few steps are timed, they are taken on the batches nearest the mean shape."""
    shapes = [(b["src"].numel(), b["tgt"].numel(), int(b["tgtlen"].sum())) for b, _ in batches]
    mean = [statistics.fmean(column) for column in zip(*shapes, strict=True)]
    order = sorted(range(len(batches)), key=lambda index: math.dist(shapes[index], mean))
    return [batches[index] for index in order]


def throughput(worker: "Worker") -> Figures:
    """The steady state of a long run, in a few seconds.

    The trainer loads a large bucket at long intervals, so one is loaded first and charged by the
    token. On a GPU that is free, since other processes could do it meanwhile.
    """
    task, trainer = worker.task, worker.adam_trainer(lambda _: 0.1)
    start = worker.clock()
    bucket = list(islice(worker.batches(), worker.options.bucket_size // task.batch))
    tokens = sum(int((batch["tgtlen"] - 1).sum()) for batch, _ in bucket)
    loading = 0 if task.on_gpu else (worker.clock() - start) / tokens
    sample = _typical_first(bucket)[:2]

    trainer.train(sample, 0)
    worker.barrier.wait()
    costs, deadline = [], worker.clock() + task.seconds
    while (start := worker.clock()) < deadline:
        tokens = trainer.train(sample, 0).n_words
        costs.append((worker.clock() - start) / tokens)
    return {"seconds": (statistics.median_low(costs) + loading) / task.processes}


def initialise(worker: "Worker") -> Figures:
    worker.save()
    return {}


def train(worker: "Worker") -> Figures:
    steps = worker.task.steps
    warm_up = math.ceil(steps / 20)
    trainer = worker.adam_trainer(
        lambda step: min(step / warm_up, (1 + math.cos(math.pi * step / steps)) / 2)
    )
    trainer.train(worker.batches(), steps)
    worker.save()
    return {"bleu": worker.task.dev_bleu(worker.translator())}


def decode(worker: "Worker") -> Figures:
    return {"translations": worker.translator()(worker.share(read_lines(worker.task.source)))}


def search(worker: "Worker") -> Figures:
    task, translate = worker.task, worker.translator()
    sources = read_lines(task.source)
    translate(worker.share(sources))
    seconds = worker.time_together(lambda: translate(worker.share(sources)))
    figures = {"seconds": seconds / len(sources)}
    return figures | ({"bleu": task.dev_bleu(translate)} if task.scored and not worker.rank else {})


def finetune(worker: "Worker") -> Figures:
    task, trainer = worker.task, worker.sgd_trainer()
    base = {name: weight.clone() for name, weight in worker.model.state_dict().items()}
    sets = json.loads(Path(task.sets).read_bytes())

    def tune(sets: list[Any], steps: int) -> None:
        for pairs in sets:
            worker.restore(base)
            sources, targets = map(list, zip(*pairs, strict=True))
            batches = _typical_first(list(worker.batches(sources=sources, targets=targets)))
            trainer.train(islice(cycle(batches), steps), 0)

    def seconds_of(steps: int) -> float:
        return worker.time_together(lambda: tune(worker.share(sets), steps)) / len(sets)

    tune(worker.share(sets)[:1], min(max(task.counts), 16))
    return {"seconds": task.fine_tuning_seconds(seconds_of)}


JOBS = {job.__name__: job for job in (throughput, initialise, train, decode, search, finetune)}


def work(task: PeerTask, rank: int, barrier: Any) -> Figures:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    try:
        import torch
        from peer_worker import Worker

        random.seed(rank)
        torch.manual_seed(rank)
        torch.set_flush_denormal(True)
        torch.set_num_threads(max(1, len(os.sched_getaffinity(0)) // task.processes))
        job = JOBS[task.job]
        worker = Worker(task, rank, barrier, is_fresh=job in (throughput, initialise, train))
        gc.freeze()
        gc.set_threshold(1_000_000)  # The loader makes millions of small objects.
        figures = job(worker)
    except BaseException:
        barrier.abort()
        raise
    if task.on_gpu:
        figures["device_mb"] = torch.cuda.max_memory_allocated() / 2**20
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return figures | {"peak_mb": int(peak_kb) / 1024, "precision": worker.precision}


def main() -> None:
    task = PeerTask(**json.loads(sys.argv[1]))
    Path(task.model).mkdir(parents=True, exist_ok=True)
    for language in ("ja", "en"):
        if not task.words(language).exists():
            counts = Counter(chain.from_iterable(map(str.split, task.lines(f"train.{language}"))))
            words = "".join(f"{word}\n" for word, _ in counts.most_common())
            task.words(language).write_text(words, encoding="utf-8")
    os.environ.update(MALLOC)
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(task.processes, context) as pool:
        barrier = manager.Barrier(task.processes)
        futures = [pool.submit(work, task, rank, barrier) for rank in range(task.processes)]
        results = [future.result() for future in futures]
    shares = [result.pop("translations", ()) for result in results]
    sys.stdout.writelines(f"{text}\n" for text in chain(*zip_longest(*shares)) if text is not None)
    print(json.dumps(results[0] | {"peak_mb": sum(result["peak_mb"] for result in results)}))


if __name__ == "__main__":
    main()
