"""IWSLT 2016 and 2017: TED talks, labelled with their hashtags."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.datasets.origin import Corpus, Pairs, only
from flax_topicmt.corpus.datasets.parsing import read_xml
from flax_topicmt.corpus.example import Example
from flax_topicmt.corpus.files import File
from flax_topicmt.corpus.lines import lines
from flax_topicmt.corpus.records import split_labels
from flax_topicmt.errors import InputError

NAME = re.compile(
    r"(?:IWSLT\d\d\.TED\.)?(?P<part>train\.tags|(?:dev|tst)\d{4})"
    r"\.(?P<pair>\w+-\w+)\.(?P<language>\w+)(?:\.xml)?"
)
METADATA = re.compile(
    r"</?(doc|url|keywords|speaker|talkid|title|description|reviewer|translator)\b[^>]*>([^<]*)"
)
TRAINING = "train.tags"
SPLITS = {"dev2010": "dev", "tst2010": "test", TRAINING: "train"}
# The split of the other tst years, which stands in for missing training files.
SPARE = "spare"
NOT_TOPICS = ("talks", "NA")


@dataclass
class Talk:
    metadata: dict[str, str] = field(default_factory=dict)
    sentences: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return (self.metadata.get("talkid") or self.metadata.get("url", "")).strip()

    @property
    def labels(self) -> tuple[str, ...]:
        keywords = split_labels(self.metadata.get("keywords", ""))
        return tuple(keyword for keyword in keywords if keyword not in NOT_TOPICS)


def read(files: Sequence[Path], data: DataConfig) -> Pairs:
    named = [(name, path) for path in files if (name := NAME.fullmatch(path.name))]
    # Each direction is published on its own, and either serves for both.
    pair = f"{data.source}-{data.target}"
    if all(name["pair"] != pair for name, _ in named):
        pair = f"{data.target}-{data.source}"
    named = [(name, path) for name, path in named if name["pair"] == pair]

    parts = sorted({name["part"] for name, _ in named})
    splits = dict(SPLITS)
    if TRAINING not in parts:
        del splits[TRAINING]
        splits |= {part: SPARE for part in parts if part.startswith("tst") and part not in SPLITS}
    for part, split in splits.items():
        source, target = (
            only(
                [path for name, path in named if name.group("part", "language") == (part, side)],
                f"{side} file of {part} for {data.source} and {data.target}",
            )
            for side in (data.source, data.target)
        )
        for example in _aligned(source, target, data):
            yield split, example


def _aligned(source: Path, target: Path, data: DataConfig) -> Iterator[Example]:
    sides = (_talks(source, data), _talks(target, data))
    for talk, translation in zip_longest(*sides, fillvalue=Talk()):
        if talk.name != translation.name or len(talk.sentences) != len(translation.sentences):
            raise InputError(
                f"{source} and {target.name} are not aligned: talk {talk.name!r} of "
                f"{len(talk.sentences)} lines meets talk {translation.name!r} of "
                f"{len(translation.sentences)}. Download the corpus again."
            )
        name, labels = talk.name, talk.labels
        for sentence, translated in zip(talk.sentences, translation.sentences, strict=True):
            yield Example(sentence, translated, name, labels)


def _talks(path: Path, data: DataConfig) -> Iterator[Talk]:
    """The 2016 training files have no <doc>, so a <url> starts a talk as well."""
    talk = Talk()
    for tag, text in _elements(path, data):
        if tag in ("doc", "url"):
            if talk.sentences:
                yield talk
            talk = Talk()
        if tag == "seg":
            talk.sentences.append(text)
        else:
            talk.metadata[tag] = text
    if talk.sentences:
        yield talk


def _elements(path: Path, data: DataConfig) -> Iterator[tuple[str, str]]:
    """Tags with their text. Training files are not XML: a line without a tag is a <seg>."""
    if path.suffix == ".xml":
        yield from ((element.tag, element.text or "") for element in read_xml(path).iter())
        return
    for line in lines(File(path), data):
        tag, text = found.groups() if (found := METADATA.match(line.lstrip())) else ("seg", line)
        yield tag, html.unescape(text)


CORPUS = Corpus(NAME.pattern, "IWSLT16.TED.dev2010.de-en.de.xml", read, languages=None)
