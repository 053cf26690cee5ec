"""One benchmark job on OpenNMT-py, the peer, in the environment that install_peer.sh makes.

    .venv-peer/bin/python benchmarks/peer.py '{"job": "train", "data": "tanaka", "workdir": "run"}'

The keys are the fields of `Job`. The last line printed is a JSON object of figures.

The model, loss, batches, trainer and translator are OpenNMT-py's. What it has no option for and is
faster with is added around them: bfloat16, fused Adam, sparse embedding gradients in fine-tuning,
no packing of equal lengths, allocator settings and a process for each core. The workers import
PyTorch themselves, because glibc reads its settings only when a process starts.
"""

import gc
import io
import json
import logging
import math
import multiprocessing
import os
import random
import re
import statistics
import sys
import tempfile
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from typing import Any

LANGUAGES = {"src": "ja", "tgt": "en"}
BEAM = 4
GRADIENT_NORM = 5.0
# Keep freed memory in the process, on huge pages, so that no step faults its buffers in again.
MALLOC = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**34),
    "MALLOC_ARENA_MAX": "1",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
CORES = len(os.sched_getaffinity(0))
JOB_DEFAULTS: dict[str, dict[str, Any]] = {
    "throughput": {"batch": 512},
    "train": {"batch": 128},
    "search": {"batch": 64, "processes": CORES, "precision": "int8"},
    "finetune": {"batch": 64, "processes": CORES, "rate": 0.0156, "dropout": 0.3},
}


@dataclass(frozen=True)
class Job:
    job: str
    data: str  # a folder of {train,dev,test}.{ja,en}, already tokenised
    workdir: str
    batch: int  # sentences
    embedding: int = 256
    hidden: int = 256
    vocabulary: int | None = None  # cut or padded to this size; None keeps every word
    dropout: float = 0.25
    smoothing: float = 0.1
    rate: float = 0.005
    seconds: float = 6.0  # throughput
    epochs: float = 10  # train
    source: str | None = None  # search: a file of sentences; None is the test set
    sets: str | None = None  # finetune: a JSON file of lists of [source, target]
    steps: int = 100  # finetune
    processes: int = 1  # they share out sentences or sets; in throughput each has its own model
    threads: int | None = None  # in each process; None shares out the cores
    precision: str | None = None  # float32, bfloat16, or int8 for search; None asks the processor
    malloc: bool = True  # False leaves glibc's allocator as it is
    launched: float = field(default_factory=time.time, init=False)

    def lines(self, name: str) -> list[str]:
        return Path(self.data, name).read_text(encoding="utf-8").splitlines()

    @property
    def checkpoint(self) -> Path:
        return Path(self.workdir, f"peer-{self.embedding}-{self.hidden}-{self.vocabulary}.pt")


@dataclass(frozen=True)
class Worker:
    """One process of a job, with its own copy of the model."""

    job: Job
    rank: int
    barrier: Any
    precision: str
    options: Any
    vocabs: Any
    model: Any

    def batches(self, *, sources: Any = None, targets: Any = None) -> Any:
        """Batches by length: of the given sentences, or else of the training set without end."""
        from onmt.inputters.dynamic_iterator import build_dynamic_dataset_iter

        task = "infer" if sources else "train"
        return build_dynamic_dataset_iter(
            self.options, {}, self.vocabs, task=task, src=sources, tgt=targets
        )

    def trainer(self, optimiser: Any) -> Any:
        import torch
        from onmt.trainer import build_trainer

        if self.precision == "bfloat16":
            # Autocast around the whole loop would go on using its first copy of the weights.
            for module in (self.model, self.model.generator):
                module.forward = torch.autocast("cpu", torch.bfloat16)(module.forward)
        return build_trainer(self.options, -1, self.model, self.vocabs, optimiser)

    def adam_trainer(self, schedule: Callable[[int], float]) -> Any:
        import torch
        from onmt.utils.optimizers import Optimizer

        adam = torch.optim.Adam(self.model.parameters(), fused=True)
        return self.trainer(Optimizer(adam, self.job.rate, schedule, GRADIENT_NORM))

    def translator(self) -> Callable[[list[str]], list[str]]:
        import torch
        from onmt.translate import GNMTGlobalScorer, Translator

        model = self.model.eval()
        if self.precision == "bfloat16":
            model.bfloat16().generator.register_forward_hook(lambda _, __, scores: scores.float())
        elif self.precision == "int8":
            quantise: Any = torch.ao.quantization.quantize_dynamic
            quantise(model, dtype=torch.qint8, inplace=True)
        translator = Translator(
            model,
            self.vocabs,
            beam_size=BEAM,
            max_length_ratio=1.25,
            global_scorer=GNMTGlobalScorer(1.0, 0.0, "avg", "none"),
            out_file=io.StringIO(),
            dump_beam="",
            report_score=False,
        )
        return lambda lines: [
            best for (best,) in translator._translate(self.batches(sources=lines))[1]
        ]

    def time_share(self, work: Callable[[list[Any]], object], items: list[Any]) -> float:
        """Seconds until every process has done its share of the items."""
        self.barrier.wait()
        start = time.perf_counter()
        if share := items[self.rank :: self.job.processes]:
            work(share)
        self.barrier.wait()
        return time.perf_counter() - start


