import json
import subprocess
import sys

import pytest

from flax_topicmt.experiments.pools import select_again

WINNERS = {"vote": "we go home", "sum": "we walk home", "max": "home it is"}
RECORD = {
    "translation": "we go home",
    "candidates": [
        {"text": text, "votes": len(scores), "score": max(scores), "scores": scores}
        for text, scores in zip(WINNERS.values(), [[-9] * 3, [-2] * 2, [-1.5]], strict=True)
    ],
}


def fixed(text, **fields):
    return {"translation": text, "candidates": [], **fields}


@pytest.mark.parametrize(("selector", "winner"), WINNERS.items())
def test_each_selection_finds_its_winner(selector, winner):
    assert select_again(RECORD, selector)["translation"] == winner


@pytest.mark.parametrize("space", [" ", ""])
def test_pieces_are_chosen_one_by_one_and_joined_as_before(space):
    stored = {**RECORD, "from_memory": True}
    pieces = [stored, RECORD, fixed(""), fixed("<br>"), RECORD]
    line = fixed(f"we go home{space}we go home<br>we go home", pieces=pieces)
    expected = f"we go home{space}home it is<br>home it is"
    assert select_again(line, "max")["translation"] == expected


def test_evaluate_selects_again_without_jax(write):
    write("ref.txt", ["home it is", ""])
    write("d.jsonl", [RECORD, fixed("")])
    program = (
        "import sys; from flax_topicmt import cli; "
        "sys.exit(cli.main(sys.argv[1:]) or 'jax' in sys.modules)"
    )
    flags = ["--reference=ref.txt", "--select=vote", "--select=max", "--json", "d.jsonl", "ref.txt"]
    printed = subprocess.check_output([sys.executable, "-c", program, "evaluate", *flags])
    ter = {name: scores["ter"] for name, scores in json.loads(printed).items()}
    assert ter == {"d.jsonl (vote)": 100, "d.jsonl (max)": 0, "ref.txt": 0}


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("hyp.txt", "text", "--select needs candidates"),
        ("d.jsonl", {"translation": "text"}, "line 1: it lacks 'candidates'"),
        ("d.jsonl", fixed("text", candidates=[{"text": "text"}]), "line 1: it lacks 'scores'"),
    ],
)
def test_a_file_without_pools_is_refused(write, topicmt, name, line, message):
    flags = "--reference", write("ref.txt", ["text"]), write(name, [line])
    assert message in topicmt("evaluate", "--select=sum", *flags, status=2).err


def test_saved_rescoring_can_overrule_the_consensus():
    candidates = [
        c | {"rescored": -0.2 if c["text"] == WINNERS["vote"] else -4} for c in RECORD["candidates"]
    ]
    assert select_again(RECORD, "mbr")["translation"] != WINNERS["vote"]
    assert (
        select_again(RECORD | {"candidates": candidates}, "mbr")["translation"] == WINNERS["vote"]
    )
