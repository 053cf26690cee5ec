import shutil
from pathlib import Path

import pytest

from flax_topicmt.config.data import DataConfig

FIXTURES = Path(__file__).parents[2] / "fixtures" / "corpora"


@pytest.fixture
def settings(tmp_path):
    def make(corpus, path="", source="ja", target="en", **more):
        prepared = str(tmp_path / "prepared")
        return DataConfig(corpus, str(path), source, target, prepared=prepared, **more)

    return make


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copytree(FIXTURES / name, tmp_path / name)
