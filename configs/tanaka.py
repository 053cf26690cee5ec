"""ARMT on 50,000 short Japanese-English pairs (github.com/odashi/small_parallel_enja).

python train.py --config=configs/tanaka.py --workdir=runs/tanaka --config.data.path=FOLDER

It takes about 10 minutes on two cores of an AMD EPYC, Zen 5. docs/ensemble.md has its scores.
"""

from ml_collections import ConfigDict

from flax_topicmt.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.update(source="ja", target="en", train="train", dev="dev", test="test")
    config.text.tokenizer = "tokens"
    config.model.update(embedding=256, hidden=256, forget_bias=0.0)
    config.ensemble.directions = ("ff", "rf", "rr", "fr")
    config.train.update(steps=6000, batch=128, rate=0.005, dropout=0.3, check_every=1000)
    return config
