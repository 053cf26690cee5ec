"""The two syntaxes of the published corpora: lines of fields, and nearly well-formed XML."""

import re
from collections.abc import Container, Iterator
from pathlib import Path
from xml.etree import ElementTree

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.files import File
from flax_topicmt.corpus.lines import lines
from flax_topicmt.corpus.records import Reading
from flax_topicmt.errors import InputError

BARE_AMPERSAND = re.compile(rb"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)")


def rows(
    path: Path, data: DataConfig, separator: str, widths: Container[int]
) -> Iterator[list[str]]:
    """The fields of each line. The first good line has one of `widths`, and the rest the same."""
    reading = Reading(File(path), data, pairs=True)
    for number, line in enumerate(lines(reading.file, data), 1):
        fields = line.split(separator)
        if len(fields) in widths:
            widths = (len(fields),)
            yield [field.strip() for field in fields]
        elif line.strip():
            reading.broken(
                f"line {number}",
                f"the wrong number of fields for {data.corpus} ({len(fields)}, separated by "
                f"{separator!r}).",
            )


def read_xml(path: Path) -> ElementTree.Element:
    """The root element. A bare & is text, as in one of Kyoto's files."""
    try:
        return ElementTree.fromstring(BARE_AMPERSAND.sub(b"&amp;", path.read_bytes()))
    except ElementTree.ParseError as error:
        raise InputError(f"{path} is not XML: {error}. Download the corpus again.") from None
