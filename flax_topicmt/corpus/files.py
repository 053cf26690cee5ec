"""Where bytes come from: files, compressed files, members of archives and standard input."""

import bz2
import gzip
import lzma
import posixpath
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path, PurePath
from typing import Any, cast

from flax_topicmt.errors import InputError

BLOCK_BYTES = 1 << 16
ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


@dataclass(frozen=True)
class File:
    """A file, or a member of the archive at `path`. With no path, standard input."""

    path: Path | None
    member: str = ""

    def __str__(self) -> str:
        return str(self.path / self.member) if self.path else "standard input"

    @property
    def name(self) -> PurePath:
        """The base name, less the suffix of any compression."""
        path = PurePath(str(self))
        return PurePath(path.stem if path.suffix.lower() in DECOMPRESSORS else path.name)

    def blocks(self) -> Iterator[bytes]:
        """The decompressed bytes, each block as soon as it is there."""
        with _reporting_failure(self), ExitStack() as stack:
            stream = self._open(stack)
            if decompress := DECOMPRESSORS.get(PurePath(str(self)).suffix.lower()):
                stream = stack.enter_context(decompress(stream))
            while block := cast(BufferedIOBase, stream).read1(BLOCK_BYTES):
                yield block

    def _open(self, stack: ExitStack) -> object:
        if self.path is None:
            return sys.stdin.buffer
        if not self.member:
            return stack.enter_context(self.path.open("rb"))
        if _is_zip(self.path):
            try:
                return stack.enter_context(zipfile.ZipFile(self.path)).open(self.member)
            except RuntimeError as error:  # a password, or a method that zipfile lacks
                raise InputError(f"Cannot read {self}: {error}. Unpack it first.") from None
        tar = stack.enter_context(tarfile.open(self.path))  # noqa: SIM115
        return tar.extractfile(next(entry for entry in tar if entry.name == self.member))


class Folder:
    """A folder or an archive, in which files are looked up by name."""

    def __init__(self, path: str | Path = "") -> None:
        self.path = Path(path).expanduser()
        self.members = None if self.path.is_dir() else _members(self.path)

    def find(self, name: str | Path) -> File | None:
        """The file of that name, compressed or not."""
        for spelling in (f"{name}{suffix}" for suffix in ("", *DECOMPRESSORS)):
            if self.members is None:
                path = self.path / Path(spelling).expanduser()
                if path.exists() and not path.is_dir():
                    return _unpacked(path)
            elif member := self.members.get(posixpath.normpath(spelling)):
                return File(self.path, member)
        return None


def input_file(path: str | Path | None) -> File:
    """The file at `path`, or standard input for None."""
    if path is None:
        return File(None)
    if file := Folder().find(path):
        return file
    raise InputError(
        f"{path} is a folder, not a file." if Path(path).is_dir() else f"No such file: {path}"
    )


def _unpacked(path: Path) -> File:
    """An archive that holds one file stands for that file."""
    if not path.name.lower().endswith(ARCHIVES):
        return File(path)
    members = set(_members(path).values())
    if len(members) != 1:
        raise InputError(
            f"{path} is an archive of {len(members)} files. Unpack it, or for training give it as "
            "--config.data.path and name a file or prefix inside it."
        )
    return File(path, members.pop())


def _members(archive: Path) -> dict[str, str]:
    """An archive's files by their names, with and without the top folder if there is only one."""
    if not archive.exists():
        raise InputError(f"No such folder or archive: {archive}. Check --config.data.path.")
    if not archive.name.lower().endswith(ARCHIVES):
        raise InputError(
            f"{archive} is neither a folder nor an archive ({', '.join(ARCHIVES)}). "
            "Give a single file as --config.data.train, without --config.data.path."
        )
    with _reporting_failure(File(archive)):
        if _is_zip(archive):
            with zipfile.ZipFile(archive) as zipped:
                names = [entry.filename for entry in zipped.infolist() if not entry.is_dir()]
        else:
            with tarfile.open(archive) as tar:
                names = [entry.name for entry in tar if entry.isfile()]
    # macOS packs a "._" companion with each file.
    members = {
        posixpath.normpath(name): name for name in names if not PurePath(name).name.startswith("._")
    }
    if len({name.partition("/")[0] for name in members}) == 1:
        members |= {name.split("/", 1)[-1]: member for name, member in members.items()}
    return members


def _is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


@contextmanager
def _reporting_failure(file: File) -> Iterator[None]:
    try:
        yield
    except PermissionError:
        raise InputError(f"No permission to read {file}.") from None
    except (
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        tarfile.TarError,
        zipfile.BadZipFile,
    ) as error:
        cause = str(error).partition("\n")[0].rstrip(":.")
        raise InputError(
            f"Cannot read {file}: {cause}. It is damaged, or is not what its suffix says."
        ) from None
