"""A memory's folder: files that never change, behind one manifest that is replaced atomically."""

import fcntl
import hashlib
import io
import json
import logging
import mmap
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError
from flax_topicmt.locks import try_to_lock
from flax_topicmt.memory.segment import Arrays, Segment, index_examples

FORMAT = "topicmt-memory"
VERSION = 1

MANIFEST = "memory.json"
_LOCK = "memory.lock"
_PARTIAL = "memory.partial"
_ARRAYS = re.compile(r"[0-9a-f]{32}\.arrays")
_ALIGNMENT = 64

log = logging.getLogger(__name__)


class Contents(NamedTuple):
    """What one manifest lists. The segments are oldest first."""

    source: str
    target: str
    segments: Sequence[Segment]
    revised: bool = False  # Whether it has changes that may be in no file.


def locate(path: str | os.PathLike[str]) -> Path:
    """A shell leaves the tilde in `--memory=~/manuals`."""
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111  Path's raises for "~$a.tsv".


def is_memory(path: str | os.PathLike[str]) -> bool:
    """Whether the path is a memory's folder, of any format version."""
    try:
        return bool(json.loads((locate(path) / MANIFEST).read_bytes())["format"] == FORMAT)
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, KeyError):
        return False


def read(folder: Path) -> Contents:
    """Maps a memory. It takes no lock, and a mapped file outlives its deletion by a writer."""
    while True:
        manifest = _manifest(folder)
        try:
            segments = [_segment(folder, **names) for names in manifest["segments"]]
            revised = manifest.get("revised", False)
            return Contents(manifest["source"], manifest["target"], segments, revised)
        except (FileNotFoundError, ValueError, TypeError, KeyError) as error:
            if _manifest(folder) == manifest:  # Otherwise a writer came between.
                raise InputError(
                    f"The memory {folder} is damaged ({error}). Restore it or build it again."
                ) from error


def create(folder: Path) -> None:
    """Makes the folder, unless it holds anything but a memory or what a killed build left."""
    unused = not folder.exists() or (folder.is_dir() and all(map(_is_ours, folder.iterdir())))
    if not unused and not is_memory(folder):
        raise InputError(f"{folder} holds something other than a memory. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)


def protect_revisions(folder: Path) -> None:
    """Refuses to lose corrections, which the files of a new build may lack."""
    if is_memory(folder) and _manifest(folder).get("revised"):
        raise InputError(
            f"Pairs were added to or removed from {folder} since it was built. Use "
            "`topicmt memory add` to keep those changes, or build with --replace to discard them."
        )


class Writer:
    """Writes files that no reader sees until `commit`. Get one from `writing`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def segments(self, examples: Iterable[Example], language: str) -> list[Segment]:
        names = map(self._write_arrays, index_examples(examples, language))
        return [_segment(self._folder, name) for name in names]

    def commit(self, contents: Contents) -> None:
        segments = [
            {"pairs": segment.name}
            | ({"removed": self._write_arrays([segment.removed])} if len(segment.removed) else {})
            for segment in contents.segments
        ]
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            **contents._asdict(),
            "segments": segments,
        }
        self._write(json.dumps(manifest, indent=2).encode(), MANIFEST)

    def _write_arrays(self, arrays: Iterable[NDArray[Any]]) -> str:
        """One file of .npy records, so that a segment takes one mapping and one descriptor."""
        buffer = io.BytesIO()
        for values in arrays:
            np.lib.format.write_array(buffer, values, version=(1, 0), allow_pickle=False)
            buffer.write(bytes(-buffer.tell() % _ALIGNMENT))
        name = f"{hashlib.sha256(buffer.getbuffer()).hexdigest()[:32]}.arrays"
        self._write(buffer.getbuffer(), name)
        return name

    def _write(self, data: bytes | memoryview, name: str) -> None:
        with (self._folder / _PARTIAL).open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        (self._folder / _PARTIAL).replace(self._folder / name)
        directory = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)


@contextmanager
def writing(folder: Path) -> Iterator[Writer]:
    """Waits for other writers. At the end, deletes the files that the manifest does not list."""
    with (folder / _LOCK).open("a") as lock:
        if not try_to_lock(lock):
            log.info("Waiting for another writer of %s.", folder)
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield Writer(folder)
        finally:
            listed = _ARRAYS.findall((folder / MANIFEST).read_text()) if is_memory(folder) else []
            for path in folder.iterdir():
                if _is_ours(path) and path.name not in (_LOCK, *listed):
                    path.unlink()


def _is_ours(path: Path) -> bool:
    return path.name in (_LOCK, _PARTIAL) or bool(_ARRAYS.fullmatch(path.name))


def _manifest(folder: Path) -> Any:
    if not is_memory(folder):
        raise InputError(
            f"{folder} is not a memory: it has no valid {MANIFEST}. "
            "Make one with `topicmt memory build`."
        )
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest.get("version") != VERSION:
        raise InputError(
            f"The memory {folder} has format version {manifest.get('version')}, and this release "
            f"reads version {VERSION}. Upgrade flax-topicmt, or build the memory in a new folder."
        )
    return manifest


def _segment(folder: Path, pairs: str, removed: str | None = None) -> Segment:
    arrays = Arrays(*_map_arrays(folder, pairs))
    if removed is None:
        return Segment(pairs, arrays)
    return Segment(pairs, arrays, *_map_arrays(folder, removed))


def _map_arrays(folder: Path, name: str) -> Iterator[NDArray[Any]]:
    if not _ARRAYS.fullmatch(name):
        raise ValueError(f"{name!r} is not one of its files")
    with (folder / name).open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        while file.tell() < len(mapped):
            np.lib.format.read_magic(file)
            (length,), _, dtype = np.lib.format.read_array_header_1_0(file)
            values = np.frombuffer(mapped, dtype, length, file.tell())
            file.seek(values.nbytes + -values.nbytes % _ALIGNMENT, os.SEEK_CUR)
            yield values
