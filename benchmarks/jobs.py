"""The benchmark's jobs. Each measures both sides and gives its rows of the table."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import workloads
from bench import CORES, Bench, Keys, Measurement, command_line, execute
from rows import Row, row
from task import FINE_TUNING_STEPS, Figures
from workloads import ENSEMBLE, LONG, PAPER, SMALL, Workload, model, on_gpu, sentences

Rows = Iterator[Row]

BLEU_MARGIN = 0.5
# The batches that the peer tries on a CPU, and our timed steps with each softmax.
TRAINING = {
    "small": ((128, 512), {"sampled": 150, "full": 100}),
    "long": ((128, 256), {"sampled": 50}),
    "paper": ((128, 256), {"sampled": 16, "full": 6}),
}
# Our batch on a CPU. On a GPU: our batch and timed steps, and the batches that the others try.
BATCH, GPU_BATCH, GPU_STEPS, GPU_TRIALS = 128, 256, 200, (256, 512, 1024)
# Like the peer, search is asked for one translation.
SEARCHES = {
    "default": {"search.n_best": 1},
    "exact": {"search.n_best": 1, "search.shortlist": False},
}
FINE_TUNES = {"exact": {"search.shortlist": False}, "approximate": {"adapt.shortlist": True}}
SEARCH_SENTENCES = {"small": 500, "long": 256, "paper": 256}
LARGE_FILE, FAST_SENTENCES = 10_000, 100
# By workload and pairs: sentences for each core, and the counts of steps that are timed.
FINE_TUNING = {
    ("small", 4): (4, [FINE_TUNING_STEPS]),
    ("small", 1024): (1, [FINE_TUNING_STEPS]),
    ("paper", 4): (1, [2, 22]),
    ("paper", 1024): (1, [1, 4]),
}
# A GPU counts as so many cores when inputs are sized.
GPU_WIDTH = 8
# For the 16 members: sentences, and the goal in seconds a sentence or sentences/s.
ENSEMBLES = {"armt": (4, "seconds a sentence", 3), "fast": (256, "sentences/s", 50)}


def _processes(bench: Bench) -> int:
    return 1 if on_gpu(bench) else CORES


def _ours(bench: Bench, workload: Workload, **keys: object) -> Measurement:
    return bench.script("ours", model(bench, "ours", workload) | keys)


def time_to_bleu(bench: Bench) -> Rows:
    runs: dict[str, list[Figures]] = {"ours": [], "peer": []}
    for schedule in workloads.SCHEDULES:
        for side, figures in runs.items():
            figures.append(workloads.trained(bench, side, schedule))
        title = "training {} epochs, batch {}, rate {}, seconds".format(*schedule)
        yield row(title, runs["ours"][-1], runs["peer"][-1])
    goal = max(run["bleu"] for run in runs["peer"]) - BLEU_MARGIN
    ours, peer = (
        min((run for run in side if run["bleu"] >= goal), key=lambda x: x["seconds"], default=None)
        for side in runs.values()
    )
    title = f"training to dev BLEU {goal:.2f}, seconds"
    yield (
        row(title, ours, peer, 3) if ours else [title, "not reached", "", "", "3x, missed", "", ""]
    )


def _our_training(bench: Bench, workload: Workload, softmax: str, members: int = 1) -> Measurement:
    batch, steps = BATCH, TRAINING[workload.name][1][softmax]
    if on_gpu(bench):
        batch, steps = GPU_BATCH, GPU_STEPS
    config = {"train.softmax": softmax, "train.batch": batch, "train.rate": 0.0005}
    return _ours(bench, workload, job="throughput", config=config, steps=steps, members=members)


def _peer_training(bench: Bench, workload: Workload, processes: int = 1) -> Measurement:
    keys = model(bench, "peer", workload) | {"job": "throughput", "processes": processes}
    batches = GPU_TRIALS if on_gpu(bench) else TRAINING[workload.name][0]
    return bench.script("peer", bench.fastest("peer", keys, [{"batch": n} for n in batches]))


def _peak(bench: Bench) -> float:
    """Multiplications a second, by the quicker of JAX and PyTorch, in our precision."""
    keys = {name: workloads.machine(bench)[name] for name in ("on_gpu", "precision")}
    both = bench.in_turns(
        bench.script("ours", {"job": "machine"}),
        bench.script("plain_torch", keys | {"job": "machine"}),
    )
    return float(max(figures["peak"] for figures in both))


def training(workload: Workload, bench: Bench) -> Rows:
    softmaxes = TRAINING[workload.name][1]
    peer, *figures = bench.in_turns(
        _peer_training(bench, workload),
        *(_our_training(bench, workload, softmax) for softmax in softmaxes),
    )
    results = dict(zip(softmaxes, figures, strict=True))
    for softmax, ours in results.items():
        title = f"training, {workload.title}, {softmax} softmax, target tokens/s"
        if workload != PAPER:
            yield row(title, ours, peer)
            continue
        peak = _peak(bench)
        our_share = ours["multiplications"] / ours["seconds"] / peak
        peer_share = results["full"]["multiplications"] / peer["seconds"] / peak
        note = f"{our_share:.0%} / {peer_share:.0%} of the peak, {2 * peak / 1e9:,.0f} GFLOP/s"
        yield row(title, ours, peer, 2.5 if softmax == "sampled" else 0, note=note)


def training_members(bench: Bench) -> Rows:
    peer, ours = bench.in_turns(
        _peer_training(bench, SMALL, CORES), _our_training(bench, SMALL, "sampled", CORES)
    )
    yield row("training, small, a member on each core, target tokens/s", ours, peer)


def _search_keys(bench: Bench, workload: Workload) -> Keys:
    count = SEARCH_SENTENCES[workload.name] * (GPU_WIDTH if on_gpu(bench) else 1)
    source = sentences(bench, workload, count)
    return {"job": "search", "source": source, "scored": not workload.initial}


def _peer_search(bench: Bench, workload: Workload) -> Keys:
    keys = model(bench, "peer", workload) | _search_keys(bench, workload)
    trials: list[Keys] = [{"precision": "int8"}, {}]
    if on_gpu(bench):
        trials = [{"precision": "float16", "batch": batch} for batch in GPU_TRIALS]
    return bench.fastest("peer", keys | {"processes": _processes(bench)}, trials)


def search(workload: Workload, bench: Bench) -> Rows:
    keys = _search_keys(bench, workload)
    peer, *results = bench.in_turns(
        bench.script("peer", _peer_search(bench, workload)),
        *(_ours(bench, workload, config=config, **keys) for config in SEARCHES.values()),
    )
    for path, ours in zip(SEARCHES, results, strict=True):
        yield row(f"beam 4 in Python, {workload.title}, {path}, sentences/s", ours, peer, 3)


def decoding(workload: Workload, bench: Bench) -> Rows:
    """The peer has the settings that were its best in `search`."""
    keys, folder = _peer_search(bench, workload), model(bench, "ours", workload)["model"]
    files = [keys["source"]]
    if not workload.initial:
        files.append(sentences(bench, workload, LARGE_FILE, "train"))
    for source in files:
        flags = {"workdir": folder, "method": "base", "input": source}
        peer, *results = bench.in_turns(
            bench.script("peer", keys | {"job": "decode", "source": source}),
            *(bench.decoding(flags, config) for config in SEARCHES.values()),
        )
        lines = source.read_bytes().count(b"\n")
        for path, ours in zip(SEARCHES, results, strict=True):
            yield row(
                f"decode.py, {workload.title}, {lines:,} lines, {path}, seconds", ours, peer, 3
            )


def _tuning_keys(bench: Bench, workload: Workload, pairs: int) -> Keys:
    each, counts = FINE_TUNING[workload.name, pairs]
    count = each * (GPU_WIDTH if on_gpu(bench) else CORES)
    source = sentences(bench, workload, count, typical=each == 1)
    return {"job": "finetune", "source": source, "counts": counts}


def _peer_tuning(bench: Bench, workload: Workload, pairs: int) -> Measurement:
    """With the settings of `adapt`. On few pairs, casting the weights may not pay."""
    keys = model(bench, "peer", workload) | _tuning_keys(bench, workload, pairs)
    keys |= {"sets": workloads.retrieved(bench, workload, keys["source"], pairs)}
    keys |= {"processes": _processes(bench), "rate": 0.0156, "dropout": 0.3, "smoothing": 0.0}
    trials: list[Keys] = [{}, {"precision": "float32"}] if pairs < 64 else [{}]
    return bench.script("peer", bench.fastest("peer", keys, trials))


def fine_tuning(workload: Workload, pairs: int, goal: float, bench: Bench) -> Rows:
    keys = _tuning_keys(bench, workload, pairs)
    configs = ({"adapt.sets": f"tfidf:{pairs}"} | config for config in FINE_TUNES.values())
    peer, *results = bench.in_turns(
        _peer_tuning(bench, workload, pairs),
        *(_ours(bench, workload, method="adapt", config=config, **keys) for config in configs),
    )
    note = "from {} and {} steps".format(*keys["counts"]) if len(keys["counts"]) > 1 else ""
    for path, ours in zip(FINE_TUNES, results, strict=True):
        title = f"{FINE_TUNING_STEPS} steps on {pairs:,} pairs, {workload.title}, {path}, seconds"
        yield row(title, ours, peer, goal, note=note)


def fast(bench: Bench) -> Rows:
    keys = {"job": "search", "method": "fast", "source": sentences(bench, SMALL, FAST_SENTENCES)}
    *tunes, ours = bench.in_turns(
        *(_peer_tuning(bench, SMALL, pairs) for pairs in (4, 1024)),
        bench.script("ours", keys | {"model": workloads.ensemble(bench)}),
    )
    # The paper's recipe fine-tunes each member on a TF and a TF-IDF set of either size.
    peer = tunes[-1] | {"seconds": ours["members"] * 2 * sum(tune["seconds"] for tune in tunes)}
    title = f"fast against the paper's recipe, {ours['members']} members, seconds a sentence"
    yield row(title, ours, peer, 300, note="the peer's fine-tunes alone")


def first_translation(bench: Bench) -> Rows:
    flags = {"workdir": workloads.ensemble(bench), "input": sentences(bench, SMALL, 1)}

    def cold_and_warm(command: list[str]) -> Figures:
        with tempfile.TemporaryDirectory() as cache:
            runs = {state: execute(command, Path(cache))[0] for state in ("cold", "warm")}
        return {f"{state} {name}": x for state in runs for name, x in runs[state].items()}

    for method in ("base", "fast"):
        command = command_line("decode.py", flags | {"method": method}, {})
        (both,) = bench.in_turns(bench.kept("ours", command[2:], partial(cold_and_warm, command)))
        for state, goal in (("cold", 20), ("warm", 3)):
            ours = {name: both[f"{state} {name}"] for name in ("seconds", "peak_mb")}
            yield row(f"decode.py, one line, {method}, {state} cache, seconds", ours, target=goal)


def cudnn(bench: Bench) -> Rows:
    keys = {"job": "throughput", "data": workloads.corpus(bench, PAPER), "on_gpu": on_gpu(bench)}
    keys |= PAPER.sizes | {"batch": GPU_BATCH, "steps": GPU_STEPS}
    precisions = ("bfloat16", "float16") if on_gpu(bench) else ("bfloat16",)
    best = bench.fastest("plain_torch", keys, [{"precision": name} for name in precisions])
    plain, *results = bench.in_turns(
        bench.script("plain_torch", best),
        *(_our_training(bench, PAPER, softmax) for softmax in ("sampled", "full")),
    )
    for softmax, ours in zip(("sampled", "full"), results, strict=True):
        title = f"training against a cuDNN LSTM, {PAPER.title}, {softmax} softmax, target tokens/s"
        yield row(title, ours, plain, 2, 400_000)


def members(method: str, bench: Bench) -> Rows:
    """Here the peer is our own loop over members."""
    count, unit, target = ENSEMBLES[method]
    keys = {"job": "search", "method": method, "source": sentences(bench, ENSEMBLE, count)}
    ours, loop = bench.in_turns(
        *(_ours(bench, ENSEMBLE, config={"device.chunk": chunk}, **keys) for chunk in (0, 1))
    )
    title = f"{method}, {ENSEMBLE.title}"
    yield row(f"{title}, {unit}", ours, target=target)
    yield row(f"{title}, vmap against a loop, {unit}", ours, loop, 5, is_memory_a_goal=False)


Job = Callable[[Bench], Rows]
EVERYWHERE: dict[str, Job] = {
    "bleu": time_to_bleu,
    **{f"train_{each.name}": partial(training, each) for each in (SMALL, LONG, PAPER)},
    **{f"search_{each.name}": partial(search, each) for each in (SMALL, LONG, PAPER)},
    **{f"decode_{each.name}": partial(decoding, each) for each in (SMALL, PAPER)},
    **{
        f"tune{pairs}_{each.name}": partial(fine_tuning, each, pairs, goal)
        for pairs, goal in ((4, 5), (1024, 2.5))
        for each in (SMALL, PAPER)
    },
    "fast": fast,
    "first": first_translation,
}
ON_A_GPU: dict[str, Job] = {
    "gpu_train": cudnn,
    **{f"gpu_{method}": partial(members, method) for method in ENSEMBLES},
}
JOBS = EVERYWHERE | ON_A_GPU | {"train_members": training_members}
