"""Train on a built-in synthetic Japanese-English corpus, translate, and print the scores."""

import argparse
import json
import logging
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import flax_topicmt
from flax_topicmt import metrics
from flax_topicmt.cli import flags
from flax_topicmt.config import load_config, override
from flax_topicmt.corpus import Example, synthetic
from flax_topicmt.experiments.table import Cell, Table
from flax_topicmt.progress import progress_bar
from flax_topicmt.text import japanese

if TYPE_CHECKING:
    from flax_topicmt.run import Run

log = logging.getLogger(__name__)

# Most of the demo's time goes to compiling, once for each shape. Pairs of up to this many words
# all fall in the shortest length bucket.
LONGEST = 11
# The senses are learned last: on dev, 19 of 30 are right after 1,000 steps and 29 after 1,600.
SETTINGS = {"text.tokenizer": "words", "train.steps": 2000}
WITHOUT_TOPICS = {"topic.method": "none", "ensemble.directions": "ff"}

_WORD = re.compile(r"'?\w+|\S")


def short_pairs(split: str) -> list[Example]:
    return [
        pair
        for pair in synthetic.examples(split)
        if max(len(japanese.words(pair.source)), len(_WORD.findall(pair.target))) <= LONGEST
    ]


def senses_right(pairs: Sequence[Example], translations: Sequence[str]) -> list[bool]:
    """For each ambiguous word, whether its translation has its label's sense and not the other."""
    return [
        set(_WORD.findall(text)) & set(senses.values()) == {senses[pair.labels[0]]}
        for pair, text in zip(pairs, translations, strict=True)
        for word, senses in synthetic.SENSES.items()
        if word in pair.source and senses.get(pair.labels[0]) in _WORD.findall(pair.target)
    ]


def _write_corpus(folder: Path) -> dict[str, str]:
    """Gives the settings that read it."""
    folder.mkdir(parents=True, exist_ok=True)
    settings = {"data.corpus": "files", "data.path": str(folder)}
    for split in ("train", "dev", "test"):
        name = settings[f"data.{split}"] = f"{split}.jsonl"
        lines = (json.dumps(pair._asdict(), ensure_ascii=False) for pair in short_pairs(split))
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return settings


def _train(workdir: Path, overrides: dict[str, str]) -> tuple["Run", "Run"]:
    corpus = _write_corpus(workdir / "synthetic")
    config = override(load_config("synthetic"), {**corpus, **SETTINGS, **overrides})
    log.info("A model without topics, on the synthetic corpus:")
    plain = flax_topicmt.train(override(config, WITHOUT_TOPICS), workdir / "no-topic")
    log.info("\nAn ensemble that is told each sentence's topic label:")
    return plain, flax_topicmt.train(config, workdir / "topic", twin=plain)


def _translate(run: "Run", method: str, examples: Sequence[Example]) -> list[str]:
    # Training has already compiled the search for one candidate.
    settings = {"search.n_best": 1} if method == "base" else {}
    translator = flax_topicmt.Translator.load(run.path, method, config=settings)
    title = f"{run.path.name}, {method}"
    with progress_bar(desc=title, total=len(examples), unit="line", unit_scale=True) as bar:
        return [result.text for result in translator.stream(examples, advance=bar.update)]


def _compare(plain: "Run", topical: "Run") -> tuple[Table, Table]:
    """The showcase under each system, and the systems' scores."""
    systems = {
        "base": (plain, "base", "one model, no topic"),
        "topic": (topical, "base", "one model, told the label"),
        "fine-tuning": (topical, "adapt", "that model, tuned on each sentence's similar pairs"),
        "vote": (topical, "fast", f"{len(topical.members)} tuned models choose together"),
    }
    pairs, shown = short_pairs("test"), synthetic.SHOWCASE
    references = [topical.target.normalize(pair.target) for pair in pairs]
    inputs = [pair._replace(target="") for pair in (*shown, *pairs)]
    showcase = []
    scores: list[list[Cell]] = []
    log.info("\nTranslating the held-out sentences:")
    for name, (run, method, description) in systems.items():
        texts = _translate(run, method, inputs)
        showcase.append([name, *texts[: len(shown)]])
        bleu = metrics.bleu(texts[len(shown) :], references, **run.scoring)
        right = senses_right(pairs, texts[len(shown) :])
        scores.append([name, method, bleu, f"{sum(right) / len(right):.0%}", description])
    notes = [
        f"Right sense: the share of {len(right)} ambiguous words. Each such sentence occurs under "
        "two labels.",
        "The corpus is synthetic and easy, so these scores say nothing about real text.",
    ]
    return (
        Table(["system", *(f"--topic={example.labels[0]}" for example in shown)], showcase),
        Table(["system", "--method", "BLEU", "right sense", ""], scores, notes),
    )


def _next_steps(run: "Run") -> str:
    # Under `make demo` the environment is not active, so the command is not on PATH.
    topicmt = shlex.quote(sys.argv[0]) if Path(sys.argv[0]).name == "topicmt" else "topicmt"
    example = synthetic.SHOWCASE[-1]
    return f"""Next, translate with this run. Its labels are {", ".join(run.topics.labels)}:
  echo {example.source} | {topicmt} decode --workdir={shlex.quote(str(run.path))} \
--topic={example.labels[0]}
Or train on your own files, corpus/train.de and corpus/train.en:
  {topicmt} train --workdir=runs/mine --config.data.source=de --config.data.target=en \\
      --config.data.train=corpus/train"""


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="topicmt demo", description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--workdir",
        type=Path,
        default="runs/demo",
        help="for the corpus and two runs, which a second call reuses (default: %(default)s)",
    )
    arguments, overrides = flags.parse(parser, argv)
    plain, topical = _train(arguments.workdir, overrides)
    showcase, scores = _compare(plain, topical)
    print(
        f"\nOne synthetic sentence under two labels: {synthetic.SHOWCASE[0].source}",
        showcase.render(),
        f"Scores on {len(short_pairs('test'))} held-out sentences of the synthetic corpus:",
        scores.render(),
        _next_steps(topical),
        sep="\n\n",
    )
