"""Murakami's tables 3, 6 and 7 for any run, and BLEU by share of votes and by similarity."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from flax_topicmt.ensemble.recipes import make_recipe, retrieval_sets
from flax_topicmt.ensemble.selection import SELECTORS
from flax_topicmt.experiments import groups
from flax_topicmt.experiments.evaluation import Evaluation
from flax_topicmt.experiments.pools import select_again
from flax_topicmt.experiments.systems import System
from flax_topicmt.experiments.table import Cell, Table
from flax_topicmt.experiments.trial import Decoding, Trial
from flax_topicmt.memory import Memory

_METRICS = {"bleu": "BLEU", "meteor": "METEOR", "ter": "TER", "ribes": "RIBES"}
# Table 7's last row: this set, for so many times the steps of the others.
_LONG_SET, _LONG_FACTOR = "tf:1024", 10


def methods(armt: Decoding) -> dict[str, Decoding]:
    """The rows of table 3. Each takes from armt only the settings that keep it what it is."""

    def taking(method: str, *prefixes: str) -> Decoding:
        settings = {
            name: value
            for name, value in armt.settings.items()
            if name.startswith(("device.", "data.", *prefixes)) and name != "adapt.sets"
        }
        return replace(armt, method=method, settings=settings)

    return {
        "armt": armt,
        "adapt": taking("adapt", "adapt."),
        "base": taking("base"),
        "fast": taking("fast", "members"),
    }


def single_sets(
    armt: Decoding, sets: Sequence[str], long: bool
) -> dict[tuple[Cell, ...], Decoding]:
    """The rows of table 7, by similarity, size and steps. It refuses what would fail later."""
    own = {name: value for name, value in armt.settings.items() if name.startswith("adapt.")}
    steps = make_recipe("armt", own).adapt.steps
    rows: dict[tuple[Cell, ...], Decoding] = {}
    for name, count in [(name, steps) for name in sets] + [
        (_LONG_SET, _LONG_FACTOR * steps)
    ] * long:
        changes = {"adapt.sets": name, "adapt.steps": count}
        for similarity, size in retrieval_sets(make_recipe("armt", changes).adapt):
            rows[similarity, size, count] = replace(armt, settings={**armt.settings, **changes})
    return rows


def tables(
    trial: Trial,
    memory: Memory,
    armt: Decoding,
    sets: Mapping[tuple[Cell, ...], Decoding],
    outside: Sequence[System],
) -> dict[str, Table]:
    """By title. The cheap decodings go first, so that a fault shows early."""
    decodings = methods(armt)
    decoded = {name: trial.translate(name, decodings[name]) for name in reversed(decodings)}
    systems = {name: decoded[name].system for name in decodings}
    benchmark = trial.benchmark(memory, [decoded[name] for name in decodings])

    def evaluation(systems: Sequence[System]) -> Evaluation:
        return Evaluation(benchmark, systems, trial.conventions)

    main = evaluation([*systems.values(), *outside])
    pools = decoded["armt"].records
    selections = [
        System(selector, [select_again(record, selector)["translation"] for record in pools])
        for selector in SELECTORS
    ]
    found = {
        "Methods (Murakami's table 3)": _scores(main, "system", [*main.remarks, *main.notes()]),
        "Selections from armt's candidates (table 6)": _scores(evaluation(selections), "selection"),
    }
    if sets:
        votes = [trial.translate("-".join(map(str, ("armt", *row))), sets[row]) for row in sets]
        scores = evaluation([one.system for one in votes]).scores().values()
        found["The vote over one retrieval set (table 7)"] = Table(
            ["similarity", "pairs", "steps", *_METRICS.values()],
            [[*row, *map(own.get, _METRICS)] for row, own in zip(sets, scores, strict=True)],
        )
    divisions = {
        "share of votes in armt": groups.by_share(systems["armt"].details),
        "share of votes in fast": groups.by_share(systems["fast"].details),
        "TF-IDF similarity of the best match": groups.by_similarity(systems["adapt"].details),
        "overlap with the training data or the memory": main.by_overlap,
    }
    return found | {f"BLEU by {by}": _bleu(main, lines) for by, lines in divisions.items() if lines}


def _scores(evaluation: Evaluation, title: str, notes: Sequence[str] = ()) -> Table:
    """The paper's four metrics, and each row's BLEU against the first's."""
    first = evaluation.systems[0].name
    rows: list[list[Cell]] = []
    for (name, scores), bleu in zip(
        evaluation.scores().items(), evaluation.compare("bleu"), strict=True
    ):
        test = (bleu.gain, *bleu.gain_interval) if rows else (None,) * 3
        rows.append([name, *map(scores.get, _METRICS), *test])
    return Table([title, *_METRICS.values(), f"BLEU - {first}", "95% from", "to"], rows, notes)


def _bleu(evaluation: Evaluation, division: groups.Groups) -> Table:
    return Table(
        ["group", "lines", *(system.name for system in evaluation.systems)],
        [
            [group, len(lines), *(scores["bleu"] for scores in evaluation.scores(lines).values())]
            for group, lines in division.items()
        ],
    )
