"""Translation datasets of the TFDS catalogue.

Their own builders download and parse them, and ours stores them: TFDS would shuffle the sentences
of a document apart, and needs TensorFlow to store a large corpus.
"""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import tensorflow_datasets as tfds
import tensorflow_datasets.translate  # registers the WMT sets
from tensorflow_datasets.core.download import download_manager, extractor

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.datasets import holdout
from flax_topicmt.corpus.datasets.builder import data_dir
from flax_topicmt.corpus.datasets.origin import Origin, Pairs, stamps
from flax_topicmt.corpus.example import Example
from flax_topicmt.errors import InputError, unknown

SPLITS = {"train": "train", "validation": "dev", "valid": "dev", "test": "test"}
# All that TFDS's extractor and its translation builders use of TensorFlow.
FILE_FUNCTIONS = SimpleNamespace(
    compat=SimpleNamespace(as_text=os.fsdecode),
    io=SimpleNamespace(gfile=SimpleNamespace(GFile=open, listdir=os.listdir)),
)
FAILURES = (
    AssertionError,  # a file that must be downloaded by hand is missing
    OSError,
    download_manager.NonMatchingChecksumError,
    extractor.ExtractError,
    tfds.download.DownloadError,
)


def origin(data: DataConfig, other_names: Iterable[str]) -> Origin:
    """The dataset that data.corpus names, as "name" or "name/config"."""
    builder = _builder(data, other_names)
    keys = _language_keys(builder)
    if not keys:
        raise InputError(f"{data.corpus} is not a translation dataset. Choose another corpus.")
    if not {data.source, data.target} <= keys.keys():
        raise InputError(
            f"{builder.info.full_name} has {', '.join(keys)}, not {data.source} and {data.target}. "
            "Change the languages, or name one of its configs: --config.data.corpus=NAME/CONFIG."
        )
    first, second = sorted((data.source, data.target))
    manual = Path(data.path).expanduser() if data.path else None
    identity = (builder.info.full_name, stamps(sorted(manual.glob("*"))) if manual else None)
    convert = partial(_example, keys[first], keys[second])
    return Origin((first, second), identity, lambda _: _pairs(builder, data, manual, convert))


def _builder(data: DataConfig, other_names: Iterable[str]) -> Any:
    name, _, config = data.corpus.partition("/")
    names = tfds.list_builders(with_community_datasets=False)
    if name not in names:
        raise unknown("corpus", name, [*other_names, *names])
    try:
        dataset = tfds.builder_cls(name)
        if config and config not in dataset.builder_configs:
            raise unknown(f"config of {name}", config, dataset.builder_configs)
        return dataset(data_dir=data_dir(data), config=config or None)
    except ImportError as error:
        raise InputError(
            f"{name} needs {error.name}, which no translation dataset does. Choose another corpus."
        ) from None


def _language_keys(builder: Any) -> dict[str, str]:
    """The key of each language's text in the builder's examples."""
    features, config = builder.info.features, builder.builder_config
    if not isinstance(features, tfds.features.FeaturesDict):
        return {}
    if hasattr(config, "src_lang"):  # mtnt
        return {config.src_lang: "src", config.dst_lang: "dst"}
    if "source_sentence" in features and hasattr(config, "language"):  # bucc, tatoeba
        return {config.language: "source_sentence", "en": "target_sentence"}
    translations = features["translations"] if "translations" in features else features  # noqa: SIM401
    return {language: language for language in getattr(translations, "languages", None) or ()}


def _example(source_key: str, target_key: str, fields: Mapping[str, Any]) -> Example:
    texts = fields.get("translations", fields)
    values = (texts.get(source_key, ""), texts.get(target_key, ""), fields.get("talk_name", ""))
    source, target, document = (v.decode() if isinstance(v, bytes) else v for v in values)
    return Example(source, target, document)


def _pairs(
    builder: Any, data: DataConfig, manual: Path | None, convert: Callable[[Any], Example]
) -> Pairs:
    if not data.download:
        raise InputError(
            f"{data.corpus} is not prepared. Let TFDS fetch it with --config.data.download=true."
        )
    config = tfds.download.DownloadConfig(manual_dir=manual, try_download_gcs=False)
    manager = builder._make_download_manager(download_dir=None, download_config=config)

    def splits() -> dict[str, Iterator[Example]]:
        found = builder._split_generators(manager)
        if isinstance(found, list):  # TFDS's older form
            found = {part.name: builder._generate_examples(**part.gen_kwargs) for part in found}
        return {
            SPLITS[name]: (convert(fields) for _, fields in examples)
            for name, examples in found.items()
            if name in SPLITS
        }

    with _without_tensorflow(builder, data.corpus):
        available = splits()
        if list(available) == ["train"]:
            yield from holdout.by_stream(lambda: splits()["train"])
        else:
            yield from ((name, example) for name in available for example in available[name])


@contextmanager
def _without_tensorflow(builder: Any, name: str) -> Iterator[None]:
    module = sys.modules[type(builder).__module__]
    try:
        with (
            patch.object(extractor, "tf", FILE_FUNCTIONS),
            patch.object(module, "tf", FILE_FUNCTIONS, create=True),
        ):
            yield
    except FAILURES as error:
        raise InputError(
            f"TFDS could not fetch {name}: {error}\n"
            "Put any file that must be downloaded by hand in the folder --config.data.path."
        ) from None
