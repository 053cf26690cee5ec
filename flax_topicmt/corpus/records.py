"""What the readers of tables, JSON Lines and TMX share."""

import logging
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.files import File
from flax_topicmt.errors import InputError

log = logging.getLogger(__name__)

BROKEN = "a broken record"
MOST_WARNINGS = 10


class BrokenRecord(Exception):
    """What is wrong with a record, for the reader to add its place."""


@dataclass(frozen=True)
class Reading:
    """One pass over a file of records."""

    file: File
    data: DataConfig
    # Pairs need a target and may be left out. Decoding input needs none, and keeps every record.
    pairs: bool
    left_out: Counter[str] = field(default_factory=Counter)

    @property
    def required(self) -> tuple[str, ...]:
        return ("source", "target") if self.pairs else ("source",)

    def broken(self, place: str, problem: str) -> None:
        """Refuses the record at `place`, or counts it as left out if the settings allow."""
        message = f"{self.file}, {place}: {problem}"
        if not self.pairs:
            raise InputError(message)
        if not self.data.skip_broken:
            raise InputError(f"{message} --config.data.skip_broken=true leaves such records out.")
        self.left_out[BROKEN] += 1
        if self.left_out[BROKEN] <= MOST_WARNINGS:
            log.warning("Left out %s", message)


def one_line(text: str) -> str:
    """Line breaks become spaces, so that no translation learns or copies one."""
    if "\n" in text:
        return " ".join(filter(None, map(str.strip, text.split("\n"))))
    return text.strip()


@lru_cache(maxsize=1024)
def split_labels(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(one_line, re.split("[,;|、]", text)))))
