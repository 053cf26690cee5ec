"""A blind comparison of two systems: the page that judges see, and the key that they do not."""

import json
import logging
import random
import secrets
from dataclasses import asdict, dataclass
from typing import NamedTuple

from flax_topicmt.errors import InputError
from flax_topicmt.experiments import pages
from flax_topicmt.experiments.systems import Benchmark, System
from flax_topicmt.metrics import habits

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Key:
    """What the page leaves out. Its lists follow the page's items."""

    study: str  # A random id that ties the page, the key and the judgements together.
    systems: list[str]
    lines: list[int]  # Each item's line in the test set, counted from 1.
    first_is_a: list[bool]

    def to_json(self) -> str:
        return json.dumps(asdict(self)) + "\n"


class Study(NamedTuple):
    page: str
    key: Key


def blind_study(
    benchmark: Benchmark, first: System, second: System, sample: int | None, seed: int
) -> Study:
    """Each system is A equally often.

    `seed` picks only the sample. Order and sides have no seed from which to work them out.
    """
    benchmark.check([first, second])
    prompts = [lines for lines in (benchmark.sources, *benchmark.references) if lines]
    lines = [
        line for line, texts in enumerate(zip(*prompts, strict=True)) if "".join(texts).strip()
    ]
    if not lines:
        raise InputError("Judges need something to judge by. Give --source or --reference.")
    if sample is not None:
        if not 0 < sample <= len(lines):
            raise InputError(f"--sample must be from 1 to {len(lines)}, the number of sentences.")
        lines = random.Random(seed).sample(lines, sample)
    outputs = first.translations, second.translations
    if habits.differ_in_case(*outputs) or habits.differ_in_tokenisation(*outputs):
        log.warning(
            "warning: The systems differ in case or tokenisation, so judges can tell them apart. "
            "Process both alike."
        )

    chance = secrets.SystemRandom()
    chance.shuffle(lines)
    first_is_a = chance.sample([True, False] * ((len(lines) + 1) // 2), len(lines))
    items = []
    for line, straight in zip(lines, first_is_a, strict=True):
        a, b = (" ".join(output[line].split()) for output in outputs[:: 1 if straight else -1])
        source = benchmark.sources[line] if benchmark.sources else ""
        references = [reference[line] for reference in benchmark.references]
        items.append({"source": source, "references": references, "a": a, "b": b})
    key = Key(secrets.token_hex(8), [first.name, second.name], [n + 1 for n in lines], first_is_a)
    return Study(pages.render("judge.html", data={"study": key.study, "items": items}), key)
