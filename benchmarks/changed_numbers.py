"""How often `fast` has the new number when a sentence of the memory has one number changed.

    python benchmarks/changed_numbers.py RUN [--sentences=200] [--config.keep_facts=false]

The sentences are a random sample of the run's training pairs that fit the model and that have a
number once on each side, so the right translation is known. The check is a search for digits,
or for the English word of a number up to twelve, and shares no code with the guard.
"""

import argparse
import random
import re
import sys
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from flax_topicmt.cli import flags
from flax_topicmt.corpus import Example
from flax_topicmt.run import Run
from flax_topicmt.translator import Translator

NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)*")
WORDS = "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
DIGITS = {word: str(number) for number, word in enumerate(WORDS.split("|"))}


class Case(NamedTuple):
    example: Example
    old: str
    new: str


def cases(run: Run) -> Iterator[Case]:
    generator, memory = random.Random(0), run.memory()
    pairs = [pair for pair in run.corpus.examples("train") if NUMBER.search(pair.target)]
    generator.shuffle(pairs)
    for pair in pairs:
        source, target = NUMBER.findall(pair.source), NUMBER.findall(pair.target)
        shared = [n for n in source if n.isdecimal() and source.count(n) == target.count(n) == 1]
        lengths = len(run.source.encode(pair.source)), len(run.target.encode(pair.target))
        if not shared or max(lengths) > run.config.text.max_length:
            continue
        old = generator.choice(shared)
        new = str(int(old) + generator.choice([-3, -2, -1, 1, 2, 3]))
        (place,) = (match for match in NUMBER.finditer(pair.source) if match[0] == old)
        changed = pair.source[: place.start()] + new + pair.source[place.end() :]
        if int(new) > 0 and new not in source + target and not memory.lookup(changed):
            yield Case(pair._replace(source=changed), old, new)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir")
    parser.add_argument("--sentences", type=int, default=200)
    arguments, overrides = flags.parse(parser, sys.argv[1:])
    translator = Translator.load(arguments.workdir, "fast", config=overrides)
    chosen = list(islice(cases(translator.run), arguments.sentences))
    if not chosen:
        sys.exit("No training pair has the same number on both sides.")
    kept = in_digits = stale = flagged = 0
    for case, result in zip(chosen, translator.stream([c.example for c in chosen]), strict=True):
        numbers = [number.replace(",", "") for number in NUMBER.findall(result.text)]
        in_digits += case.new in numbers
        numbers += [DIGITS[word] for word in re.findall(rf"\b(?:{WORDS})\b", result.text.lower())]
        kept += case.new in numbers
        stale += case.old in numbers
        if case.new not in numbers:
            flagged += any(note.startswith("Check the numbers") for note in result.notes)
            print(f"{case.old} to {case.new}\t{result.source}\t{result.text}", file=sys.stderr)
    print(f"{kept} of {len(chosen)} translations ({kept / len(chosen):.1%}) have the new number.")
    print(f"{in_digits} have it in digits.")
    print(f"{stale} have the old one. {flagged} of the {len(chosen) - kept} misses are flagged.")


if __name__ == "__main__":
    main()
