"""Murakami's ARMT: 16 members on a base corpus, with an outside corpus for coverage and retrieval.

    python train.py --config=configs/armt.py --workdir=runs/armt --config.data.train=BASE \
        --config.coverage.corpus=INDEX_OR_FILE --config.coverage.input=input.ja
    python decode.py --workdir=runs/armt --method=armt --input=input.ja

Training gains the outside pairs that cover input.ja, and the outside corpus becomes the run's
memory. It needs an accelerator. The members, the steps and the whole-word vocabularies are the
paper's. It gives no sizes, so those are OpenNMT's defaults, and the optimiser is ours.
"""

from ml_collections import ConfigDict

from flax_topicmt.config import default_config


def get_config() -> ConfigDict:
    config = default_config()
    config.data.update(source="ja", target="en")
    config.text.update(tokenizer="words", vocabulary=100_000)
    config.model.update(embedding=500, hidden=500, encoder_layers=2, decoder_layers=2)
    config.topic.method = "none"
    config.ensemble.update(directions=("ff", "rf", "rr", "fr"), seeds=4)
    config.train.update(steps=100_000, batch=64, rate=0.001, dropout=0.3, patience=0)
    return config
