"""`topicmt memory`: build, change and search a translation memory."""

import argparse
import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, filterfalse

from tqdm import tqdm

from flax_topicmt.cli import flags as command_line
from flax_topicmt.config import override
from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus import Example, read_input, read_pairs
from flax_topicmt.errors import InputError
from flax_topicmt.experiments.table import Table
from flax_topicmt.memory import SIMILARITIES, Memory, cover, is_memory
from flax_topicmt.memory.coverage import PER_SENTENCE, PER_WORD

log = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> None:
    flags, overrides = command_line.parse(_parser(), argv)
    flags.action(flags, override(DataConfig(), overrides, "data"))


def build(flags: argparse.Namespace, data: DataConfig) -> None:
    """Index files of pairs, as a new memory or in place of one."""
    data = replace(data, source=flags.source, target=flags.target)
    first, *later = _batches(flags.files, data)
    revised = any(is_memory(path) and Memory.open(path).revised for path in flags.files)
    memory = Memory.build(
        flags.output,
        first,
        data.source,
        data.target,
        *later,
        replace=flags.replace,
        revised=revised,
    )
    print(f"Pairs in {flags.output}: {len(memory):,}")


def add(flags: argparse.Namespace, data: DataConfig) -> None:
    """Add pairs; each replaces earlier translations of its source, unless labels conflict."""
    memory, data = _open(flags.memory, data)
    added, replaced = memory.add(*_batches(flags.files, data))
    print(f"Added: {added:,}. Replaced: {replaced:,}. Pairs now: {len(memory):,}.")


def remove(flags: argparse.Namespace, data: DataConfig) -> None:
    """Remove pairs, or every translation of a sentence."""
    if not flags.files and not flags.sentence:
        raise InputError("Nothing to remove. Give files of pairs, or --sentence=TEXT.")
    memory, data = _open(flags.memory, data)
    pairs = list(chain(*_batches(flags.files, data)))
    # Files lose the white space around a sentence, but Python may have stored it.
    sentences = [text if memory.lookup(text) else text.strip() for text in flags.sentence]
    for sentence in filterfalse(memory.lookup, sentences):
        log.warning("No source is exactly %r. `topicmt memory search` shows its like.", sentence)
    change = memory.remove([*sentences, *pairs])
    print(f"Removed: {change.removed:,}. Pairs now: {len(memory):,}.")


def search(flags: argparse.Namespace, data: DataConfig) -> None:
    """Show the pairs that are most like a sentence."""
    memory, _ = _open(flags.memory, data)
    matches = memory.search(flags.sentence, flags.similarity, flags.size)
    if flags.json:
        _print_records({"score": score} | example._asdict() for example, score in matches)
    elif matches:
        rows = [(score, *pair[:2], ", ".join(pair.labels)) for pair, score in matches]
        print(Table(["score", "source", "target", "labels"], rows).render())
    else:
        log.info("No pair of 2/3 to 3/2 this length is similar.")
    _report_words("Words that the memory lacks", memory.unknown_words(flags.sentence))


def info(flags: argparse.Namespace, data: DataConfig) -> None:
    """Show the languages, the number of pairs and the fingerprint."""
    memory, _ = _open(flags.memory, data)
    facts = {
        "source": memory.source,
        "target": memory.target,
        "pairs": len(memory),
        "fingerprint": memory.fingerprint,
    }
    if flags.json:
        _print_records([facts])
    else:
        print("\n".join(f"{name}: {value}" for name, value in facts.items()))


def export(flags: argparse.Namespace, data: DataConfig) -> None:
    """Print every pair as JSON Lines, in order of entry."""
    memory, _ = _open(flags.memory, data)
    _print_records(example._asdict() for example in memory)


def choose_cover(flags: argparse.Namespace, data: DataConfig) -> None:
    """Print, as JSON Lines, the extra training pairs that cover the sentences to translate."""
    memory, data = _open(flags.memory, data)
    examples = tqdm(read_input(flags.input, data), unit=" sentences", disable=None)
    sentences = (example.source for example in examples)
    pairs, uncovered = cover(memory, sentences, flags.per_sentence, flags.per_word)
    _print_records(example._asdict() for example in pairs)
    log.info("Pairs chosen: %d", len(pairs))
    _report_words("Input words that no pair covers", uncovered)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="topicmt memory",
        description="Builds, changes and searches a translation memory.",
        epilog="Settings such as --config.data.encoding=shift_jis say how files are read.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        name: str, action: Callable[[argparse.Namespace, DataConfig], None]
    ) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=action.__doc__, description=action.__doc__)
        subparser.set_defaults(action=action)
        if action is not build:
            subparser.add_argument("--memory", action="append", required=True, metavar="INDEX")
        return subparser

    files = "a file of pairs, the prefix of two text files, or a memory"
    flag = command("build", build).add_argument
    flag("--source", required=True, metavar="LANGUAGE")
    flag("--target", required=True, metavar="LANGUAGE")
    flag("--output", required=True, metavar="INDEX", help="the memory's folder")
    flag("--replace", action="store_true", help="even if pairs were added to it or removed")
    flag("files", nargs="+", metavar="FILE", help=files)

    command("add", add).add_argument("files", nargs="+", metavar="FILE", help=files)

    flag = command("remove", remove).add_argument
    flag("files", nargs="*", metavar="FILE", help=files)
    flag("--sentence", action="append", default=[], help="a source, exactly; may repeat")

    flag = command("search", search).add_argument
    flag("sentence", metavar="SENTENCE")
    flag("--similarity", choices=SIMILARITIES, default="tfidf", help="(default: %(default)s)")
    flag("--size", type=int, default=4, help="how many pairs (default: %(default)s)")
    flag("--json", action="store_true", help="print one JSON object for each pair")

    command("info", info).add_argument("--json", action="store_true")
    command("export", export)

    flag = command("cover", choose_cover).add_argument
    flag("--input", metavar="FILE", help="the sentences to translate (default: standard input)")
    flag("--per-sentence", type=int, default=PER_SENTENCE, help="pairs (default: %(default)s)")
    flag("--per-word", type=int, default=PER_WORD, help="pairs (default: %(default)s)")
    return parser


def _open(paths: Sequence[str], data: DataConfig) -> tuple[Memory, DataConfig]:
    """The memory, and settings for reading files in its languages."""
    memory = Memory.open(*paths)
    data = replace(data, source=data.source or memory.source, target=data.target or memory.target)
    memory.require_languages(data.source, data.target)
    return memory, data


def _batches(paths: Sequence[str], data: DataConfig) -> list[Iterator[Example]]:
    """The pairs of each file. Every name is checked before the first pair is read."""

    def read(path: str, pairs: Iterable[Example], left_out: Counter[str]) -> Iterator[Example]:
        example = None
        for example in tqdm(pairs, desc=path, unit=" pairs", disable=None):
            yield example
        if example is None:
            raise InputError(f"{path} holds no translated pairs, so nothing was changed.")
        for reason, count in left_out.items():
            log.warning("Left out of %s for %s: %d", path, reason, count)

    batches = []
    for path in paths:
        left_out: Counter[str] = Counter()
        pairs = _open([path], data)[0] if is_memory(path) else read_pairs(path, data, left_out)
        batches.append(read(path, pairs, left_out))
    return batches


def _print_records(records: Iterable[dict[str, object]]) -> None:
    for record in records:
        print(json.dumps(record, ensure_ascii=False))


def _report_words(title: str, words: Sequence[str]) -> None:
    if words:
        log.info("%s (%d): %s", title, len(words), json.dumps(words, ensure_ascii=False))
