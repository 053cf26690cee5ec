"""Your own files. The vocabulary, the model and the steps are sized from the corpus.

    python train.py --config=configs/custom.py --workdir=runs/mine \
        --config.data.source=de --config.data.target=en --config.data.train=corpus/train

`data.train` is a table, a TMX file, or the prefix of corpus/train.de and corpus/train.en. Without
`data.dev`, a dev set is held out of both training and memory.
"""

from ml_collections import ConfigDict

from flax_topicmt.config import default_config


def get_config() -> ConfigDict:
    return default_config()
