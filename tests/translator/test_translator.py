"""What surrounds the search, with a script in its place."""

import random
import re
import shutil
import tracemalloc
from dataclasses import replace
from itertools import count, islice

import pytest

from flax_topicmt.config import TextConfig
from flax_topicmt.corpus import Example
from flax_topicmt.errors import InputError
from flax_topicmt.memory import Memory
from flax_topicmt.run import Run
from flax_topicmt.text.tokenizers import Words
from flax_topicmt.translator import Translator
from flax_topicmt.translator import translator as module
from flax_topicmt.translator.lines import Rereadable, with_topics

BALL, BAT = "彼女は昨日このボールを使いました。", "健はあのバットを選びました。"
BOLT = "ボルトを20 Nmで締める。\tTighten the bolt to 20 Nm."


@pytest.fixture
def load(synthetic_run, script, tmp_path):
    def load(method, *pairs, **config):
        memory = tmp_path / "memory.tsv"
        memory.write_text("\n".join(pairs), encoding="utf-8")
        paths = [memory] if pairs else []
        return Translator.load(synthetic_run.path, method, memory=paths, config=config)

    return load


def texts(translator, lines):
    return [result.text for result in translator.translate(lines, ["sports"])]


def test_each_line_gets_its_own_translation_whatever_the_window(load, monkeypatch):
    monkeypatch.setattr(module, "_WINDOW", 3)
    generator, translator = random.Random(0), load("base")
    parts = [BALL, BAT, " ", "\u3000", "\r", "\u2028", "\x85", "\f", "\n", "<b>", "{0}", "😀", "x"]
    lines = ["".join(generator.choices(parts, k=generator.randrange(5))) for _ in range(200)]
    together = texts(translator, lines)
    assert together == [texts(translator, [line])[0] for line in lines]
    assert [bool(text) for text in together] == [bool(line.strip()) for line in lines]
    assert all(len(text.splitlines()) <= 1 for text in together)


def test_sentences_go_one_by_one_unless_the_corpus_is_segmented(load, synthetic_run):
    translator, line = load("base"), "彼は使いました。健は選びました。"
    (result,) = translator.translate(line)
    assert result.text == " ".join(texts(translator, ["彼は使いました。", "健は選びました。"]))
    lines = with_topics([Example(line)], synthetic_run.topics, labelled=False)
    assert next(translator.translate_lines(lines)).pieces == ()


def test_a_long_line_is_whole_and_never_all_in_flight(load, script, monkeypatch):
    monkeypatch.setattr(module, "_WINDOW", 16)
    line = BALL.replace("。", "、") * 100
    (result,) = load("base").translate(line)
    assert "".join(piece.source for piece in result.pieces) == line
    assert max(script.calls) == 16


@pytest.mark.parametrize(
    ("line", "fault"),
    [(BALL * 9, "longer than 50"), ("\ud800", "not Unicode")],
    ids=["long", "surrogate"],
)
def test_a_bad_line_is_refused_by_number(load, script, line, fault):
    with pytest.raises(InputError, match=f"Line 2 is {fault}"):
        load("base", **{"data.line_limit": 50}).translate([BALL, line])
    assert script.calls == []


def test_ten_times_the_input_is_ten_times_the_work_in_the_same_memory(load, script, monkeypatch):
    monkeypatch.setattr(module, "_WINDOW", 50)
    translator = load("base")

    def measure(size):
        script.calls.clear()
        tracemalloc.start()
        assert sum(1 for _ in translator.stream((BALL for _ in range(size)), ["sports"])) == size
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return sum(script.calls), peak

    (work, peak), (more_work, later_peak) = measure(200), measure(2000)
    assert more_work == 10 * work
    assert later_peak < 2 * peak


