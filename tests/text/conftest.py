import pytest

from flax_topicmt.config import TextConfig
from flax_topicmt.corpus.synthetic import examples
from flax_topicmt.text.tokenizers import Subwords


@pytest.fixture(scope="session")
def english():
    """Subwords for the target side, which keeps its spelling."""
    config = TextConfig(vocabulary=600)
    return Subwords(Subwords.learn((e.target for e in examples("dev")), config, True), config, "en")


@pytest.fixture(scope="session")
def japanese():
    config = TextConfig(vocabulary=900, lowercase=True)
    model = Subwords.learn((e.source for e in examples("dev")), config, False)
    return Subwords(model, config, "ja")