def build(job: Job) -> tuple[Any, Any, Any]:
    """The options, the vocabularies and a fresh model."""
    from onmt.inputters.inputter import build_vocab
    from onmt.model_builder import build_model
    from onmt.opts import train_opts
    from onmt.utils.parse import ArgumentParser

    corpus = {f"path_{side}": f"{job.data}/train.{code}" for side, code in LANGUAGES.items()}
    flags = {
        "data": json.dumps({"corpus": corpus}),
        "encoder_type": "brnn",
        "layers": 1,
        "global_attention": "general",
        "input_feed": 0,
        "word_vec_size": job.embedding,
        "hidden_size": job.hidden,
        "vocab_size_multiple": job.vocabulary or 8,
        "dropout": job.dropout,
        "label_smoothing": job.smoothing,
        "normalization": "sents",
        "batch_size": job.batch,
        "bucket_size": 32768,
        "num_workers": 0,
    }
    with tempfile.TemporaryDirectory() as folder:
        for side, code in LANGUAGES.items():
            counts = Counter(word for line in job.lines(f"train.{code}") for word in line.split())
            path = Path(folder, side)
            path.write_text("".join(f"{word}\n" for word, _ in counts.most_common()), "utf-8")
            flags |= {f"{side}_vocab": path, f"{side}_vocab_size": job.vocabulary or 0}
        parser = ArgumentParser()
        train_opts(parser)
        options = parser.parse_args([f"--{name}={value}" for name, value in flags.items()])
        options.tgt = None  # the batcher reads it when it is given sentences with no targets
        parser.update_model_opts(options)
        parser.validate_prepare_opts(options)
        vocabs = build_vocab(options, {side: [] for side in LANGUAGES})
    model = build_model(options, options, vocabs, None, -1)

    def pack_only_if_padded(encoder: Any, inputs: Any) -> None:
        # Packed sequences cannot use oneDNN's LSTM.
        encoder.no_pack_padded_seq = len(inputs[1].unique()) == 1

    model.encoder.register_forward_pre_hook(pack_only_if_padded)
    return options, vocabs, model


