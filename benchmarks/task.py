"""What the scripts of both sides share. It needs only what both environments have.

Each script takes a task as JSON, and the last line that it prints is a JSON object of figures.
`seconds` is always for one unit of the job's work: a token, a sentence or a fine-tune.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Figures = dict[str, Any]
Translate = Callable[[list[str]], list[str]]

FINE_TUNING_STEPS = 100
# A search with initial weights takes this many steps more than its source has tokens.
EXTRA_STEPS = 12


@dataclass(frozen=True, kw_only=True)
class Task:
    job: str
    data: str = ""  # A folder of {train,dev,test}.{ja,en}, already tokenised.
    model: str = ""  # The model's folder.
    source: str = ""  # A file of sentences to translate.
    scored: bool = False  # Whether a search also gives its dev BLEU.
    # For fine-tuning: one count of steps, or two from which the time of a step follows.
    counts: Sequence[int] = (FINE_TUNING_STEPS,)

    def lines(self, name: str) -> list[str]:
        return read_lines(Path(self.data, name))

    def dev_bleu(self, translate: Translate) -> float:
        import sacrebleu

        translations, references = translate(self.lines("dev.ja")), [self.lines("dev.en")]
        return sacrebleu.corpus_bleu(translations, references, tokenize="none", force=True).score

    def fine_tuning_seconds(self, seconds_of: Callable[[int], float]) -> float:
        if len(self.counts) == 1:
            return seconds_of(self.counts[0])
        few, more = self.counts
        step = (seconds_of(more) - seconds_of(few)) / (more - few)
        if step <= 0:
            raise SystemExit(f"{more} steps were no slower than {few}. Use a quiet machine.")
        return FINE_TUNING_STEPS * step


def read_lines(path: str | Path) -> list[str]:
    return Path(path).read_text(encoding="utf-8").splitlines()


def mean_words(lines: list[str]) -> float:
    return sum(len(line.split()) for line in lines) / len(lines)


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def matmul_peak(on_gpu: bool, product_of: Callable[[int], Callable[[], object]]) -> float:
    """The most multiplications a second. `product_of(size)` multiplies squares, and waits."""
    rates = []
    for size in (8192, 16384) if on_gpu else (1024, 2048):
        multiply = product_of(size)
        rates += [size**3 / timed(multiply) for _ in range(12)]
    return max(rates)
