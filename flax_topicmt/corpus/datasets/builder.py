"""The TFDS builder that stores every corpus, and the bulk reader of what it stored.

Importing this module stops TFDS from contacting Google Cloud Storage.
"""

import fcntl
import hashlib
import logging
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter
from tensorflow_datasets.core import constants, visibility
from tensorflow_datasets.core.dataset_builder import FileReaderBuilder
from tensorflow_datasets.core.utils import gcs_utils
from tensorflow_datasets.proto import tf_example_pb2
from tqdm import tqdm

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.datasets.origin import Origin, Pairs, Workspace
from flax_topicmt.corpus.example import Example
from flax_topicmt.corpus.records import one_line
from flax_topicmt.errors import InputError

log = logging.getLogger(__name__)

gcs_utils._is_gcs_disabled = True
visibility.set_availables([visibility.DatasetType.TFDS_PUBLIC])

# Records are only read in order, so they are compressed in groups.
WRITER_OPTIONS = "group_size:256,zstd"
RECORDS_PER_READ = 1 << 14


class Topicmt(FileReaderBuilder, skip_registration=True):  # type: ignore[misc, call-arg]
    """A corpus as one ArrayRecord file for each split.

    It writes the files itself. TFDS's GeneratorBasedBuilder sorts a whole split in memory to keep
    its order, and needs TensorFlow once that passes 1 GB.
    """

    # Raise this whenever a change to the code changes what is prepared.
    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, origin: Origin, data: DataConfig) -> None:
        self._origin, self._corpus = origin, data.corpus
        digest = hashlib.sha256(ascii((origin.languages, origin.identity)).encode()).hexdigest()
        name = re.sub(r"\W", "_", data.corpus)
        super().__init__(
            data_dir=data_dir(data),
            config=tfds.core.BuilderConfig(name=f"{name}-{digest[:16]}"),
            file_format="array_record",
        )

    def _create_builder_config(self, builder_config: Any, version: Any) -> Any:
        """TFDS's own version warns of each config that is not listed in the class."""
        return builder_config

    def _info(self) -> Any:
        features = {
            "translation": tfds.features.Translation(self._origin.languages),
            "document": tfds.features.Text(),
            "labels": tfds.features.Sequence(tfds.features.Text()),
        }
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict(features), disable_shuffling=True
        )

    def _download_and_prepare(self, dl_manager: Any, download_config: Any) -> None:
        with tempfile.TemporaryDirectory(dir=self.data_dir) as scratch:
            workspace = Workspace(Path(scratch), partial(_download, dl_manager))
            counts = self._write(self._origin.pairs(workspace))
        if not counts:
            raise InputError(f"Found no pairs of {self._corpus}. Check --config.data.path.")
        splits = [
            tfds.core.SplitInfo(
                name=split,
                shard_lengths=[count],
                num_bytes=self._shard(split).stat().st_size,
                filename_template=self._get_filename_template(split),
            )
            for split, count in counts.items()
        ]
        self.info.set_splits(tfds.core.SplitDict(splits))

    def _write(self, pairs: Pairs) -> Counter[str]:
        """Streams the pairs that have both sides to their splits' files, and counts them."""
        counts: Counter[str] = Counter()
        writers = {}
        keys = _keys(*self._origin.languages)
        with ExitStack() as stack:
            for split, example in tqdm(pairs, unit=" pairs", leave=False, disable=None):
                source, target = (one_line(text.replace("\t", " ")) for text in example[:2])
                if not source or not target:
                    continue
                if split not in writers:
                    writer = ArrayRecordWriter(str(self._shard(split)), WRITER_OPTIONS)
                    writers[split] = stack.enter_context(closing(writer))
                writers[split].write(_serialised(keys, Example(source, target, *example[2:])))
                counts[split] += 1
        return counts

    def _shard(self, split: str) -> Path:
        template = self._get_filename_template(split)
        return Path(template.sharded_filepath(shard_index=0, num_shards=1))

    # TFDS's own versions of these two print to standard output.
    def _log_download_bytes(self) -> None:
        log.info("Preparing %s", self._corpus)

    def _log_download_done(self) -> None:
        sizes = (f"{name} {split.num_examples:,}" for name, split in self.info.splits.items())
        log.info("Prepared %s in %s: %s pairs", self._corpus, self.data_dir, ", ".join(sizes))


def data_dir(data: DataConfig) -> Path:
    return Path(data.prepared or constants.DATA_DIR).expanduser().absolute()


def prepare(origin: Origin, data: DataConfig) -> Any:
    """The corpus's DatasetInfo. TFDS gives the folder its name only once it is whole."""
    folder = Path(Topicmt(origin, data).data_dir)
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            for abandoned in folder.parent.glob(f"{constants.INCOMPLETE_PREFIX}*"):
                shutil.rmtree(abandoned)
            config = tfds.download.DownloadConfig(try_download_gcs=False)
            Topicmt(origin, data).download_and_prepare(download_config=config)
    return Topicmt(origin, data).info


def read(split: Any, source: str, target: str) -> Iterator[Example]:
    """The examples of a SplitInfo. TFDS's own reader decodes them one at a time through NumPy."""
    *text_keys, labels_key = _keys(source, target)
    (path,) = split.filepaths
    with closing(ArrayRecordReader(str(path))) as reader:
        for start in range(0, split.num_examples, RECORDS_PER_READ):
            for record in reader.read(start, min(start + RECORDS_PER_READ, split.num_examples)):
                features = tf_example_pb2.Example.FromString(record).features.feature
                source, target, document = (
                    features[key].bytes_list.value[0].decode() for key in text_keys
                )
                labels = tuple(map(bytes.decode, features[labels_key].bytes_list.value))
                yield Example(source, target, document, labels)


def _keys(source: str, target: str) -> tuple[str, ...]:
    """TFDS's flat name for each field of an example."""
    return f"translation/{source}", f"translation/{target}", "document", "labels"


def _serialised(keys: tuple[str, ...], example: Example) -> bytes:
    record = tf_example_pb2.Example()
    features = record.features.feature
    values = ([example.source], [example.target], [example.document], example.labels)
    for key, texts in zip(keys, values, strict=True):
        features[key].bytes_list.value.extend(map(str.encode, texts))
    return bytes(record.SerializeToString())


def _download(manager: Any, address: str) -> Path:
    try:
        return Path(manager.download(address))
    except (OSError, tfds.download.DownloadError) as error:
        raise InputError(
            f"Cannot download {address} ({error}). "
            "Fetch it in a browser and give it with --config.data.path."
        ) from None
