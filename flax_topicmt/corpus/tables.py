"""TSV and CSV, as people and spreadsheets save them. The first lines decide the layout."""

import logging
import re
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from operator import itemgetter
from typing import NamedTuple

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus.example import Example
from flax_topicmt.corpus.lines import lines
from flax_topicmt.corpus.names import USUAL_NAMES, chosen_column, find_fields
from flax_topicmt.corpus.records import Reading, one_line, split_labels
from flax_topicmt.corpus.rows import (
    Dialect,
    Row,
    filled,
    quoted_by_a_program,
    sample_rows,
    split_rows,
    usual_width,
)
from flax_topicmt.errors import InputError, unknown

log = logging.getLogger(__name__)

SAMPLE_LINES = 1000
HEADER_WITHIN_ROWS = 20
DELIMITERS = "\t,;|"
EXCEL_HINT = re.compile(r'"?sep=(.)"?', re.IGNORECASE)
NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")

Sample = list[tuple[int, str]]


class Layout(NamedTuple):
    # The first line that can hold data.
    start: int
    width: int
    # The position of each field that the table has.
    columns: dict[str, int]


def read_table(reading: Reading, delimiter: str) -> Iterator[Example]:
    """One example for each row. `delimiter` is the one that the format usually has."""
    file, data = reading.file, reading.data
    numbered = enumerate(lines(file, data), 1)
    sample = list(islice(numbered, SAMPLE_LINES))
    given = _given_delimiter(data)
    if sample and (hint := EXCEL_HINT.fullmatch(sample[0][1])):
        given, sample = given or hint[1], sample[1:]
    dialect = _dialect(sample, given or _find_delimiter(sample, delimiter, reading), data)
    start, width, columns = _layout(sample_rows(sample, dialect), reading)

    body = chain(dropwhile(lambda line: line[0] < start, sample), numbered)
    fewest = 1 + max(columns[field] for field in reading.required)
    # A field with no column takes the empty cell that is added to the end of each row.
    pick = itemgetter(*(columns.get(field, -1) for field in Example._fields))
    for number, cells in split_rows(body, dialect, width, file):
        if len(cells) != width:
            if (len(cells) < fewest and filled(cells)) or filled(cells[width:]):
                reading.broken(f"line {number}", _wrong_width(len(cells), width, dialect))
                continue
            cells += [""] * (width - len(cells))
        cells.append("")
        source, target, document, labels = pick(cells)
        yield Example(one_line(source), one_line(target), document.strip(), split_labels(labels))


def _given_delimiter(data: DataConfig) -> str:
    delimiter = "\t" if data.delimiter.lower() in ("tab", r"\t") else data.delimiter
    if len(delimiter) > 1 or delimiter in ('"', " ", "\n", "\r"):
        raise InputError(
            f"--config.data.delimiter must be tab or a character such as ';', not {delimiter!r}."
        )
    return delimiter


def _dialect(sample: Sample, delimiter: str, data: DataConfig) -> Dialect:
    if data.quotes not in ("", "syntax", "text"):
        raise unknown("data.quotes", data.quotes, ["syntax", "text"])
    if data.quotes:
        return Dialect(delimiter, data.quotes == "syntax", guessed=False)
    text = (line for _, line in sample)
    return Dialect(
        delimiter, delimiter != "\t" or quoted_by_a_program(text, delimiter), guessed=True
    )


def _find_delimiter(sample: Sample, usual: str, reading: Reading) -> str:
    """The one that shows a header, or else the one that gives most rows the same width."""
    tables = {
        delimiter: sample_rows(sample, _dialect(sample, delimiter, reading.data))
        for delimiter in dict.fromkeys(usual + DELIMITERS)
    }
    for delimiter, rows in tables.items():
        if (header := _header(rows, reading)) and header.width > 1:
            return delimiter
    shapes = {delimiter: usual_width(rows) for delimiter, rows in tables.items()}
    shares = {delimiter: share for delimiter, (width, share) in shapes.items() if width > 1}
    # Sentences are full of commas and seldom hold a tab.
    if usual == "\t" or shares.get("\t", 0) > 0.5:
        return "\t"
    if not shares or _header(tables[usual], reading):
        return usual
    best = [delimiter for delimiter, share in shares.items() if share == max(shares.values())]
    if len(best) > 1:
        raise InputError(
            f"{reading.file}: the cells could be separated by {' or '.join(map(repr, best))}. "
            "Choose with --config.data.delimiter, or add a header."
        )
    return best[0]


