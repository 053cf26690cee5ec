import os
import threading

import pytest

from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError
from flax_topicmt.memory import Memory


def sources(examples):
    return {example.source for example in examples}


@pytest.mark.parametrize("document_size", [1, 3, 100])
def test_a_held_out_dev_set_is_in_neither_training_nor_memory(prepare, tiny, said, document_size):
    records = [
        {"source": f"s{n % 150}", "target": f"t{n}", "document": str(n // document_size)}
        for n in range(200)
    ]
    run = prepare(tiny.config({"data.train": tiny.write("many", records)}), tiny.folder / "run")
    dev, train = list(run.corpus.examples("dev")), list(run.corpus.examples("train"))
    assert 5 <= len(dev) <= 10
    assert not sources(dev) & (sources(train) | sources(run.memory()))
    assert sources(dev) | sources(train) == {record["source"] for record in records}
    repeats = len(records) - len(dev) - len(train)
    assert (f"a source that is in dev: {repeats}." in said.text) == bool(repeats)


def test_training_says_how_many_pairs_it_left_out_and_why(prepare, tiny, said):
    odd = [{"source": "a", "target": ""}] * 2 + [{"source": "a " * 9, "target": "A"}] * 3
    changes = {"data.train": tiny.write("odd", [*tiny.records, *odd, "broken"])}
    changes |= {"data.dev": tiny.settings["data.train"], "data.skip_broken": True}
    run = prepare(tiny.config(changes | {"text.max_length": 8}), tiny.folder / "run")
    assert run.facts.pairs == len(tiny.records)
    for report in ("an empty target: 2.", "max_length=8 tokens: 3.", "a broken record: 1."):
        assert report in said.text
    assert said.messages[0].startswith("Devices")


def test_one_reading_of_a_pipe_prepares_or_resumes_both_stages(prepare, tiny, monkeypatch):
    monkeypatch.setattr("flax_topicmt.training.prepare.learn_topics", lambda *runs: None)
    pipe = tiny.folder / "pipe.jsonl"
    os.mkfifo(pipe)
    for _ in range(2):
        text = tiny.settings["data.train"].read_text()
        threading.Thread(target=pipe.write_text, args=[text], daemon=True).start()
        config = tiny.config({"data.train": pipe, "topic.method": "doc_mean"})
        assert prepare(config, tiny.folder / "run").facts.pairs == 61
    assert (tiny.folder / "run/base/run.json").exists()


def test_the_same_data_under_other_names_resumes_and_may_gain_a_test_set(prepare, tiny, finished):
    renamed = [record | {"document": "new " + record["document"]} for record in tiny.records]
    changes = {"data.train": tiny.write("b", renamed), "data.test": tiny.write("t", renamed[:2])}
    run = prepare(tiny.config(changes), finished)
    assert sources(run.corpus.examples("test")) == {"a a a", "a a b"}


def test_a_killed_preparation_starts_afresh(prepare, tiny):
    (tiny.folder / "run/text").mkdir(parents=True)
    for name in ("run.lock", "text/source", "run.json.partial"):
        (tiny.folder / "run" / name).write_text("half")
    assert prepare(tiny.config(), tiny.folder / "run").source.encode("a") != []


def test_stored_ids_are_what_the_saved_tokenisers_give(prepare, tiny):
    records = [{"source": f"Herr Dr. Ott zahlt {n},5 €.", "target": "It's OK."} for n in range(9)]
    changes = {"data.train": tiny.write("raw", records), "text.tokenizer": "words"}
    changes |= {"text.lowercase": True, "text.vocabulary": 8}
    run = prepare(tiny.config(changes), tiny.folder / "run")
    for number, example in enumerate(run.corpus.examples("train")):
        assert run.corpus.ids("source")[number] == run.source.encode(example.source)
        assert run.corpus.ids("target")[number] == run.target.encode(example.target)


def test_a_twin_lends_its_files_only_if_they_would_be_the_same(prepare, tiny):
    twin = prepare(tiny.config(), tiny.folder / "twin")
    others = tiny.write("other", tiny.records[1:])

    def borrows(name, changes):
        run = prepare(tiny.config(changes), tiny.folder / name, twin)
        assert list(run.memory()) == list(run.corpus.examples("train"))
        return (run.path / "text/source").samefile(twin.path / "text/source")

    assert borrows("same", {"topic.method": "tag_start", "model.hidden": 32})
    assert not borrows("data", {"data.train": others})
    assert not borrows("text", {"text.lowercase": True})
    twin.memory().add([Example("new", "NEW")])
    assert not borrows("memory", {})


@pytest.mark.parametrize("as_index", [False, True])
def test_coverage_extends_training_and_the_outside_corpus_is_the_memory(
    prepare, tiny, said, as_index
):
    pairs = [
        Example("a b rare", "A B RARE"),
        Example("far far far", "FAR"),
        Example("a b c", "DEV"),
    ]
    outside = tiny.write("outside", [pair._asdict() for pair in pairs])
    if as_index:
        Memory.build(outside := tiny.folder / "index", pairs, "de", "en")
    wanted = [{"source": "a rare lost", "target": "REFERENCE"}]
    changes = {"coverage.corpus": outside, "coverage.input": tiny.write("input", wanted)}
    changes |= {"data.train": tiny.write("base", tiny.records[16:])}
    config = tiny.config(changes | {"data.dev": tiny.write("dev", tiny.records[6:7])})
    run = prepare(config, tiny.folder / "run")

    assert list(run.corpus.examples("train"))[48:] == pairs[:1]
    assert list(run.memory()) == pairs[:2]
    assert b"RARE" in run.target.model
    assert '"lost"' in said.text
    assert (run.corpus.folder / "uncovered.txt").read_text() == "lost\n"
    assert not as_index or list(Memory.open(outside)) == pairs

    tiny.write("input", [{"source": "a rare lost", "target": "ANOTHER REFERENCE"}])
    assert prepare(config, run.path) == run
    tiny.write("input", [{"source": "far far a"}])
    with pytest.raises(InputError, match="another coverage"):
        prepare(config, run.path)
