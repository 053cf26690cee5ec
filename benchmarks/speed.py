"""flax_topicmt beside OpenNMT-py: the same model, data and cores, taking turns in one run.

Both first train for 10 epochs, which is kept in the work directory. In the first round of a job
the peer tries each of its settings, and it keeps the best. A figure is the median of the rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from flax_topicmt.experiments.table import Table
from flax_topicmt.run import Run

HERE = Path(__file__).parent
COMMANDS = {
    "ours": [sys.executable, HERE / "ours.py"],
    "peer": [HERE.parent / ".venv-peer/bin/python", HERE / "peer.py"],
}
CORES = len(os.sched_getaffinity(0))
Keys = dict[str, Any]


class Contest(NamedTuple):
    title: str
    job: str
    figure: str
    ours: Keys
    peers: list[Keys]  # The settings that the peer tries.
    pairs: int = 0  # In a fine-tuning set.
    sets: int = 0
    cores: int = CORES


FLOAT32 = {"precision": "float32"}
EXACT = {"train.softmax": "full"}
CONTESTS = {
    "train": Contest(
        "training one model, target tokens/s",
        *("throughput", "tokens_per_second", {"steps": 200}, [{}, {"batch": 128}, FLOAT32]),
    ),
    "ensemble": Contest(
        "training a member on each core, target tokens/s",
        *("throughput", "tokens_per_second", {"members": CORES}),
        [{"processes": CORES, "batch": batch} for batch in (256, 512)],
    ),
    "full": Contest(
        "training one model with our full softmax, target tokens/s",
        *("throughput", "tokens_per_second", {"config": EXACT}, [{}]),
    ),
    "finetune": Contest(
        "100 steps on 4 pairs, seconds",
        *("finetune", "seconds_per_finetune", {}, [{}, FLOAT32], 4, 5 * CORES),
    ),
    "finetune_one_core": Contest(
        "100 steps on 4 pairs on one core, seconds",
        *("finetune", "seconds_per_finetune", {}, [{}], 4, 6, 1),
    ),
    "finetune_large": Contest(
        "100 steps on 1,024 pairs, seconds",
        *("finetune", "seconds_per_finetune", {}, [{}], 1024, CORES),
    ),
    "search": Contest(
        "beam search, sentences/s",
        *("search", "sentences_per_second", {}, [{}, {"precision": "bfloat16"}]),
    ),
}


class Bench:
    def __init__(self, data: Path, workdir: Path) -> None:
        self.data, self.workdir = data, workdir

    def call(self, side: str, job: str, keys: Keys, cores: int = CORES) -> dict[str, float]:
        allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
        keys = {"job": job, "data": str(self.data), "workdir": str(self.workdir / side)} | keys
        command = ["taskset", "--cpu-list", allowed, *COMMANDS[side], json.dumps(keys)]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        print(side, job, output.splitlines()[-1], file=sys.stderr)
        return dict(json.loads(output.splitlines()[-1]))

    def trained(self, side: str) -> dict[str, float]:
        record = self.workdir / f"{side}.json"
        if not record.exists():
            record.write_text(json.dumps(self.call(side, "train", {})))
        return dict(json.loads(record.read_text()))

    def retrieve(self, contest: Contest) -> Keys:
        """The TF-IDF sets of the first test sentences."""
        memory = Run.open(self.workdir / "ours").memory()
        sentences = (self.data / "test.ja").read_text(encoding="utf-8").splitlines()
        found = (memory.search(text, "tfidf", contest.pairs) for text in sentences[: contest.sets])
        path = self.workdir / "sets.json"
        path.write_text(json.dumps([[pair[:2] for pair, _ in matches] for matches in found]))
        return {"sets": str(path)}

    def row(self, contest: Contest, rounds: int) -> list[str]:
        shared = self.retrieve(contest) if contest.sets else {}
        power = -1 if contest.figure.startswith("seconds") else 1

        def call(side: str, keys: Keys) -> dict[str, float]:
            return self.call(side, contest.job, shared | keys, contest.cores)

        trials = [(call("peer", keys), keys) for keys in contest.peers]
        first, best = max(trials, key=lambda trial: trial[0][contest.figure] ** power)
        results = {"ours": [], "peer": [first]}
        for turn in range(2 * rounds - 1):
            side, keys = ("peer", best) if turn % 2 else ("ours", contest.ours)
            results[side].append(call(side, keys))

        def medians(figure: str) -> list[float]:
            return [statistics.median(one[figure] for one in side) for side in results.values()]

        ours, peer = medians(contest.figure)
        figures = (f"{x:,.0f}" if power > 0 else f"{x:.3f}" for x in (ours, peer))
        memory = " / ".join(f"{peak:,.0f}" for peak in medians("peak_mb"))
        return [contest.title, *figures, f"{(ours / peer) ** power:.2f}x", memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the Tanaka corpus's folder")
    parser.add_argument("--workdir", type=Path, default=Path("runs/bench"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    flags = parser.parse_args()
    flags.workdir.mkdir(parents=True, exist_ok=True)
    bench = Bench(flags.data.resolve(), flags.workdir.resolve())

    scores = [bench.trained(side) for side in COMMANDS]
    rows = [
        [
            f"{split} BLEU after 10 epochs",
            *(f"{one[f'{split}_bleu']:.2f}" for one in scores),
            "",
            "",
        ]
        for split in ("dev", "test")
    ]
    rows += [bench.row(CONTESTS[name], flags.rounds) for name in flags.only]
    print(Table(["job", "ours", "OpenNMT-py", "speed-up", "peak MB"], rows).render("markdown"))


if __name__ == "__main__":
    main()
