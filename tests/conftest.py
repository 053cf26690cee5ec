import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real corpora, which are not part of the project."""
    if "TOPICMT_DATA" not in os.environ:
        pytest.skip("TOPICMT_DATA is not set")
    return Path(os.environ["TOPICMT_DATA"]).resolve()
