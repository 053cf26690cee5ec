"""flax_topicmt beside OpenNMT-py: the same model, data and cores, taking turns in one run.

The peer tries its settings in a job's first round and keeps the best. A figure is the median of
the rounds; training to a BLEU has one round. Each measurement is kept in the work directory, so
the same command resumes. Whole processes (train.py, decode.py) are timed from outside with a warm
compilation cache. Other timings leave out start-up and compilation. Compiling does add to our peak
memory, which the table then says; a second round, or --again, finds the cache warm.

The small workload is Tanaka with trained models of 256 units. The paper's size is 30,000 words and
500/1,000 units on Kyoto sentences of 10 to 50 tokens, which the small model also meets with 8,000
words. Models for Kyoto have initial weights, so both sides are made to search for exactly 12 steps
more than the source has tokens. Inputs are test sentences, but for decode.py's larger file, which
is a sample of training sources.

Our small fine-tunes include retrieval and search, and the peer's do not. At the paper's size both
sides time two small counts of steps, and the difference is scaled to 100 steps, so fixed costs
drop out. A share of the matmul peak counts only the multiplications that the path needs.

On a GPU both sides use the first card, and the gpu jobs are added. Their goals are for an H100.
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path

from bench import CORES, Bench
from jobs import EVERYWHERE, JOBS, ON_A_GPU
from rows import HEADER
from workloads import machine, on_gpu

from flax_topicmt.experiments.table import Table


def _flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--data", type=Path, required=True, help="a folder that holds tanaka/ and kyoto/")
    add("--workdir", type=Path, default=Path("runs/bench"), help="one for each machine")
    add("--run", type=Path, help="a run of configs/tanaka.py; by default one is trained")
    add("--rounds", type=int, default=1)
    add("--only", nargs="+", choices=JOBS, metavar="JOB", help=", ".join(JOBS))
    add("--again", action="store_true", help="drop our side's figures for these jobs first")
    flags = parser.parse_args()
    if flags.rounds < 1:
        parser.error("--rounds takes 1 or more.")
    for path in filter(None, [flags.data / "tanaka", flags.data / "kyoto", flags.run]):
        if not path.is_dir():
            parser.error(f"There is no folder {path}.")
    return flags


def main() -> None:
    flags = _flags()
    flags.workdir.mkdir(parents=True, exist_ok=True)
    run = flags.run and flags.run.resolve()
    bench = Bench(flags.data.resolve(), flags.workdir.resolve(), flags.rounds, run, job="models")
    names = flags.only or [*EVERYWHERE, *(ON_A_GPU if on_gpu(bench) else ())]
    benches = [replace(bench, job=name) for name in names]
    for each in benches if flags.again else ():
        shutil.rmtree(each.records("ours"), ignore_errors=True)
    rows = [row for each in benches for row in JOBS[each.job](each)]
    note = "Device: {kind}, {precision}.".format(**machine(bench))
    notes = [f"{note} Cores: {CORES}. Rounds: {flags.rounds}."]
    print(Table(HEADER, rows, notes).render("markdown"))


if __name__ == "__main__":
    main()
