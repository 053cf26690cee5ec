"""A row of the benchmark's table, from both sides' figures."""

import math

from task import Figures

HEADER = ["job", "ours", "peer", "speed-up", "goal", "peak MB, ours / peer", "notes"]
Row = list[str]


def _number(value: float) -> str:
    """Three significant digits, or a whole number."""
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0)}f}"


def _memory(sides: list[Figures], is_goal: bool) -> str:
    """On a GPU, the card's memory where both sides report it."""
    on_card = all("device_mb" in side for side in sides)
    peaks = [side["device_mb" if on_card else "peak_mb"] for side in sides]
    text = " / ".join(f"{peak:,.0f}" for peak in peaks) + " on the card" * on_card
    return text + ", missed" * (is_goal and peaks[0] > peaks[-1])


def row(
    title: str,
    ours: Figures,
    peer: Figures | None = None,
    speed_up: float = 0,
    target: float = 0,
    note: str = "",
    is_memory_a_goal: bool = True,
) -> Row:
    """A title that ends in "/s" shows rates. The goals are a `speed_up`, and a `target` for us."""
    sides, is_rate = [ours, peer] if peer else [ours], title.endswith("/s")
    values = [side["seconds"] ** (-1 if is_rate else 1) for side in sides]
    ratio = sides[-1]["seconds"] / ours["seconds"]
    goals = [f"{speed_up:g}x" + ", missed" * (ratio < speed_up)] if speed_up else []
    if target:
        missed = values[0] < target if is_rate else values[0] > target
        goals.append(f"{target:,}" + ", missed" * missed)
    notes = [note] if note else []
    if "bleu" in ours:
        notes.append("dev BLEU " + " / ".join(f"{side['bleu']:.2f}" for side in sides))
    if ours.get("compiled"):
        notes.append("our memory includes a compilation")
    figures = [*map(_number, values), *([f"{_number(ratio)}x"] if peer else ["", ""])]
    return [title, *figures, "; ".join(goals), _memory(sides, is_memory_a_goal), "; ".join(notes)]
