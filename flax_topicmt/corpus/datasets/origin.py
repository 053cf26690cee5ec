"""Where a corpus comes from: a folder, an archive or its official address."""

import logging
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from gzip import BadGzipFile
from pathlib import Path, PurePath
from typing import NamedTuple

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.example import Example
from flax_topicmt.corpus.files import ARCHIVES
from flax_topicmt.errors import InputError

log = logging.getLogger(__name__)

# Examples, each with the name of its split.
Pairs = Iterator[tuple[str, Example]]


class Workspace(NamedTuple):
    """What a preparation may use."""

    # An empty folder that is removed afterwards.
    scratch: Path
    # Downloads an address, or finds it among earlier downloads.
    download: Callable[[str], Path]


class Origin(NamedTuple):
    """All that is needed to prepare a corpus, or to find it prepared."""

    # The languages of the source and the target that `pairs` gives.
    languages: tuple[str, str]
    # Changes whenever the pairs may have changed.
    identity: object
    pairs: Callable[[Workspace], Pairs]


@dataclass(frozen=True)
class Corpus:
    """A published corpus and its format."""

    # A regular expression for the names of the files that `read` takes, and one such name.
    names: str
    sample_name: str
    read: Callable[[Sequence[Path], DataConfig], Pairs]
    # None where the files hold any pair of languages.
    languages: tuple[str, str] | None = ("ja", "en")
    # Empty where the publisher has no open address.
    address: str = ""
    # Whether each file can be read alone, so that an archive of thousands is never on disk at once.
    separable: bool = False

    def origin(self, data: DataConfig) -> Origin:
        languages = self.languages or (data.source, data.target)
        if set(languages) != {data.source, data.target}:
            raise InputError(
                f"{data.corpus} pairs {' with '.join(languages)}, not {data.source} with "
                f"{data.target}. Change --config.data.source and --config.data.target."
            )
        if not data.path and not self.address:
            raise InputError(
                f"{data.corpus} has no open address. Get it from its publisher, and give the "
                "folder or archive with --config.data.path."
            )
        local = self._local_files(Path(data.path).expanduser()) if data.path else []

        def pairs(workspace: Workspace) -> Pairs:
            files = local or [self._download(data, workspace)]
            if not _is_archive(files[0]):
                yield from self.read(files, data)
            elif self.separable:
                for file in self._unpack(files[0], workspace.scratch):
                    yield from self.read([file], data)
                    file.unlink()
            else:
                yield from self.read(sorted(self._unpack(files[0], workspace.scratch)), data)

        identity = (stamps(local) or self.address, data.encoding, data.skip_broken)
        return Origin(languages, identity, pairs)

    def _local_files(self, path: Path) -> list[Path]:
        """The corpus's files, or the one archive that holds them."""
        if path.is_file():
            return [path]
        if not path.is_dir():
            raise InputError(f"No such folder or archive: {path}. Check --config.data.path.")
        if files := sorted(file for file in path.rglob("*") if self._wants(file.name)):
            return files
        archives = sorted(filter(_is_archive, path.iterdir()))
        if not archives:
            raise self._not_found(path)
        return [only(archives, "archive")]

    def _wants(self, member: str) -> bool:
        return re.fullmatch(self.names, PurePath(member).name) is not None

    def _not_found(self, path: Path) -> InputError:
        return InputError(
            f"{path} holds no file such as {self.sample_name}. "
            "Give the corpus as it is published with --config.data.path."
        )

    def _download(self, data: DataConfig, workspace: Workspace) -> Path:
        if not data.download:
            raise InputError(
                f"Give {data.corpus}'s folder or archive with --config.data.path, or fetch it from "
                f"{self.address} with --config.data.download=true."
            )
        log.info("Downloading %s", self.address)
        return workspace.download(self.address)

    def _unpack(self, archive: Path, folder: Path) -> Iterator[Path]:
        """In one pass: a compressed tar would be read again from its start for each member."""
        file = None
        try:
            if archive.suffix.lower() == ".zip":
                with zipfile.ZipFile(archive) as zipped:
                    for name in filter(self._wants, zipped.namelist()):
                        yield (file := Path(zipped.extract(name, folder)))
            else:
                with tarfile.open(archive) as tar:
                    for entry in tar:
                        if entry.isfile() and self._wants(entry.name):
                            tar.extract(entry, folder, filter="data")
                            yield (file := folder / entry.name.lstrip("/"))
        except (
            BadGzipFile,
            EOFError,
            lzma.LZMAError,
            tarfile.TarError,
            zipfile.BadZipFile,
            zlib.error,
        ):
            raise InputError(f"{archive} is damaged. Delete it and download it again.") from None
        if file is None:
            raise self._not_found(archive)


def stamps(files: Iterable[Path]) -> list[tuple[object, ...]]:
    """Tells files from other files and from their earlier selves, without reading them.

    The time of the last status change catches an edit that restores the modification time.
    """
    statuses = ((str(file.resolve()), file.stat()) for file in files)
    return [(name, now.st_size, now.st_mtime_ns, now.st_ctime_ns) for name, now in statuses]


def only(files: Sequence[Path], description: str) -> Path:
    """The one file that a corpus should have of some kind."""
    if not files:
        raise InputError(f"The corpus has no {description}. Check --config.data.path.")
    if len(files) > 1:
        raise InputError(
            f"The corpus has more than one {description}: {files[0]} and {files[1]}. "
            "Give --config.data.path a folder or archive with only one."
        )
    return files[0]


def _is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVES)