def test_a_stored_translation_comes_back_exactly(load, script):
    stored = "Ｕse  <b>it</b> ▁ {0}! Then STOP."
    pairs = f"{BALL}{BAT}\t{stored}", f"{BAT}\tOld.", f"{BAT}\tNew."
    whole, partly = load("fast", *pairs).translate([BALL + BAT, BAT + BALL])
    assert (whole.text, whole.from_memory) == (stored, True)
    assert partly.text.startswith("New. ")
    assert [piece.from_memory for piece in partly.pieces] == [True, False]
    assert not load("armt", *pairs).translate(BAT)[0].from_memory


def test_labels_choose_among_stored_translations(load, synthetic_run):
    pairs = [e for e in synthetic_run.corpus.examples("train") if "ボール" in e.source]
    senses = [pair for pair in pairs if pair.source == pairs[0].source]
    assert len(senses) == 2
    assert [result.text for result in load("fast").translate(senses)] == [e.target for e in senses]
    assert not load("fast").translate(pairs[0].source, ["cars"])[0].from_memory


def test_a_label_that_only_the_memory_has_outranks_an_inferred_one(load, synthetic_run, tmp_path):
    (line,) = with_topics([Example(BALL)], synthetic_run.topics, labelled=False)
    pairs = [Example(BALL, "asked", labels=("legal",)), Example(BALL, "guess", labels=line.labels)]
    Memory.build(tmp_path / "index", pairs, "ja", "en")
    translator = Translator.load(synthetic_run.path, memory=tmp_path / "index")
    results = translator.translate([Example(BALL, labels=("legal",)), Example(BALL)])
    assert [result.text for result in results] == ["asked", "guess"]


def test_the_inputs_format_is_not_the_memorys(load):
    assert texts(load("fast", f"{BALL}\tstored", **{"data.format": "jsonl"}), [BALL]) == ["stored"]


def test_fast_keeps_the_sources_number_and_armt_keeps_to_the_paper(load, script):
    script.answer = lambda job: ["Tighten the bolt to 20 Nm.", "Tighten it."]
    lines = ["ボルトを25 Nmで締める。", "ボルトを{0} Nmで締める。"]
    expected = ["Tighten the bolt to 25 Nm.", "Tighten the bolt to {0} Nm."]
    assert texts(load("fast", BOLT), lines) == expected
    assert "20 Nm" in texts(load("armt", BOLT), lines)[0]


def test_a_number_that_no_candidate_has_is_patched_in_or_flagged(load, script):
    script.answer = lambda job: ["Tighten it."]
    lines = ["ボルトを25 Nmで締める。", "このボルトを20 Nmで締める。"]
    patched, flagged = load("fast", BOLT).translate(lines)
    assert (patched.text, patched.from_memory) == ("Tighten the bolt to 25 Nm.", False)
    assert "Check the numbers: the translation lacks 20." in flagged.notes


def test_a_pair_that_differs_only_in_a_number_keeps_its_wording_unless_that_is_one(load, script):
    script.answer = lambda job: ["Wait seven days.", "Wait 1 day."]
    translator = load("fast", "3日待つ。\tPlease wait for 3 days.", "1回休む。\tRest once.")
    assert texts(translator, ["7日待つ。"]) == ["Please wait for 7 days."]
    script.answer = lambda job: ["Wait 1 day."]
    assert texts(translator, ["1日待つ。"]) == ["Wait 1 day."]


def test_a_similar_pairs_markup_and_numbers_are_not_passed_on(load, script):
    script.answer = lambda job: ["Use 3 balls.", "Use the <x/> ball."]
    memory = "彼女は<x/>ボールを3個使いました。\tUse 3 <x/> balls."
    assert texts(load("fast", memory), [BALL]) == ["Use the ball."]


@pytest.mark.parametrize("method", ["base", "fast"])
def test_nothing_vanishes_that_the_model_cannot_know(load, method):
    marks = ["Zoë", "4711", "𠮷", "😀", "<unk>", "</s>", "<sports>", "▁", "%1$d", "www.a.example"]
    found = texts(load(method), [f"彼は{mark}を使いました。" for mark in marks] + marks)
    assert [text.count(mark) for text, mark in zip(found, marks * 2, strict=True)] == [1] * 20


