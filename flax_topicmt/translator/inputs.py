"""What a command is to translate: a file, a folder of documents or a stream."""

import hashlib
import json
import logging
import mimetypes
import queue
import sys
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from flax_topicmt.config import DataConfig
from flax_topicmt.corpus import Example, read_input
from flax_topicmt.errors import InputError
from flax_topicmt.translator.lines import Rereadable

Item = TypeVar("Item")

log = logging.getLogger(__name__)

# A stream that is silent for this many seconds is waiting for its answers.
_LULL = 0.05
_BURST = 2048


class Survey(NamedTuple):
    lines: int
    fingerprint: str


def survey(examples: Iterable[Example]) -> Survey:
    """Reads the input through, which also shows any fault in it."""
    state, lines = hashlib.sha256(), 0
    for example in examples:
        state.update(repr(example).encode())
        lines += 1
    return Survey(lines, state.hexdigest())


def text_files(folder: Path, language: str) -> list[Path]:
    """Relative names, leaving out hidden files and those whose suffix is of another type."""
    types, names = mimetypes.MimeTypes(), []
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in name.parts):
            kind, compression = types.guess_type(f"file{path.suffix}")
            is_text = not compression and (kind or "text/").startswith("text/")
            if is_text or path.suffix == f".{language}":
                names.append(name)
            else:
                log.warning("Leaving out %s, which is not plain text.", path)
    if not names:
        raise InputError(f"{folder} holds no text file to translate.")
    return names


def read_document(path: Path, name: Path, data: DataConfig) -> Iterator[Example]:
    """A text file as one document, blank lines and all."""
    examples = read_input(path, replace(data, format="text"))
    return (Example(example.source, document=name.as_posix()) for example in examples)


def spooled(examples: Iterable[Example], file: IO[str]) -> Rereadable:
    """A stream's examples, kept in a temporary file."""
    file.writelines(json.dumps(example) + "\n" for example in examples)
    file.flush()

    def read() -> Iterator[Example]:
        with Path(file.name).open() as lines:
            for *fields, labels in map(json.loads, lines):
                yield Example._make([*fields, tuple(labels)])

    return Rereadable(read)


def bursts(items: Iterable[Item]) -> Iterator[list[Item]]:
    """What has come so far, each time that the items pause or there are many."""
    waiting: queue.Queue[list[Item] | Exception] = queue.Queue(_BURST)

    # The thread may be reading standard input when Python exits, and closing it then would abort
    # the process. While the thread holds it, it stays open.
    def read(_held: object) -> None:
        try:
            for item in items:
                waiting.put([item])
            waiting.put([])
        except Exception as error:
            waiting.put(error)

    threading.Thread(target=read, args=[sys.stdin], daemon=True).start()
    burst: list[Item] = []
    while True:
        try:
            got = waiting.get(timeout=_LULL if burst else None)
        except queue.Empty:
            got = None
        if got and not isinstance(got, Exception):
            burst += got
            if len(burst) < _BURST:
                continue
        yield burst
        burst = []
        if isinstance(got, Exception):
            raise got
        if got == []:
            return
