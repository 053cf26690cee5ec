import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus import Example, read_input, read_pairs
from flax_topicmt.errors import InputError

DATA = DataConfig(source="de", target="en")
text = st.text('aあ😀 ",\\\t\r\x85\u2028', max_size=6).map(lambda text: f"{text}x".strip())
example = st.builds(Example, text, text, text, st.lists(text, unique=True, max_size=3).map(tuple))


def save(folder, content):
    (folder / "a.jsonl").write_bytes(content.encode())
    return folder / "a.jsonl"


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(examples=st.lists(example, max_size=4), escape=st.booleans())
def test_what_the_json_module_writes_comes_back(tmp_path_factory, examples, escape):
    content = "".join(json.dumps(e._asdict(), ensure_ascii=escape) + "\n" for e in examples)
    assert list(read_pairs(save(tmp_path_factory.getbasetemp(), content), DATA)) == examples


@pytest.mark.parametrize(
    "line",
    [
        '{"Source": "Ja gut", "TARGET": "Yes", "doc_id": 7, "topic": "a; b"}',
        '{"translation": {"en": "Yes", "de": "Ja\\r\\ngut"}, "document": "7", "tags": ["a", "b"]}',
        '{"source": "web", "de-AT": "Ja gut", "en": "Yes", "doc": 7, "labels": ["a", null, "b"]}',
    ],
)
def test_other_spellings_give_the_same_pair(tmp_path, line):
    expected = [Example("Ja gut", "Yes", "7", ("a", "b"))]
    assert list(read_pairs(save(tmp_path, line), DATA)) == expected


def test_input_has_one_example_for_each_line(tmp_path):
    path = save(tmp_path, '{"source": "Ja", "labels": NaN}\n \n{"source": null}\n')
    assert list(read_input(path, DATA)) == [Example("Ja"), Example(""), Example("")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"source": "Ja"', "not a JSON object"),
        ('{"source": "Ja"} {"source": "Nein"}', "More follows"),
        ('["Ja"]', "not a JSON object"),
        pytest.param("[" * 50_000, "not a JSON object", id="deep"),
        ('{"sorce": "Ja"}', "no key 'source' among .*sorce.*source_column"),
        ('{"source": ["Ja"]}', "expected text"),
        ('{"source": "\\ud83d"}', "half of a character"),
    ],
)
def test_a_broken_record_is_named_by_line(tmp_path, line, cause):
    with pytest.raises(InputError, match=rf"a\.jsonl, line 2: .*{cause}"):
        list(read_input(save(tmp_path, '{"source": "Ja"}\n' + line), DATA))