def test_ready_made_tokens_are_one_sentence_and_keep_unknown_words(load, script, synthetic_run):
    config = TextConfig("tokens", vocabulary=9, lowercase=True)
    run = replace(synthetic_run, config=replace(synthetic_run.config, text=config))
    run.source = run.target = Words(Words.learn(["a b . c"], config, "en"), config, "en")
    script.run, base = run, load("base")
    params = {member: run.params(member, "best") for member in base.members}
    translator = Translator(run, params, base.recipe, base.hardware)
    for answer in ("unknown c", "c"):
        script.answer = lambda job, answer=answer: [answer]
        (result,) = translator.translate("Zoë b . A b", ["sports"])
        assert (result.text, result.pieces) == ("zoë c", ())
        assert result.notes == ("Unknown words: zoë",)


def test_details_tell_what_to_check(load):
    # 健 is new to this memory alone.
    sentence = BALL.replace("彼女", "健").replace("昨日", "元旦")
    near, far = load("fast", f"{BALL}\tx").translate([sentence, "使う"], ["sports"])
    details = near.details()
    assert [pair["source"] for pair in details["similar"]] == [BALL]
    assert 0.3 < details["similar"][0]["score"] < 1
    assert (details["votes"], details["share"]) == (details["candidates"][0]["votes"], 1.0)
    assert details["notes"] == ["Unknown words: 元旦"]
    assert far.notes[0].startswith("No similar sentence")


def test_a_diverged_fine_tune_loses_its_votes(load, script):
    script.answer = lambda job: [] if len(job.pairs) > 1 else ["fine"]
    (result,) = load("armt", **{"adapt.sets": "tf:1,tf:4"}).translate(BALL, ["sports"])
    assert (result.text, result.votes, result.share) == ("fine", 2, 0.5)
    assert "2 of 4 fine-tunes diverged and did not vote." in result.notes


def test_labels_are_inferred_for_each_document_and_reported(load, synthetic_run):
    examples = list(synthetic_run.corpus.examples("test"))[:60]
    examples = [e for e in examples if e.document != examples[-1].document]
    random.Random(0).shuffle(examples)
    unlabelled = [example._replace(labels=()) for example in examples]
    for inputs in (unlabelled, iter(unlabelled)):
        results = load("base").translate(inputs)
        assert [result.labels for result in results] == [example.labels for example in examples]
        assert all("The labels were inferred." in result.notes for result in results)
    alone, blank = load("base").translate([BALL, ""])
    assert (len(alone.labels), blank.labels, blank.notes) == (1, (), ())


def test_topics_wait_for_no_more_than_they_need(synthetic_run):
    def endless(labels):
        return (Example(BALL if n % 3 < 2 else "", "", str(n // 3), labels) for n in count())

    for examples, plain_text in [(endless(()), True), (endless(("cars",)), False)]:
        lines = with_topics(examples, synthetic_run.topics, False, plain_text)
        assert len(list(islice(lines, 7))) == 7
        assert next(examples).document == ("3" if plain_text else "2")
    again = Rereadable(lambda: islice(endless(()), 5))
    assert len(list(with_topics(again, synthetic_run.topics, labelled=False))) == 5


def test_a_misspelt_topic_names_the_nearest(load):
    with pytest.raises(InputError, match=re.escape("Unknown topic 'sprots'. Nearest: sports")):
        load("base").translate(BALL, ["sprots"])


def test_the_fingerprint_follows_memory_and_settings_but_not_the_place(
    load, synthetic_run, tmp_path
):
    moved = Run.open(shutil.copytree(synthetic_run.path, tmp_path / "moved"))
    assert Translator.load(moved.path).fingerprint() == load("fast").fingerprint()
    assert load("fast", BOLT).fingerprint() == load("fast", BOLT).fingerprint()
    others = [load("fast"), load("fast", BOLT), load("fast", select="max"), load("base")]
    assert len({translator.fingerprint() for translator in others}) == len(others)
