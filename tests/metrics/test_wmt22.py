"""Scores on the WMT22 ja-en systems against figures that other people published or computed."""

import csv

import pytest
import sacrebleu

from flax_topicmt.corpus import read_lines
from flax_topicmt.metrics.conventions import Conventions
from flax_topicmt.metrics.scorers import scorers


@pytest.fixture(scope="module")
def wmt22(real_data):
    class Wmt22:
        def __init__(self):
            self.reference = self.lines("ref.A")
            self.scorers = scorers([self.reference], Conventions.choose(self.reference))

        def lines(self, name):
            return list(read_lines(real_data / "wmt22" / f"generaltest2022.ja-en.{name}.en"))

        def table(self, name):
            return list(csv.DictReader(read_lines(real_data / "wmt22" / name), delimiter="\t"))

        def score(self, metric, system):
            scorer = self.scorers[metric]
            return scorer.score(scorer.statistics(self.lines(f"hyp.{system}")).sum(0).tolist())

    return Wmt22()


def test_bleu_and_chrf_equal_the_published_table(wmt22):
    rows = wmt22.table("published-scores.tsv")
    assert len(rows) == 2 * 14
    for row in rows:
        found = wmt22.score(row["metric"].removesuffix("-A"), row["system"])
        assert found == pytest.approx(float(row["score"]), abs=0.01), row


def test_ribes_equals_ntts_scorer(wmt22):
    expected = {row["system"]: row["ribes"] for row in wmt22.table("ribes-reference.tsv")}
    assert len(expected) == 4
    assert {name: f"{wmt22.score('ribes', name) / 100:.6f}" for name in expected} == expected


def test_ter_equals_sacrebleus_sentence_by_sentence(wmt22):
    hypotheses, references = wmt22.lines("hyp.NT5")[::10], wmt22.reference[::10]
    ours = scorers([references], Conventions.choose(references))["ter"].statistics(hypotheses)
    assert ours[:, 0].tolist() == [
        sacrebleu.sentence_ter(hypothesis, [reference]).num_edits
        for hypothesis, reference in zip(hypotheses, references, strict=True)
    ]