def throughput(worker: Worker) -> dict[str, Any]:
    """The steady state of a long run, in a few seconds.

    The trainer loads a large bucket at long intervals, so one is loaded first and charged by the
    token. Few steps fit in the time, so they are taken on the batches nearest its mean shape.
    """
    import torch

    job, trainer = worker.job, worker.adam_trainer(lambda _: 0.1)
    start = time.perf_counter()
    bucket = list(islice(worker.batches(), worker.options.bucket_size // job.batch))
    shapes = torch.tensor(
        [[b["src"].numel(), b["tgt"].numel(), (b["tgtlen"] - 1).sum()] for b, _ in bucket]
    ).float()
    loading = (time.perf_counter() - start) / float(shapes[:, -1].sum())
    sample = [bucket[i] for i in (shapes - shapes.mean(0)).norm(dim=1).argsort()[:2]]

    trainer.train(sample, 0)
    worker.barrier.wait()
    costs, deadline = [], time.perf_counter() + job.seconds
    while (start := time.perf_counter()) < deadline:
        tokens = trainer.train(sample, 0).n_words
        costs.append((time.perf_counter() - start) / tokens)
    return {"tokens_per_second": 1 / (statistics.median_low(costs) + loading)}


def train(worker: Worker) -> dict[str, Any]:
    import sacrebleu
    import torch

    job = worker.job
    steps = math.ceil(job.epochs * len(job.lines("train.ja")) / job.batch)
    warm_up = math.ceil(steps / 20)
    trainer = worker.adam_trainer(
        lambda step: min(step / warm_up, (1 + math.cos(math.pi * step / steps)) / 2)
    )
    start = time.perf_counter()
    tokens = trainer.train(worker.batches(), steps).n_words
    torch.save(worker.model.state_dict(), job.checkpoint)
    figures = {
        "seconds": time.time() - job.launched,
        "tokens_per_second": tokens / (time.perf_counter() - start),
        "steps": steps,
    }

    translate = worker.translator()
    for split in ("dev", "test"):
        translations, references = translate(job.lines(f"{split}.ja")), job.lines(f"{split}.en")
        bleu = sacrebleu.corpus_bleu(translations, [references], tokenize="none")
        figures[f"{split}_bleu"] = bleu.score
    return figures


def restore(model: Any, weights: Any) -> None:
    import torch

    # OpenNMT-py's own method aliases the saved tensors, which a fine-tune would then change.
    torch.nn.Module.load_state_dict(model, weights)


def search(worker: Worker) -> dict[str, Any]:
    import torch

    job = worker.job
    restore(worker.model, torch.load(job.checkpoint))
    translate = worker.translator()
    sources = job.lines(str(Path(job.source).resolve()) if job.source else "test.ja")
    worker.time_share(translate, sources)
    seconds = worker.time_share(translate, sources)
    return {"seconds": seconds, "sentences_per_second": len(sources) / seconds}


def finetune(worker: Worker) -> dict[str, Any]:
    import torch
    from onmt.utils.optimizers import Optimizer

    job, model = worker.job, worker.model
    if trained := job.checkpoint.exists():
        restore(model, torch.load(job.checkpoint))
    base = {name: weight.clone() for name, weight in model.state_dict().items()}
    for part in (model.encoder, model.decoder):
        part.embeddings.word_lut.sparse = True

    sgd = torch.optim.SGD(model.parameters())

    def clip(*_: object) -> None:
        # PyTorch cannot clip sparse gradients. With plain SGD, lowering the rate is the same.
        gradients = [weight.grad for weight in model.parameters()]
        values = [each.coalesce().values() if each.is_sparse else each for each in gradients]
        norm = float(torch.nn.utils.get_total_norm(values))
        sgd.param_groups[0]["lr"] = job.rate * GRADIENT_NORM / max(norm, GRADIENT_NORM)

    sgd.register_step_pre_hook(clip)
    trainer = worker.trainer(Optimizer(sgd, job.rate))

    def tune(sets: list[Any], steps: int = job.steps) -> None:
        for pairs in sets:
            restore(model, base)
            sources, targets = map(list, zip(*pairs, strict=True))
            batches = list(worker.batches(sources=sources, targets=targets))
            random.shuffle(batches)
            trainer.train(islice(cycle(batches), steps), 0)

    sets = json.loads(Path(str(job.sets)).read_text(encoding="utf-8"))
    worker.time_share(lambda share: tune(share[:1], min(job.steps, 16)), sets)
    seconds = worker.time_share(tune, sets)
    return {"seconds": seconds, "seconds_per_finetune": seconds / len(sets), "trained": trained}


def work(job: Job, rank: int, barrier: Any) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    try:
        import torch

        random.seed(rank)
        torch.manual_seed(rank)
        torch.set_flush_denormal(True)
        torch.set_num_threads(job.threads or max(1, CORES // job.processes))
        native = re.search(r"avx512_bf16|amx_bf16", Path("/proc/cpuinfo").read_text())
        precision = job.precision or ("bfloat16" if native else "float32")
        worker = Worker(job, rank, barrier, precision, *build(job))
        gc.freeze()
        gc.set_threshold(1_000_000)  # the loader makes millions of small objects
        jobs = {"throughput": throughput, "train": train, "search": search, "finetune": finetune}
        figures = jobs[job.job](worker)
    except BaseException:
        barrier.abort()
        raise
    # ru_maxrss would include the peak of the process that started this one.
    (peak_kb,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return figures | {
        "peak_mb": int(peak_kb) / 1024,
        "words": [len(worker.vocabs[side]) for side in LANGUAGES],
        "precision": precision,
        "threads": torch.get_num_threads(),
    }


def main() -> None:
    keys = json.loads(sys.argv[1])
    job = Job(**JOB_DEFAULTS[keys["job"]] | keys)
    Path(job.workdir).mkdir(parents=True, exist_ok=True)
    if job.malloc:
        os.environ.update(MALLOC)
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(job.processes, context) as pool:
        barrier = manager.Barrier(job.processes)
        futures = [pool.submit(work, job, rank, barrier) for rank in range(job.processes)]
        results = [future.result() for future in futures]
    added = {"peak_mb", "tokens_per_second"} & results[0].keys()
    total = {name: sum(result[name] for result in results) for name in added}
    print(json.dumps(results[0] | total | {"processes": job.processes, "batch": job.batch}))


if __name__ == "__main__":
    main()
