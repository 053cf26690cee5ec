"""Wikipedia's Kyoto articles, with the model and the preprocessing of Takada et al. (aspec.py).

    python train.py --config=configs/kyoto_paper.py --workdir=runs/kyoto --config.data.path=ARCHIVE

It needs an accelerator; kyoto.py is the size for a CPU. The paper does not use this corpus.
"""

from ml_collections import ConfigDict

from flax_topicmt.config import default_config


def get_config() -> ConfigDict:
    config = default_config("aspec")
    config.data.corpus = "kyoto"
    config.topic.method = "auto"
    config.train.steps = 40_000
    return config
