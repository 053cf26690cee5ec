"""A topic encoder: a random projection of the document's TF-IDF vector.

    topicmt train --plugin=examples/projection_encoder.py --config.topic.method=projection \
        --config=synthetic --workdir=RUN
    topicmt decode --plugin=examples/projection_encoder.py --workdir=RUN
"""

import numpy as np

from flax_topicmt.topics import METHODS, DocumentEncoder, Method
from flax_topicmt.topics.bags import Bags, tf_idf

SIZE = 64


def learn(counts: Bags, given: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """From the training documents' word counts to the arrays that the run saves."""
    words = counts.shape[1]
    return {"projection": np.random.default_rng(0).normal(0, SIZE**-0.5, (words, SIZE))}


def encode(counts: Bags, saved: dict[str, np.ndarray]) -> np.ndarray:
    """One topic vector for each document, in training and in decoding alike."""
    return tf_idf(counts, saved["idf"]) @ saved["projection"]


METHODS["projection"] = Method(document=DocumentEncoder(learn, encode))
