"""One trainer to a directory, and none in a directory that holds something else."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flax_topicmt.errors import InputError
from flax_topicmt.locks import try_to_lock
from flax_topicmt.run import files
from flax_topicmt.run.directory import MANIFEST, PREPARED, Run

_LOCK = "run.lock"
# All that a killed preparation can leave beside the lock.
_UNFINISHED = (*PREPARED, MANIFEST + files.DRAFT)


@contextmanager
def claim(workdir: Path) -> Iterator[Run | None]:
    """Gives the run that is there, or None. If no run comes of it, nothing stays behind."""
    if (workdir / MANIFEST).exists():
        Run.open(workdir)  # Other programs also write a run.json.
    elif not _is_free(workdir):
        raise InputError(f"{workdir} holds something other than a run. Name a new --workdir.")
    created = [folder for folder in (workdir, *workdir.parents) if not folder.exists()]
    workdir.mkdir(parents=True, exist_ok=True)
    with (workdir / _LOCK).open("a") as lock:
        if not try_to_lock(lock):
            raise InputError(
                f"Another process is training in {workdir}. Wait for it, or name another --workdir."
            )
        if (workdir / MANIFEST).exists():
            yield Run.open(workdir)
            return
        try:
            _clear(workdir)
            yield None
        finally:
            if not (workdir / MANIFEST).exists():
                _clear(workdir)
                (workdir / _LOCK).unlink()
                for folder in created:
                    with suppress(OSError):  # Another run may have moved in beside this one.
                        folder.rmdir()


def _is_free(workdir: Path) -> bool:
    if not workdir.is_dir():
        return not workdir.exists()
    names = {path.name for path in workdir.iterdir()}
    return not names or names.difference(_UNFINISHED) == {_LOCK}


def _clear(workdir: Path) -> None:
    for name in _UNFINISHED:
        files.remove(workdir / name)
