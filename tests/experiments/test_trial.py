"""Evaluation and reports from a checkpoint."""

import json
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest
import sacrebleu

from flax_topicmt.config import TextConfig, override
from flax_topicmt.corpus import Example
from flax_topicmt.experiments.systems import System
from flax_topicmt.experiments.trial import Trial
from flax_topicmt.text.tokenizers import Words
from flax_topicmt.translator import Translator


@pytest.fixture
def evaluate(run, write, topicmt):
    return lambda *flags, status=0: topicmt(
        "evaluate", f"--workdir={run.path}", *flags, status=status
    )


def test_a_checkpoint_scores_as_its_translations_do(run, evaluate):
    short = [e for e in run.corpus.examples("dev") if len(run.source.encode(e.source)) <= 10]
    results = Translator.load(run.path, "base").translate(short[:8])
    oracle = sacrebleu.corpus_bleu([r.text for r in results], [[e.target for e in short[:8]]])
    printed = evaluate("--split=dev", "--max-length=10", "--lines=8", "--json")
    assert json.loads(printed.out)["base"]["bleu"] == pytest.approx(oracle.score)
    assert "lines of the dev split: at most 10 source tokens, then the first 8" in printed.err


def test_selecting_again_equals_decoding_with_that_selection(evaluate):
    flags = ["--config.members=2", "--split=dev", "--max-length=10", "--lines=8", "--json"]
    again = json.loads(evaluate(*flags, "--select=mbr", "--select=max").out)
    for selector in ("mbr", "max"):
        direct = json.loads(evaluate(*flags, f"--config.select={selector}").out)
        assert again[f"base ({selector})"] == direct["base"]


def test_seen_sources_are_counted_and_scored_apart(run, evaluate, write, decoded):
    trained = next(run.corpus.examples("train")).source
    write("src.txt", [trained, f"{trained[0]} {trained[1:]}", "記憶にある文。", "a new one here"])
    write("ref.txt", ["a", "b", "c", "a new one here"])
    write("memory.tsv", ["記憶にある文。\tIt is stored."])
    flags = "--source=src.txt", "--reference=ref.txt", "--memory=memory.tsv"
    assert "2 occur in the training data and 1 in the memory" in evaluate(*flags).out
    sources = json.loads(evaluate(*flags, "--format=json").out)["base"]["sources"]
    assert (sources["seen"]["lines"], sources["new"]["lines"]) == (3, 1)
    assert sources["seen"]["bleu"] == 0
    assert sources["new"]["bleu"] == pytest.approx(100)


def test_references_and_outside_systems_get_the_runs_preprocessing(run, evaluate, write, decoded):
    run.config = override(run.config, {"text.lowercase": True})
    run.save()
    write("upper.txt", [example.target.upper() for example in run.corpus.examples("test")])
    write("cap.jsonl", [{"translation": e.target.upper()} for e in run.corpus.examples("test")])
    printed = evaluate("--lines=3", "upper.txt", "cap.jsonl").out
    assert "upper.txt  100.00" in printed
    assert "cap.jsonl  100.00" in printed
    assert "preprocessing: raw text, lower-cased" in printed
    assert "base: method base with ff0, best checkpoint" in printed


@pytest.mark.parametrize("text", ["We don't know.", "We don 't know ."])
def test_an_outside_system_is_tokenised_once(text):
    words = Words(b"[]", TextConfig(tokenizer="words", lowercase=True), "en")
    trial = Trial(SimpleNamespace(target=words), "test", [Example("?")], [["We don't know."]], [0])
    assert trial.adopt(System("other", [text])).translations == trial.references[0]


def test_topics_come_from_whole_documents(run, evaluate, write, decoded):
    examples = list(run.corpus.examples("test"))
    write("src.jsonl", [{"source": e.source, "document": e.document} for e in examples])
    write("ref.txt", [e.target for e in examples])
    flags = "--source=src.jsonl", "--reference=ref.txt", "--json"
    evaluate(*flags)
    whole = {(one.line.example, one.line.labels) for one in decoded}
    decoded.clear()
    evaluate(*flags, "--max-length=7")
    assert len(decoded) == sum(len(run.source.encode(e.source)) <= 7 for e in examples)
    assert {(one.line.example, one.line.labels) for one in decoded} < whole


def test_base_is_never_fine_tuned(evaluate, decoded):
    evaluate("--method=base", "--method=adapt", "--config.adapt.sets=tf:2", "--lines=1")
    assert [one.recipe.adapt.sets for one in decoded] == [(), ("tf:2",)]


def test_saved_details_serve_only_the_same_decoding(run, evaluate, write, decoded):
    def decodes(*flags):
        decoded.clear()
        evaluate("--method=adapt", "--details=saved", "--lines=2", "--json", *flags)
        return len(decoded)

    write("memory.tsv", ["駅\tstation"])
    for flags in ([], ["--config.search.beam=2"], ["--split=dev"], ["--memory=memory.tsv"]):
        assert (decodes(*flags), decodes(*flags)) == (2, 0)
    assert decodes("--lines=3") == 1
    members = run.path / "members"
    (members / "ff0").rename(members / "old")
    (members / "rr0").rename(members / "ff0")
    assert decodes() == 2


def test_a_report_decodes_and_shows_the_curves(run, write, topicmt, decoded):
    topicmt("report", f"--workdir={run.path}", "--method=base", "--method=fast", "--lines=2")
    page = Path("report.html").read_text(encoding="utf-8")
    assert 'id="curves"' in page
    assert "fast: method fast with ff0 rr0" in page
    assert all(example.target in page for example in islice(run.corpus.examples("test"), 2))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--method=base", "--method=fats"], "Unknown method 'fats'"),
        (["--step=7"], "has no step 7"),
        (["--max-length=0"], "at most 0 tokens"),
        (["--lines=0"], "--lines takes a number from 1 up"),
        (["--source=two.txt"], "--source with --reference"),
        (["--source=two.txt", "--reference=one.txt"], "one.txt has 1 lines, but two.txt has 2"),
        (["two.txt"], "two.txt has 2 lines, but the test split has"),
    ],
)
def test_bad_input_is_refused_before_decoding(evaluate, write, decoded, flags, message):
    write("one.txt", "a")
    write("two.txt", "ab")
    assert message in evaluate(*flags, status=2).err
    assert not decoded


@pytest.mark.parametrize("flags", [[], ["a.txt"], ["--reference=a.txt", "--lines=1", "a.txt"]])
def test_what_needs_a_run_says_so(topicmt, flags):
    assert "--workdir" in topicmt("evaluate", *flags, status=2).err
