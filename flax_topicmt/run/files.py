"""Writing a run's files so that they outlast a crash, and sharing them with another run."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT = ".partial"


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync(path: Path) -> None:
    """Waits until a file, or a folder with all that it holds, is on the disk."""
    for part in (*path.rglob("*"), path):
        _flush(part)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Gives a name for a file or folder, which becomes `path` once it is whole and on the disk."""
    draft = path.with_name(path.name + DRAFT)
    remove(draft)
    try:
        yield draft
        sync(draft)
        draft.replace(path)
        _flush(path.parent)
    finally:
        remove(draft)


def share(origin: Path, folder: Path, without: str = "") -> None:
    """Gives `folder` the files of `origin`, which are never changed in place, as hard links."""
    folder.mkdir(exist_ok=True)
    for file in origin.iterdir():
        if file.is_file() and file.name != without and file.suffix not in (DRAFT, ".lock"):
            link = folder / file.name
            link.unlink(missing_ok=True)
            try:
                link.hardlink_to(file.resolve())
            except OSError:  # Another file system, or one without links.
                shutil.copyfile(file, link)
