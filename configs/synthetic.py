"""The built-in synthetic Japanese-English corpus, whose ambiguous words need the topic.

python train.py --config=configs/synthetic.py --workdir=runs/synthetic
"""

from ml_collections import ConfigDict

from flax_topicmt.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.update(corpus="synthetic", source="ja", target="en")
    config.model.update(embedding=64, hidden=64)
    config.topic.method = "tag_transform"
    config.train.update(steps=1000, batch=32, rate=0.02, dropout=0.1, check_every=1000)
    return config
