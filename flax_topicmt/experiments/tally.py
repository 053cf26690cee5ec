"""Reads the judgements of a blind comparison, and counts them as in Murakami's table 4."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from flax_topicmt.corpus import read_lines
from flax_topicmt.errors import InputError
from flax_topicmt.experiments.blind import Key
from flax_topicmt.experiments.files import OUR_JSON
from flax_topicmt.experiments.table import Table
from flax_topicmt.metrics.agreement import Agreement, agreement, sign_test

ANSWERS = ("a", "b", "both good", "both bad")
VERDICTS = ("first better", "second better", "both good", "both bad")

Answers = Mapping[int, str]  # One judge's answer to each item, counted from 0.


@dataclass(frozen=True)
class Tally:
    systems: list[str]
    items: int
    judges: dict[str, int]  # How many items each one answered.
    counts: dict[str, int]  # Judgements, by verdict.
    wins: tuple[int, int]  # For each system, the sentences on which more judges preferred it.
    p: float
    agreement: Agreement | None

    def table(self) -> Table:
        first, second = self.systems
        titles = (f"{first} > {second}", f"{first} < {second}", *VERDICTS[2:])
        total = sum(self.counts.values())
        judges = ", ".join(f"{judge} ({count})" for judge, count in self.judges.items())
        notes = [
            f"{total} judgements of {self.items} sentences, by {judges}.",
            f"Two-sided sign test over sentences: more judges preferred {first} on {self.wins[0]} "
            f"and {second} on {self.wins[1]}, p = {self.p:.3g}.",
        ]
        if found := self.agreement:
            kappa = "undefined" if found.kappa is None else f"{found.kappa:.2f}"
            notes.append(
                f"Agreement on the {found.sentences} sentences with two judges or more: "
                f"{found.observed:.1%} of pairs, Fleiss's kappa {kappa}."
            )
        rows: list[list[str | int]] = [
            [title, f"{count / total:.1%}", count]
            for title, count in zip(titles, self.counts.values(), strict=True)
        ]
        return Table(["judgement", "share", "count"], rows, notes)


def tally(key: Key, judgements: Mapping[str, Answers]) -> Tally:
    """From each judge's answers."""
    verdicts = defaultdict(list)
    for answers in judgements.values():
        for item, answer in answers.items():
            index = ANSWERS.index(answer)
            swapped = index < 2 and not key.first_is_a[item]
            verdicts[item].append(VERDICTS[1 - index if swapped else index])
    if not verdicts:
        raise InputError("The files hold no answers. Export them again after judging.")
    counts = Counter(verdict for given in verdicts.values() for verdict in given)
    # Judgements of one sentence are not independent, so each sentence counts once in the test.
    margins = [given.count(VERDICTS[0]) - given.count(VERDICTS[1]) for given in verdicts.values()]
    wins = sum(margin > 0 for margin in margins), sum(margin < 0 for margin in margins)
    return Tally(
        key.systems,
        len(key.lines),
        {judge: len(answers) for judge, answers in judgements.items()},
        {verdict: counts[verdict] for verdict in VERDICTS},
        wins,
        sign_test(*wins),
        agreement(verdicts.values()),
    )


def read_key(path: str) -> Key:
    shape = {"study": str, "systems": list, "lines": list, "first_is_a": list}
    remedy = "Give the .key.json file that `topicmt judge page` wrote."
    key = Key(**_read_object(path, shape, remedy))
    if len(key.systems) != 2 or len(key.lines) != len(key.first_is_a):
        raise InputError(f"{path} has been changed. {remedy}")
    return key


def read_judgements(paths: Sequence[str], key: Key) -> dict[str, Answers]:
    """Each judge's answers, from the files that the page exported."""
    items = {str(item + 1): item for item in range(len(key.lines))}
    judgements: dict[str, Answers] = {}
    files: dict[str, str] = {}
    for path in paths:
        shape = {"study": str, "judge": str, "answers": dict}
        record = _read_object(path, shape, "Give the files that the page exported.")
        if record["study"] != key.study:
            raise InputError(f"{path} comes from another page. Tally it with that page's key.")
        judge = record["judge"].strip()
        if judge.casefold() in files:
            raise InputError(
                f"{files[judge.casefold()]} and {path} are both by {judge!r}. "
                "Give only the later one, or change one name if they are two people."
            )
        files[judge.casefold()] = path
        for item, answer in record["answers"].items():
            if item not in items or answer not in ANSWERS:
                raise InputError(
                    f"{path} answers item {item!r} with {answer!r}. Items run from 1 to "
                    f"{len(items)}, and the answers are {', '.join(map(repr, ANSWERS))}."
                )
        judgements[judge] = {items[item]: answer for item, answer in record["answers"].items()}
    return judgements


def _read_object(path: str, shape: Mapping[str, type], remedy: str) -> dict[str, Any]:
    try:
        record = json.loads("\n".join(read_lines(path, OUR_JSON)))
    except ValueError as error:
        raise InputError(f"{path} is not JSON ({error}). {remedy}") from error
    for name, kind in shape.items():
        if not isinstance(record, dict) or not isinstance(record.get(name), kind):
            raise InputError(f"{path} lacks a valid {name!r}. {remedy}")
    return {name: record[name] for name in shape}
