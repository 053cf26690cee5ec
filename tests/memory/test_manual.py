import re
from pathlib import Path
from unittest import mock

from flax_topicmt.memory import SIMILARITIES, Memory


def test_the_example_in_the_manual_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "memory.md").read_text()
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(SIMILARITIES):
        exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert len(Memory.open("valves")) == 2
