"""Lines to the rows of a table: delimiters and quotes."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from flax_topicmt.corpus.files import File
from flax_topicmt.errors import InputError

QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')

# The number of a row's first line, and its cells.
Row = tuple[int, list[str]]


class Dialect(NamedTuple):
    delimiter: str
    # Whether quotes around a cell are syntax, as in CSV.
    quoted: bool
    # Whether `quoted` is our guess, not a setting.
    guessed: bool


def split_rows(
    lines: Iterable[tuple[int, str]], dialect: Dialect, width: int, file: File
) -> Iterator[Row]:
    """The rows of numbered lines. Faulty quoting always stops: it can hide any number of rows."""
    delimiter, quoted, guessed = dialect
    lines = iter(lines)
    for number, line in lines:
        # A spreadsheet's first quoted cell may come after the lines that the guess was made from.
        if '"' not in line or not (
            quoted or (guessed and '""' in line and quoted_by_a_program([line], delimiter))
        ):
            yield number, line.split(delimiter)
            continue
        taken = [line]
        try:
            cells = _parse(_feed(taken, lines), delimiter, strict=True)
        except csv.Error as error:
            raise InputError(
                f"{file}, line {number}: a quoted cell does not end properly ({error}). Mend the "
                "quotes, or set --config.data.quotes=text if they are part of the text."
            ) from None
        if len(taken) > 1 and guessed and _could_be_rows(taken, delimiter, min(width, len(cells))):
            raise InputError(
                f"{file}, line {number}: a quote stays open until line {number + len(taken) - 1}, "
                "but these lines look like separate rows. Set --config.data.quotes=syntax if they "
                "are one cell, or --config.data.quotes=text if quotes are part of the text."
            )
        yield number, cells


def sample_rows(sample: list[tuple[int, str]], dialect: Dialect) -> list[Row]:
    """The rows that are not empty, read leniently, to judge a dialect by."""
    rows, lines = [], iter(sample)
    for number, line in lines:
        cells = line.split(dialect.delimiter)
        if dialect.quoted:
            try:
                cells = _parse(_feed([line], lines), dialect.delimiter, strict=False)
            except csv.Error:
                continue
        if filled(cells):
            rows.append((number, cells))
    return rows


def filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    widths = Counter(len(cells) for _, cells in rows)
    width = max(widths, key=lambda width: (widths[width], width > 1, -width), default=1)
    return width, widths[width] / max(len(rows), 1)


def quoted_by_a_program(lines: Iterable[str], delimiter: str) -> bool:
    """Whether a spreadsheet or a CSV library quoted these cells. Speech in quotes is not enough."""
    cells = [cell for line in lines for cell in line.split(delimiter) if cell.strip()]
    with_quotes = [cell for cell in cells if '"' in cell]
    if not with_quotes or not all(map(QUOTED_CELL.fullmatch, with_quotes)):
        return False
    # Excel quotes each cell that holds a comma, even between tabs.
    with_commas = [cell for cell in cells if "," in cell]
    return with_quotes in (cells, with_commas) or any('""' in cell[1:-1] for cell in with_quotes)


def _feed(taken: list[str], more: Iterator[tuple[int, str]]) -> Iterator[str]:
    """The line in `taken`, then as many more as the parser asks for, which are added to it."""
    yield taken[0]
    for _, line in more:
        taken.append(line)
        yield "\n" + line


def _parse(lines: Iterator[str], delimiter: str, *, strict: bool) -> list[str]:
    # csv would end the row at a lone CR. NUL can stand in for it, as no line holds one.
    hidden = (line.replace("\r", "\0") for line in lines)
    cells = next(csv.reader(hidden, delimiter=delimiter, skipinitialspace=True, strict=strict))
    return [cell.replace("\0", "\r") for cell in cells]


def _could_be_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Two stray quotes enclose whole rows, where a real cell of several lines splits its row."""
    return min(lines[0].count(delimiter), lines[-1].count(delimiter)) >= max(width - 1, 1)
