"""Plain text: two files that are aligned by line, or one file to translate."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.example import Example
from flax_topicmt.corpus.files import File
from flax_topicmt.corpus.lines import lines
from flax_topicmt.errors import InputError


class Outline(NamedTuple):
    """What a first pass learns of a file."""

    lines: int
    # The number of the last line that is not blank.
    end: int
    blanks: set[int]


def read_text(file: File, data: DataConfig) -> Iterator[Example]:
    """One example for each line, in documents numbered from 1."""
    return _in_documents(zip(lines(file, data), repeat("")), prefix="")


def read_paired(source: File, target: File, data: DataConfig) -> Iterator[Example]:
    """One example for each line of both files, once they are known to be equally long."""
    for file in (source, target):
        if file.path and not file.path.is_file():
            raise InputError(
                f"{file} is a pipe or a device, and paired files are read twice. "
                "Save both as files, or join them into one table with `paste`."
            )
    left, right = _outline(source, data), _outline(target, data)
    if left.lines != right.lines and left.end != right.end:
        raise InputError(
            f"{source} has {left.lines} lines and {target} has {right.lines}. "
            "Paired files need the same number: line N of one translates line N of the other."
        )
    pairs = zip(lines(source, data), lines(target, data), strict=False)
    breaks = {number for number in left.blanks & right.blanks if number < max(left.end, right.end)}
    only_leading = len(breaks) == max(breaks, default=0)
    if only_leading:
        return (Example(source.strip(), target.strip()) for source, target in pairs)
    return _in_documents(pairs, prefix=f"{source.name.stem}:")


def _outline(file: File, data: DataConfig) -> Outline:
    count, blanks = 0, set()
    for count, line in enumerate(lines(file, data), 1):
        if not line or line.isspace():
            blanks.add(count)
    end = count
    while end in blanks:
        end -= 1
    return Outline(count, end, blanks)


def _in_documents(pairs: Iterable[tuple[str, str]], prefix: str) -> Iterator[Example]:
    count, document = 0, ""
    for source, target in pairs:
        source, target = source.strip(), target.strip()
        if not source and not target:
            document = ""
        elif not document:
            count += 1
            document = f"{prefix}{count}"
        yield Example(source, target, document)
