"""Topics on Wikipedia's Kyoto articles, in a size for two CPU cores.

python train.py --config=configs/kyoto.py --workdir=runs/kyoto --config.data.path=ARCHIVE

On one core of an AMD EPYC, Zen 5, preparing takes about 2 minutes and a member about 4.
docs/topics.md has its scores.
"""

from ml_collections import ConfigDict

from flax_topicmt.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.update(corpus="kyoto", source="ja", target="en")
    config.text.update(vocabulary=16_000, max_length=24)
    config.model.update(embedding=128, hidden=128, forget_bias=0.0)
    config.ensemble.directions = ("ff",)
    config.train.update(steps=7000, batch=128, rate=0.006, dropout=0.1, check_every=3500)
    return config
