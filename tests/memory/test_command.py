import json

import pytest

from flax_topicmt.cli import main
from flax_topicmt.corpus import Example
from flax_topicmt.memory import Memory

BUILD = ("build", "--source=en", "--target=fr", "--output=index")
PAIRS = [
    Example("Open the valve.", "Ouvrez la vanne."),
    Example("Close the valve.", "Fermez la vanne."),
    Example("Check the secret pump.", "Vérifiez la pompe."),
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(*arguments, status=0):
        assert main(["memory", *arguments]) == status
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    rows = ["en\tfr\n", *(f"{pair.source}\t{pair.target}\n" for pair in PAIRS)]
    (tmp_path / "pairs.tsv").write_text("".join(rows))
    assert run(*BUILD, "pairs.tsv").out == "Pairs in index: 3\n"
    return run


def records(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_search_shows_pairs_and_unknown_words(run):
    result = run("search", "--memory=index", "Open the tap.", "--similarity=tf", "--json")
    found = [(record["target"], record["score"]) for record in records(result)]
    assert found[:2] == [("Ouvrez la vanne.", 0.75), ("Fermez la vanne.", 0.5)]
    assert '["tap"]' in result.err
    table = run("search", "--memory=index", "Open the tap.", "--size=1").out
    assert "Ouvrez la vanne." in table
    assert "Fermez" not in table


def test_a_correction_is_read_with_the_given_settings_and_counts_once(run, tmp_path):
    (tmp_path / "fix.csv").write_text("fr,en\nDéverrouillez-la.,Open the valve.\n", "latin-1")
    add = ("add", "--memory=index", "--config.data.encoding=latin-1", "fix.csv")
    assert run(*add).out == "Added: 1. Replaced: 1. Pairs now: 3.\n"
    before = records(run("info", "--memory=index", "--json"))
    assert run(*add).out == "Added: 0. Replaced: 0. Pairs now: 3.\n"
    assert records(run("info", "--memory=index", "--json")) == before
    assert Memory.open("index").lookup("Open the valve.").target == "Déverrouillez-la."


@pytest.mark.parametrize("command", [BUILD, ("add", "--memory=index")])
def test_a_later_file_corrects_an_earlier_one(run, tmp_path, command):
    (tmp_path / "fix.tsv").write_text("Open the valve.\tOuvrez le robinet.\n")
    assert "a later file repeats or corrects: 1" in run(*command, "pairs.tsv", "fix.tsv").err
    memory = Memory.open("index")
    assert list(memory) == [*PAIRS[1:], Example("Open the valve.", "Ouvrez le robinet.")]
    run(*command, "pairs.tsv", "fix.tsv")
    assert Memory.open("index").fingerprint == memory.fingerprint


def test_remove_names_the_sentences_that_it_did_not_find(run):
    result = run("remove", "--memory=index", "--sentence=Open the valve. ", "--sentence=Close it.")
    assert result.out == "Removed: 1. Pairs now: 2.\n"
    assert ("Close it." in result.err, "Open" in result.err) == (True, False)


def test_a_tilde_after_the_equals_sign_is_the_home_folder(run, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    run(*BUILD, "--output=~/index", "pairs.tsv")
    assert list(Memory.open(tmp_path / "home/index")) == PAIRS
    assert run("remove", "--memory=~/index", "~/index").out == "Removed: 3. Pairs now: 0.\n"


def test_corrections_stay_protected_after_a_rebuild_in_place(run):
    Memory.open("index").add([Example("Stop.", "Arrêtez.")])
    run(*BUILD, "--replace", "index")
    assert "--replace" in run(*BUILD, "pairs.tsv", status=2).err
    run(*BUILD, "--replace", "pairs.tsv")
    run(*BUILD, "pairs.tsv")


def test_removed_text_leaves_the_disk_with_a_rebuild_in_place(run, tmp_path):
    run("remove", "--memory=index", f"--sentence={PAIRS[2].source}")
    run(*BUILD, "--replace", "index")
    assert list(Memory.open("index")) == PAIRS[:2]
    assert not any(b"secret" in file.read_bytes() for file in (tmp_path / "index").iterdir())
    assert run("remove", "--memory=index", "pairs.tsv").out == "Removed: 2. Pairs now: 0.\n"


def test_an_export_builds_the_same_memory(run, tmp_path):
    memory = Memory.open("index")
    memory.add([Example('A "b"\tc.', "é", "manual", ("law", "art"))])
    (tmp_path / "export.jsonl").write_text(run("export", "--memory=index").out)
    run(*BUILD, "--output=copy", "export.jsonl")
    assert list(Memory.open("copy")) == list(memory)


def test_cover_prints_pairs_and_reports_words(run, tmp_path):
    (tmp_path / "input.txt").write_text("Open the big pump.\n\n")
    result = run("cover", "--memory=index", "--input=input.txt", "--per-sentence=1", "--per-word=1")
    assert [record["source"] for record in records(result)] == [PAIRS[0].source, PAIRS[2].source]
    assert '["big"]' in result.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*BUILD, "pairs.tsv", "missing.tsv"), "missing.tsv"),
        ((*BUILD, "empty.tsv"), "empty.tsv"),
        ((*BUILD, "--output=.", "pairs.tsv"), "something other than a memory"),
        ((*BUILD, "--source=de", "index"), "translates en to fr"),
        (("add", "--memory=pairs.tsv", "pairs.tsv"), "topicmt memory build"),
        (("add", "--memory=index", "--config.data.encodin=x", "pairs.tsv"), "encoding"),
        (("add", "--memory=index", "--config.train.steps=1", "pairs.tsv"), "train.steps"),
        (("remove", "--memory=index"), "Nothing to remove"),
        (("cover", "--memory=index", "--input=input.txt", "--per-word=0"), "at least 1"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(run, tmp_path, arguments, message):
    (tmp_path / "empty.tsv").touch()
    (tmp_path / "input.txt").write_text("Open the pump.")
    result = run(*arguments, status=2)
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert message in result.err
    assert list(Memory.open("index")) == PAIRS
