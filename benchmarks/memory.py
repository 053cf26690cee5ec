"""Times the translation memory on pairs spliced from a real corpus.

    python benchmarks/memory.py build CORPUS INDEX --pairs=5000000
    python benchmarks/memory.py search CORPUS INDEX

A spliced pair is the first half of one real pair and the second half of another, so lengths and
word frequencies are real. The queries are real sentences that the splices leave out.
"""

import argparse
import random
import resource
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus import Example, read_pairs
from flax_topicmt.memory import SIMILARITIES, Memory

QUERIES = 100


def splice(corpus: Sequence[Example], count: int) -> Iterator[Example]:
    generator = random.Random(0)
    for _ in range(count):
        first, second = generator.choices(corpus, k=2)
        sides = zip(first[:2], second[:2], strict=True)
        source, target = (head[: len(head) // 2] + tail[len(tail) // 2 :] for head, tail in sides)
        yield Example(source, target)


def clocks() -> NDArray[np.float64]:
    """Wall time and CPU time, which differ on a busy machine or a cold disk."""
    return np.array([time.perf_counter(), time.process_time()])


def build(corpus: Sequence[Example], flags: argparse.Namespace) -> None:
    start = clocks()
    memory = Memory.build(flags.index, splice(corpus, flags.pairs), flags.source, flags.target)
    wall, cpu = clocks() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts KiB.
    disk = sum(file.stat().st_size for file in flags.index.iterdir())
    print(f"{len(memory):,} pairs built in {wall:.1f} s ({cpu:.1f} s of CPU)")
    print(f"peak memory {peak / 1e9:.2f} GB, on disk {disk / 1e9:.2f} GB")


def search(queries: Sequence[str], flags: argparse.Namespace) -> None:
    start = time.perf_counter()
    memory = Memory.open(flags.index)
    print(f"{len(memory):,} pairs opened in {1000 * (time.perf_counter() - start):.1f} ms")
    print(f"{np.mean([len(memory.tokenise(query)) for query in queries]):.1f} tokens a query")
    for similarity in SIMILARITIES:
        times = []
        for query in [queries[0], *queries]:
            before = clocks()
            memory.search(query, similarity, flags.size)
            times.append(1000 * (clocks() - before))
        for clock, (first, *rest) in zip(("wall", "CPU"), np.transpose(times), strict=True):
            median, slow, worst = np.percentile(rest, [50, 95, 100])
            print(
                f"{similarity}, top {flags.size}, {clock} ms: first {first:.1f}, "
                f"then median {median:.2f}, 95th percentile {slow:.2f}, worst {worst:.2f}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=["build", "search"])
    parser.add_argument("corpus", help="a file of pairs, or the prefix of two files")
    parser.add_argument("index", type=Path, help="the folder of the spliced memory")
    parser.add_argument("--source", default="ja")
    parser.add_argument("--target", default="en")
    parser.add_argument("--pairs", type=int, default=500_000)
    parser.add_argument("--size", type=int, default=1024)
    flags = parser.parse_args()

    corpus = list(read_pairs(flags.corpus, DataConfig(source=flags.source, target=flags.target)))
    random.Random(0).shuffle(corpus)
    if flags.job == "build":
        build(corpus[QUERIES:], flags)
    else:
        queries = [example.source for example in corpus[:QUERIES]]
        del corpus
        search(queries, flags)


if __name__ == "__main__":
    main()
