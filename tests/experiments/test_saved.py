import json

import pytest

from flax_topicmt.experiments import saved


def decoder(asked, until=None):
    def decode(lines):
        for line in lines:
            if line == until:
                raise KeyboardInterrupt
            asked.append(line)
            yield {"translation": f"文\u2028{line}"}

    return decode


def test_an_interrupted_file_goes_on_even_from_half_a_character(tmp_path):
    path, asked = tmp_path / "new/details.jsonl", []
    with pytest.raises(KeyboardInterrupt):
        saved.complete(path, range(4), decoder(asked, until=2))
    path.write_bytes(path.read_bytes()[:-5])
    records = saved.complete(path, range(4), decoder(asked))
    assert asked == [0, 1, 1, 2, 3]
    assert records == saved.complete(tmp_path / "unbroken.jsonl", range(4), decoder([]))


def test_other_lines_join_the_file_in_order(tmp_path):
    path, asked = tmp_path / "details.jsonl", []
    for wanted in ([1, 3], [0, 1, 2], [3]):
        assert [r["line"] - 1 for r in saved.complete(path, wanted, decoder(asked))] == wanted
    assert asked == [1, 3, 0, 2]
    assert [json.loads(line)["line"] for line in path.read_bytes().splitlines()] == [1, 2, 3, 4]
    assert list(tmp_path.iterdir()) == [path]
