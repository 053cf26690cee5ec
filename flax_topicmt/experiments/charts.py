"""The report's charts, each as the address of an SVG image that holds its own data."""

import base64
import io
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

History = Sequence[Mapping[str, float]]
Bar = tuple[float, float, float]  # A value, and the two ends of its interval.

# Grey for the baseline, then Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#7b8494", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", ":", "-.")
_LONGEST_NAME = 24
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # The browser draws the text, so every script has a font.
    "svg.hashsalt": "",
    "text.parse_math": False,
    "font.size": 9,
    "figure.constrained_layout.w_pad": 0.1,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b8bfca",
    "axes.axisbelow": True,
    "grid.color": "#e6e9ee",
    "xtick.color": "#4a5363",
    "ytick.color": "#4a5363",
    "axes.labelcolor": "#4a5363",
}


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def learning_curves(histories: Mapping[str, History]) -> str:
    """Loss and dev BLEU by step. Members of one direction share a colour."""
    directions = defaultdict(list)
    for member in histories:
        directions[member.rstrip("0123456789")].append(member)

    def draw(figure: Figure) -> None:
        for axes, key, title in zip(
            figure.subplots(1, 2), ("loss", "bleu"), ("training loss", "dev BLEU"), strict=True
        ):
            for index, members in enumerate(directions.values(), 1):
                for seed, member in enumerate(members):
                    points = [point for point in histories[member] if key in point]
                    axes.plot(
                        [point["step"] for point in points],
                        [point[key] for point in points],
                        color=colour(index),
                        linestyle=_DASHES[seed % len(_DASHES)],
                        marker=".",
                        markersize=4,
                        linewidth=1.3,
                        label=member,
                    )
            axes.set(xlabel="step", ylabel=title)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.grid()
        columns = 1 + (len(histories) - 1) // 12
        figure.legend(handles=axes.lines, loc="outside right center", ncols=columns, frameon=False)

    return _image(draw, 11, 2.9)


def bars(groups: Sequence[tuple[str, Mapping[int, Bar]]], axis: str) -> str:
    """For each named group, a bar and its interval for each system, by index."""
    systems = len(groups[0][1])

    def draw(figure: Figure) -> None:
        axes: Axes = figure.subplots()
        height = 0.7 / systems
        for row, (_, group) in enumerate(groups):
            for place, (system, (value, low, high)) in enumerate(group.items()):
                y = row + (place - (systems - 1) / 2) * height
                axes.barh(y, value, height * 0.9, color=colour(system))
                axes.plot([low, high], [y, y], color="#1c2330", linewidth=0.9)
        axes.set_yticks(range(len(groups)), [name for name, _ in groups])
        axes.set(xlabel=axis, ylim=(len(groups) - 0.5, -0.5))
        axes.axvline(0, color="#4a5363", linewidth=0.8)
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")

    return _image(draw, 3.7, max(2.4, 0.6 + len(groups) * (0.12 + 0.07 * systems)))


def shorten(name: str) -> str:
    """A name that fits beside a chart, without the characters that SVG forbids."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def _image(draw: Callable[[Figure], None], width: float, height: float) -> str:
    svg = io.BytesIO()
    with warnings.catch_warnings(), mpl.rc_context(_STYLE):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(width, height), layout="constrained")
        draw(figure)
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
