"""Tatoeba's 76,000 Japanese-English pairs from raw text, in a size for two CPU cores.

    python train.py --config=configs/tatoeba.py --workdir=runs/tatoeba --config.data.path=ARCHIVE

The archive is jpn-eng.zip. In its place, --config.data.download=true fetches it.
"""

from ml_collections import ConfigDict

from flax_topicmt.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.update(corpus="tatoeba", source="ja", target="en")
    config.text.update(vocabulary=8000, max_length=32)
    config.model.update(embedding=256, hidden=256)
    config.train.update(steps=6000, batch=128)
    return config
