import json
from pathlib import Path

import pytest
import sacrebleu

REFERENCE = ["The train left at nine.", "We walked to the old temple.", "It is a long way home."]
SYSTEM = ["The train left at ten.", "", "It is a long way to go."]
LABELS = [["rail"], ["temple"], ["rail", "temple"]]


@pytest.fixture
def evaluate(write, topicmt):
    write("ref.txt", REFERENCE)
    write("hyp.txt", SYSTEM)
    return lambda *flags, status=0: topicmt(
        "evaluate", "--reference=ref.txt", *flags, status=status
    )


def test_json_holds_five_scores_for_each_file(evaluate):
    printed = evaluate("--json", "hyp.txt", "ref.txt")
    scores = json.loads(printed.out)
    assert list(scores) == ["hyp.txt", "ref.txt"]
    assert list(scores["hyp.txt"]) == ["bleu", "chrf", "ter", "meteor", "ribes"]
    expected = sacrebleu.corpus_bleu(SYSTEM, [REFERENCE]).score
    assert scores["hyp.txt"]["bleu"] == pytest.approx(expected)
    assert (scores["ref.txt"]["ter"], scores["ref.txt"]["ribes"]) == (0, 100)
    assert not printed.err


def test_several_references(evaluate):
    scores = json.loads(evaluate("--reference=hyp.txt", "--json", "hyp.txt").out)
    assert scores["hyp.txt"]["ter"] == 0


def test_the_table_names_its_metrics_and_tests_against_the_first_system(evaluate):
    printed = evaluate("hyp.txt", "hyp.txt").out
    assert printed.splitlines()[3].split().count("1.000") == 5
    assert "synonyms:no" in printed
    assert "nrefs:1|case:mixed|eff:no|tok:13a" in printed


@pytest.mark.parametrize("carrier", ["labels", "source", "details"])
def test_scores_by_label_equal_scores_of_those_lines(evaluate, write, carrier):
    records = [
        {"source": "x", "translation": text, "labels": labels}
        for text, labels in zip(SYSTEM, LABELS, strict=True)
    ]
    flags = {
        "labels": ["--labels", write("labels.txt", map(", ".join, LABELS)), "hyp.txt"],
        "source": ["--source", write("source.jsonl", records), "hyp.txt"],
        "details": [write("details.jsonl", records)],
    }[carrier]
    rail = json.loads(evaluate("--format=json", "--names=ours", *flags).out)["ours"]["labels"][
        "rail"
    ]
    assert rail["lines"] == 2
    assert rail["chrf"] == pytest.approx(sacrebleu.corpus_chrf(SYSTEM[::2], [REFERENCE[::2]]).score)


@pytest.mark.parametrize(
    ("format", "escaped"), [("markdown", r"\<b\>\_"), ("latex", r"\textless{}b\textgreater{}\_")]
)
def test_names_and_labels_stay_text(evaluate, write, format, escaped):
    write("labels.txt", ["<b>_label"] * 3)
    printed = evaluate(f"--format={format}", "--labels=labels.txt", "--names=<b>_name", "hyp.txt")
    assert f"{escaped}name" in printed.out
    assert f"{escaped}label" in printed.out


def test_differences_in_case_and_tokenisation_are_noticed(evaluate, write):
    write("tok.txt", [line.lower().replace(".", " .") for line in REFERENCE])
    assert "--lowercase" in evaluate("--json", "tok.txt").err
    printed = evaluate("--lowercase", "tok.txt")
    assert "--lowercase" not in printed.err
    assert "looks tokenised" in printed.err
    assert "looks tokenised" in printed.out


def test_details_of_another_test_set_are_noticed(evaluate, write):
    write("a.jsonl", [{"source": source, "translation": "A"} for source in "xyz"])
    write("b.jsonl", [{"source": source, "translation": "A"} for source in "xzy"])
    assert "b.jsonl translated another source on line 2" in evaluate("a.jsonl", "b.jsonl").err


def test_files_may_have_another_encoding(evaluate):
    for name in ("ref.txt", "hyp.txt"):
        Path(name).write_text("猫が庭で寝ている。\n", encoding="shift_jis")
    scores = json.loads(evaluate("--config.data.encoding=shift_jis", "--json", "hyp.txt").out)
    assert scores["hyp.txt"]["bleu"] == pytest.approx(100)


@pytest.mark.parametrize(
    ("name", "lines", "flags", "message"),
    [
        ("hyp.txt", SYSTEM[:2], [], "hyp.txt has 2 lines, but ref.txt has 3"),
        ("hyp.txt", [], [], "hyp.txt has 0 lines, but ref.txt has 3"),
        ("ref.txt", [], [], "ref.txt is empty"),
        ("hyp.txt", ["a", "b " * 1001, "c"], [], "Line 2 of hyp.txt has more than 1,000 tokens"),
        ("hyp.txt", SYSTEM, ["--names=a,b"], "2 names for 1 systems"),
        ("hyp.txt", SYSTEM, ["--names=a,a", "ref.txt"], "same name"),
        ("d.jsonl", [{"source": "x"}], [], "d.jsonl, line 1: it lacks 'translation'"),
        ("d.jsonl", [{"translation": None}], [], "None is not text"),
        ("d.jsonl", ["plain text"], [], "d.jsonl, line 1"),
        ("d.jsonl", [["a list"]], [], "d.jsonl, line 1"),
    ],
)
def test_bad_input_is_refused(evaluate, write, name, lines, flags, message):
    printed = evaluate(*flags, write(name, lines), status=2)
    assert message in printed.err
    assert not printed.out
