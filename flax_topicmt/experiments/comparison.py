"""One run for each value of a setting, and a table of their BLEU."""

import logging
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from flax_topicmt import metrics
from flax_topicmt.config import Config, flatten, override
from flax_topicmt.ensemble.recipes import RECIPES
from flax_topicmt.errors import InputError
from flax_topicmt.experiments.table import Cell, Table
from flax_topicmt.experiments.trial import Decoding, Trial
from flax_topicmt.run import Run
from flax_topicmt.run.directory import MANIFEST
from flax_topicmt.topics import METHODS, choose_method
from flax_topicmt.training import settings, train
from flax_topicmt.training.loop import steps_left

log = logging.getLogger(__name__)

# A run may differ in these and still be the one asked for. Training checks the data by content.
_INCIDENTAL = ("data.", "device.", "ensemble.")


class Arm(NamedTuple):
    """One value of the setting, with the run that has it."""

    value: str
    config: Config
    path: Path

    @property
    def exists(self) -> bool:
        return (self.path / MANIFEST).exists()


def plan(
    config: Config, setting: str, values: Sequence[str], seeds: Sequence[str], folder: Path
) -> list[Arm]:
    """Checks every value before any is trained. `seeds` has no count, one, or one for each."""
    if len(seeds) not in (0, 1, len(values)):
        raise InputError(f"There are {len(seeds)} counts of seeds for {len(values)} values.")
    if (
        not values
        or len(set(values)) < len(values)
        or not all(value.strip(".") for value in values)
    ):
        raise InputError("Each value names a folder, so none may be empty or repeated.")
    is_list = isinstance(flatten(config).get(setting), tuple)
    arms = []
    for index, value in enumerate(values):
        changes = {"ensemble.seeds": seeds[index % len(seeds)]} if seeds else {}
        changes[setting] = value.replace("+", ",") if is_list else value
        arm = Arm(value, override(config, changes), folder / quote(value, safe="+"))
        choose_method(arm.config.topic.method, documents=1, has_labels=True)
        if arm.exists:
            _refuse_other_settings(arm.config, Run.open(arm.path))
        arms.append(arm)
    return arms


def _refuse_other_settings(config: Config, run: Run) -> None:
    saved = flatten(run.config)
    for name, value in flatten(settings.for_resuming(config, run)).items():
        if value != saved[name] and not name.startswith(_INCIDENTAL):
            raise InputError(
                f"{run.path} was trained with {name}={saved[name]}, not {value}. "
                "Give its settings, move it away, or name a new --workdir."
            )


def train_all(arms: Sequence[Arm], setting: str) -> list[Run]:
    """Trains what is lacking. A run without topics goes first, to be the others' base."""
    runs: dict[str, Run] = {}
    for arm in sorted(arms, key=lambda arm: arm.config.topic.method != "none"):
        config, twin = arm.config, next(iter(runs.values()), None)
        method = METHODS.get(config.topic.method)
        has_base = setting == "topic.method" and "none" in runs and not arm.exists
        if has_base and method and method.needs_base and not config.topic.base:
            config = override(config, {"topic.base": runs["none"].path.resolve()})
        log.info("%s=%s, in %s", setting, arm.value, arm.path)
        run = runs[arm.value] = _finished(arm) or train(config, arm.path, twin)
        if twin and twin.facts.fingerprint != run.facts.fingerprint and "data." not in setting:
            raise InputError(
                f"{twin.path} and {run.path} were trained on different data. Move one away."
            )
    return [runs[arm.value] for arm in arms]


def _finished(arm: Arm) -> Run | None:
    """Spares a finished run the reading of its whole corpus."""
    if not arm.exists:
        return None
    run = Run.open(arm.path)
    left = (
        steps_left(run.checkpoints(m).progress(), run.config.train)
        for m in settings.members(arm.config)
    )
    return run if run.config.data == arm.config.data and not any(left) else None


def trials(runs: Sequence[Run], split: str, max_length: int | None) -> list[Trial]:
    """The same lines for every run: the first one's tokens measure their length."""
    first, *others = (Trial.of_split(run, split) for run in runs)
    for other in others:
        if [e.source for e in other.examples] != [e.source for e in first.examples]:
            raise InputError(
                f"{first.run.path} and {other.run.path} have different {split} splits. "
                f"Train them with the same data.{split}."
            )
    first = first.up_to_length(max_length)
    return [first, *(replace(other, kept=first.kept, limits=first.limits) for other in others)]


def score(arm: Arm, trial: Trial, decoding: Decoding) -> dict[str, float]:
    """BLEU of each member alone under `base`, and otherwise of all together."""
    names = list(map(str, settings.members(arm.config)))
    if decoding.method == "base" and "members" not in decoding.settings:
        teams = {name: name for name in names}
    else:
        own = ",".join(RECIPES[decoding.method].members or names)
        teams = {"ensemble": decoding.settings.get("members", own)}
    scores = {}
    for team, members in teams.items():
        chosen = {**decoding.settings, "members": members}
        own_run = replace(decoding, settings=chosen, folder=arm.path / "translations")
        records = trial.translate(f"{decoding.method}-{team}", own_run).records
        texts = [record["translation"] for record in records]
        scores[team] = metrics.bleu(texts, trial.references[0], **trial.run.scoring)
        log.info("%s, %s: BLEU %.2f", arm.value, team, scores[team])
    return scores


def table(setting: str, arms: Sequence[Arm], trials: Sequence[Trial], decoding: Decoding) -> Table:
    scores = [score(arm, trial, decoding) for arm, trial in zip(arms, trials, strict=True)]
    members = list(dict.fromkeys(name for found in scores for name in found if name != "ensemble"))
    baseline = statistics.mean(scores[0].values())
    rows: list[list[Cell]] = []
    for arm, trial, found in zip(arms, trials, scores, strict=True):
        mean = statistics.mean(found.values())
        steps = max(
            trial.run.checkpoints(member).progress().step for member in settings.members(arm.config)
        )
        row: list[Cell] = [arm.value, decoding.method, steps, mean]
        row.append(mean - baseline if rows else None)
        rows.append(row + (_spread(found, members) if members else []))
    header = [setting, "method", "steps", "BLEU", "difference"]
    changed = (f", {k}={v}" for k, v in decoding.applied.items() if not k.startswith("device."))
    notes = [trials[0].scope(), f"Checkpoints: {decoding.step}{''.join(changed)}."]
    if members:
        header += ["spread", *members]
        notes.append(
            "BLEU is the mean over members, each alone; spread is their standard deviation."
        )
    notes += _scoring_notes(arms, trials)
    return Table(header, rows, notes)


def _spread(scores: Mapping[str, float], members: Sequence[str]) -> list[Cell]:
    deviation = statistics.stdev(scores.values()) if len(scores) > 1 else None
    return [deviation, *map(scores.get, members)]


def _scoring_notes(arms: Sequence[Arm], trials: Sequence[Trial]) -> list[str]:
    notes = {}
    for arm, trial in zip(arms, trials, strict=True):
        bleu = trial.conventions.sacrebleu()
        bleu.num_refs = 1
        notes[arm.value] = f"{trial.preprocessing()} BLEU: {bleu.get_signature()}"
    if len(set(notes.values())) == 1:
        return [notes[arms[0].value]]
    differing = [f"{value}: {note}" for value, note in notes.items()]
    return ["The references are processed differently, so the rows are not comparable.", *differing]
