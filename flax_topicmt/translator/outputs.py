"""Files that are written line by line, and that an interrupted command goes on with."""

import hashlib
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple, TextIO

from flax_topicmt.errors import InputError
from flax_topicmt.locks import try_to_lock

log = logging.getLogger(__name__)


class Part(NamedTuple):
    """A file, and how many lines it will have."""

    path: Path
    lines: int


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, or a name like /dev/stdout for what may be one."""
    is_alias = path.absolute().parent in (Path("/dev"), Path("/dev/fd"))
    return is_alias or (path.exists() and not path.is_file() and not path.is_dir())


def _identity(path: Path) -> object:
    """The same for all names and links of one file."""
    with suppress(OSError):
        return (status := path.stat()).st_dev, status.st_ino
    return path.resolve()


def refuse_overwriting(outputs: Iterable[Path], kept: Iterable[Path]) -> None:
    """No output may be another output, a kept file, or inside a kept folder."""
    taken = {_identity(path): path for path in kept}
    for output in outputs:
        if output.is_char_device() or output.is_fifo():
            continue
        for place in (output, *output.resolve().parents):
            if other := taken.get(_identity(place)):
                harm = f"overwrite {other}" if place is output else f"change the folder {other}"
                raise InputError(f"Writing {output} would {harm}. Name another place.")
        taken[_identity(output)] = output


def open_output(path: Path, resuming: bool = False) -> TextIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    mode: Literal["a", "w"] = "a" if resuming or is_stream(path) else "w"
    return path.open(mode, encoding="utf-8", newline="\n", buffering=1)


def _line_ends(part: Part) -> Iterator[int]:
    """Where each whole line that is there ends."""
    with suppress(FileNotFoundError), part.path.open("rb") as file:
        for line in islice(file, part.lines):
            if line.endswith(b"\n"):
                yield file.tell()


def _count(parts: Sequence[Part]) -> int:
    """The lines up to the first that is missing."""
    total = 0
    for part in parts:
        lines = sum(1 for _ in _line_ends(part))
        total += lines
        if lines < part.lines:
            break
    return total


def _cut(parts: Sequence[Part], lines: int) -> None:
    for part in parts:
        end = max(islice(_line_ends(part), max(lines, 0)), default=0)
        with open_output(part.path, resuming=True) as file:
            file.truncate(end)
        lines -= part.lines


def files_for_lines(parts: Sequence[Part], done: int) -> Iterator[TextIO]:
    """The open file for each line that is still to be written."""
    for part in parts:
        if done < part.lines:
            with open_output(part.path, resuming=True) as file:
                for _ in range(max(done, 0), part.lines):
                    yield file
        done -= part.lines


@contextmanager
def resuming(marker: Path, work: str, tracks: Sequence[Sequence[Part]]) -> Iterator[int]:
    """Gives the number of lines that are done, with every track cut to that many.

    Each track is files that have a line for each line of input. `work` describes all that the lines
    depend on, and the marker holds its fingerprint for as long as they are unfinished.
    """
    fingerprint = hashlib.sha256(work.encode()).hexdigest()
    marker.parent.mkdir(parents=True, exist_ok=True)
    with marker.open("a+") as file:
        if not try_to_lock(file):
            raise InputError(
                f"Another command is writing this output, and holds {marker}. Wait for it to end."
            )
        file.seek(0)
        earlier = file.read()
        done = min(map(_count, tracks)) if earlier == fingerprint else 0
        if done:
            log.info("Going on after line %d.", done)
        elif earlier not in ("", fingerprint):
            log.warning("Starting over: the input, checkpoint, memory or settings have changed.")
        # The marker must never vouch for lines of other work.
        if not done:
            file.truncate(0)
        for track in tracks:
            _cut(track, done)
        if not done:
            file.write(fingerprint)
            file.flush()
            os.fsync(file.fileno())
        yield done
        marker.unlink()
