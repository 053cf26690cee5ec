"""Takada et al. on ASPEC, Japanese to English, with the field of each abstract as its label.

    python train.py --config=configs/aspec.py --workdir=runs/aspec --config.data.path=ASPEC
    python decode.py --workdir=runs/aspec --split=test --method=base

It needs an accelerator. The paper gives no steps or dropout, so those are ours. It reports 31.77
BLEU with no topic and 33.36 with tag_transform, which we have not reproduced.
"""

from ml_collections import ConfigDict

from flax_topicmt.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.update(corpus="aspec", source="ja", target="en")
    config.text.update(tokenizer="words", lowercase=True, vocabulary=30_000)
    config.model.update(embedding=500, hidden=1000)
    config.topic.method = "tag_transform"
    config.ensemble.directions = ("ff",)
    config.train.update(optimizer="adam", rate=0.001, schedule="constant", batch=256)
    config.train.update(softmax="full", label_smoothing=0.0, steps=60_000)
    return config
