import json

import pytest

from flax_topicmt import cli
from flax_topicmt.errors import InputError
from flax_topicmt.run import Run
from flax_topicmt.run.claim import claim


@pytest.fixture
def refusal(tiny, capsys, said):
    """The one line with which the command refuses."""

    def run(workdir, changes=()):
        flags = [f"--config.{k}={v}" for k, v in (tiny.settings | dict(changes)).items()]
        assert cli.main(["train", f"--workdir={workdir}", *flags]) == 2
        output = capsys.readouterr()
        (line,) = (line for line in output.err.splitlines() if not line.startswith("Devices"))
        assert not output.out
        return line

    return run


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data.train": "absent"}, "No such file: absent"),
        ({"data.dev": "absent"}, "No such file: absent"),
        ({"data.train": ""}, "No train data"),
        ({"data.train": "uneven"}, "has 2 lines and uneven.en has 1"),
        ({"data.train": "empty.jsonl"}, "no pairs of de and en"),
        ({"data.dev": "empty.jsonl"}, "dev data has no pairs"),
        ({"data.train": "one.tsv"}, "only one sentence"),
        ({"data.train": "one.tsv", "data.dev": "one.tsv", "topic.method": "doc_mean"}, "documents"),
        ({"data.source": ""}, "Name the languages"),
        ({"train.stpes": 5}, "Nearest: train.steps"),
        ({"topic.method": "doc_maen"}, "Nearest: doc_mean"),
        ({"topic.method": "doc_nouns", "data.source": "fr"}, "not fr"),
        ({"topic.method": "doc_mean", "topic.base": "absent"}, "holds no run"),
        ({"train.init_from": "absent"}, "holds no run"),
        ({"model.hidden": 15}, "must be even"),
        ({"ensemble.directions": ""}, "at least one"),
        ({"coverage.input": "uneven.de"}, "coverage.corpus"),
        ({"coverage.corpus": "absent"}, "No such file: absent"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(
    refusal, tmp_path, monkeypatch, changes, message
):
    monkeypatch.chdir(tmp_path)
    texts = {"uneven.de": "a\nb\n", "uneven.en": "A\n", "empty.jsonl": "", "one.tsv": "a\tA\n"}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    assert message in refusal("runs/new", changes)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize("names", [["corpus/mine"], ["run.json"], ["run.lock", "members/ff0/3/x"]])
def test_a_folder_that_holds_something_else_is_left_alone(refusal, snapshot, tmp_path, names):
    for name in names:
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text("{}")
    before = snapshot(tmp_path)
    assert "--workdir" in refusal(tmp_path / "mine")
    assert "something other" in refusal(tmp_path / "train.jsonl")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "changes",
    [{"model.hidden": 32}, {"text.lowercase": True}, {"topic.method": "tag_start"}],
)
def test_another_model_never_replaces_a_run(refusal, finished, snapshot, changes):
    before = snapshot(finished)
    assert f"has {next(iter(changes))}=" in refusal(finished, changes | {"ensemble.seeds": 2})
    assert snapshot(finished) == before


@pytest.mark.parametrize("change", [{"target": "A"}, {"document": "d1"}, {"labels": "y"}])
def test_other_data_never_replaces_a_run(refusal, tiny, finished, snapshot, change):
    tiny.records[7] |= change
    changes = {"data.train": tiny.write("other", tiny.records), "train.steps": 9}
    before = snapshot(finished)
    assert "other data" in refusal(finished, changes | {"data.test": changes["data.train"]})
    assert "other data" in refusal(finished, {"data.dev": changes["data.train"]})
    assert "another coverage" in refusal(finished, {"coverage.corpus": changes["data.train"]})
    assert snapshot(finished) == before


def test_two_trainers_cannot_share_a_directory(refusal, tmp_path):
    with claim(tmp_path / "run"):
        (tmp_path / "run/corpus").mkdir()
        assert "Another process is training" in refusal(tmp_path / "run")
        assert (tmp_path / "run/corpus").exists()


def test_only_a_run_of_a_known_format_opens(finished, tmp_path):
    with pytest.raises(InputError, match="holds no run"):
        Run.open(tmp_path)
    manifest = json.loads((finished / "run.json").read_text())
    (finished / "run.json").write_text(json.dumps(manifest | {"version": 1000}))
    with pytest.raises(InputError, match="newer"):
        Run.open(finished)