def _header(rows: list[Row], reading: Reading) -> Layout | None:
    """The first row that names two fields, or that names a side and is wider than any above it."""
    widest_above = 0
    for number, cells in rows[:HEADER_WITHIN_ROWS]:
        try:
            columns = find_fields(cells, reading.data, f"{reading.file}, line {number}")
        except InputError:
            if filled(cells) > widest_above:
                raise
            continue  # A pair such as "Deutsch" and "German", below others.
        names_a_side = "source" in columns or "target" in columns
        is_header = len(columns) > 1 or (names_a_side and filled(cells) > widest_above)
        if is_header and len(cells) >= len(reading.required):
            return Layout(number + 1, len(cells), columns)
        widest_above = max(widest_above, filled(cells))
    return None


def _layout(rows: list[Row], reading: Reading) -> Layout:
    in_order = {field: position for position, field in enumerate(reading.required)}
    if not rows:
        return Layout(1, len(in_order), in_order)
    header = _header(rows, reading)
    layout = header or _without_header(rows, in_order, reading)
    top = layout.start - 1 if header else layout.start
    if rows[0][0] < top:
        log.warning("%s: what is above line %d is taken for a title.", reading.file, top)
    for field in USUAL_NAMES if reading.pairs else ("source", "document", "labels"):
        chosen = chosen_column(field, reading.data)
        if chosen.isdecimal() and 1 <= int(chosen) <= layout.width:
            layout.columns[field] = int(chosen) - 1
        elif chosen and (chosen.isdecimal() or not header or field not in layout.columns):
            raise _no_column(field, repr(chosen), reading)
        elif field in in_order and field not in layout.columns:
            raise _no_column(field, f"for the {field} in line {top}, its header", reading)
        elif field in in_order and not header:
            _refuse_numbers(rows, field, layout, reading)
    if reading.pairs and layout.columns["source"] == layout.columns["target"]:
        raise _no_column("target", "for the target but the source's", reading)
    return layout


def _without_header(rows: list[Row], columns: dict[str, int], reading: Reading) -> Layout:
    width, _ = usual_width(rows)
    has_more = any(filled(cells[len(columns) :]) for _, cells in rows if len(cells) == width)
    if has_more and not reading.data.source_column:
        log.warning(
            "%s has %d columns and no header. Reading the %s from the left; "
            "--config.data.source_column and the like choose others.",
            *(reading.file, width, " and ".join(columns)),
        )
    if not reading.pairs:
        return Layout(1, width, dict(columns))
    if width < 2:
        raise InputError(
            f"{reading.file} has one column, and pairs need two. For a table, name what separates "
            "the cells with --config.data.delimiter. For paired files, give their common prefix, "
            "as corpus/train for corpus/train.de and corpus/train.en."
        )
    start = next(number for number, cells in rows if len(cells) > 1)
    return Layout(start, width, dict(columns))


def _refuse_numbers(rows: list[Row], field: str, layout: Layout, reading: Reading) -> None:
    """With no header to go by, a column of ids or scores would pass for sentences."""
    position = layout.columns[field]
    cells = [cells[position] for _, cells in rows if len(cells) == layout.width]
    numbers = sum(1 for cell in cells if NUMBER.fullmatch(cell))
    if layout.width > len(reading.required) and numbers > len(cells) / 2:
        raise InputError(
            f"{reading.file}: column {position + 1} holds numbers, not sentences. Add a header, or "
            f"give the {field}'s column with --config.data.{field}_column."
        )


def _no_column(field: str, description: str, reading: Reading) -> InputError:
    return InputError(
        f"{reading.file} has no column {description}. "
        f"Give the column's name or number with --config.data.{field}_column."
    )


def _wrong_width(count: int, width: int, dialect: Dialect) -> str:
    remedy = (
        f"A cell that holds {dialect.delimiter!r} needs quotes around it."
        if dialect.quoted
        else "If quoted cells hold tabs or line breaks, set --config.data.quotes=syntax."
    )
    return f"the row has {count} cell{'s' * (count > 1)}, and the table has {width}. {remedy}"
