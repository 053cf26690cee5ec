import json

import pytest


@pytest.fixture
def tables(run, write, topicmt, decoded):
    return lambda *flags, status=0: topicmt(
        "tables", f"--workdir={run.path}", "--lines=2", *flags, status=status
    )


def test_the_papers_rows_are_decoded_once(run, tables, write, decoded):
    write("outside.txt", [example.target for example in run.corpus.examples("test")])
    printed = tables("--system=outside.txt", "--format=json").out
    methods, selections, sets, share, _, similarity, *_ = json.loads(printed).values()

    bleu = {row["system"]: row["BLEU"] for row in methods}
    assert list(bleu) == ["armt", "adapt", "base", "fast", "outside.txt"]
    assert bleu["outside.txt"] == pytest.approx(100)
    assert methods[-1]["BLEU - armt"] == pytest.approx(100 - bleu["armt"])
    again = {row["selection"]: row["BLEU"] for row in selections}
    assert again["vote"] == again["sum"] == bleu["armt"] > again["max"]
    rows = [("tfidf", 8, 100), ("tf", 4, 100), ("tf", 64, 100), ("tf", 1024, 1000)]
    assert [(row["similarity"], row["pairs"], row["steps"]) for row in sets] == rows
    asked = [(one.recipe.adapt.sets, one.recipe.adapt.steps) for one in decoded[8::2]]
    assert asked == [((f"{name}:{size}",), steps) for name, size, steps in rows]
    assert share == [{"group": "0.6–0.8", "lines": 2, **bleu}]
    assert similarity == [{"group": "0.4–0.6", "lines": 2, **bleu}]

    assert "1024" not in tables("--skip-long", "--format=markdown").out
    assert len(decoded) == 2 * 8


def test_settings_of_armt_leave_the_other_methods_what_they_are(tables, decoded):
    settings = "--config.adapt.steps=2", "--config.adapt.sets=tf:2", "--config.members=rr0"
    tables("--sets=", *settings)
    fast, base, adapt, armt, long = (one.recipe for one in decoded[::2])
    assert (armt.adapt.sets, armt.adapt.steps, armt.members) == (("tf:2",), 2, ("rr0",))
    assert (adapt.adapt.sets, adapt.adapt.steps, adapt.members) == (("tfidf:4",), 2, ("1",))
    assert (base.adapt.sets, base.members) == ((), ("1",))
    assert (fast.members, long.members, long.adapt.steps) == (("rr0",), ("rr0",), 20)
    assert fast.adapt.sets != ("tf:2",)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sets=tf:4,tfidv:8"], "Unknown similarity 'tfidv'"),
        (["--system=two.txt", "--names=base"], "Give --names"),
    ],
)
def test_bad_input_is_refused_before_decoding(tables, write, decoded, flags, message):
    write("two.txt", "ab")
    assert message in tables(*flags, status=2).err
    assert not decoded
