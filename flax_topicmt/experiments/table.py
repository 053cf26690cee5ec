"""A table as plain text, Markdown, LaTeX or JSON. Whatever a cell holds stays text."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tabulate import tabulate

from flax_topicmt.errors import unknown

FORMATS = ("text", "markdown", "latex", "json")

Cell = str | int | float | None

# A cell that starts like a figure, such as "23.4 ± 0.5", "+1.2" or "36%".
_FIGURE = re.compile(r"[-+]?\d[\d.,]*(?:$|[ %])")
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
# Markup, and what GitHub would turn into a link, a mention or an emoji.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # At the start of a row, these would be arguments of the \\ before them.
    | {character: "{" + character + "}" for character in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)
# For each format: tabulate's name for it, how to escape text, and how a note starts.
_STYLES: dict[str, tuple[str, Callable[[str], str], str]] = {
    "text": ("simple", str, ""),
    "markdown": ("pipe", lambda text: _MARKDOWN.sub(r"\\\g<0>", text), "- "),
    "latex": ("latex_raw", lambda text: text.translate(_LATEX), "% "),
}


@dataclass(frozen=True)
class Table:
    """Rows under a header, and notes below them. Floats are shown to two decimals.

    >>> print(Table(["system", "BLEU"], [["a_b", 38.6]]).render("markdown"))
    | system   |   BLEU |
    |:---------|-------:|
    | a\\_b     |  38.60 |
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    def render(self, format: str = "text") -> str:
        """JSON is a list with one object for each row, at full precision and without notes."""
        if format == "json":
            return json.dumps(self.records(), ensure_ascii=False, indent=2)
        if format not in _STYLES:
            raise unknown("table format", format, FORMATS)
        style, escape, bullet = _STYLES[format]
        grid = tabulate(
            [[escape(text) for text in row] for row in self.texts()],
            headers=[escape(_text(name)) for name in self.header],
            tablefmt=style,
            disable_numparse=True,
            colalign=self.alignments() if self.rows else None,
        )
        notes = "\n".join(bullet + escape(_text(note)) for note in self.notes)
        return f"{grid}\n\n{notes}" if notes else grid

    def records(self) -> list[dict[str, Cell]]:
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]

    def texts(self) -> list[list[str]]:
        """The cells as they are shown, before escaping."""
        return [[_text(cell) for cell in row] for row in self.rows]

    def alignments(self) -> list[str]:
        """Columns of figures go to the right."""
        return [
            "right" if all(_FIGURE.match(text) for text in column if text) else "left"
            for column in zip(*self.texts(), strict=True)
        ]


def render_all(tables: Mapping[str, Table], format: str) -> str:
    """Each table under its title. JSON is one object."""
    if format == "json":
        records = {title: table.records() for title, table in tables.items()}
        return json.dumps(records, ensure_ascii=False, indent=2)
    mark = {"markdown": "### ", "latex": "% "}.get(format, "")
    return "\n\n".join(
        f"{mark}{title}\n\n{table.render(format)}" for title, table in tables.items()
    )


def _text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.2f}"
    return "" if cell is None else _CONTROL.sub(" ", str(cell))
