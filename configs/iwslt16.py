"""Takada et al. on IWSLT 2016, German to English, with the mean embedding of each talk.

    python train.py --config=configs/iwslt16.py --workdir=runs/iwslt --config.data.path=de-en.tgz
    python decode.py --workdir=runs/iwslt --split=test --method=base

It needs an accelerator. The model is that of aspec.py, and --config.topic.method=tag_transform
uses the talks' hashtags. The paper reports 27.60 BLEU with no topic, 27.93 with hashtags, 28.16
with doc_mean and 28.03 with doc_nouns, which we have not reproduced.
"""

from ml_collections import ConfigDict

from flax_topicmt.config import default_config


def get_config() -> ConfigDict:
    config = default_config("aspec")
    config.data.update(corpus="iwslt", source="de", target="en")
    config.topic.method = "doc_mean"
    config.train.update(steps=20_000, check_every=1000)
    return config
