"""JSON Lines: one object a line."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

from flax_topicmt.corpus.example import Example
from flax_topicmt.corpus.lines import lines
from flax_topicmt.corpus.names import chosen_column, find_fields
from flax_topicmt.corpus.records import BrokenRecord, Reading, one_line, split_labels

# Numbers stay as they are written, and NaN is how data frames write a missing value.
DECODER = json.JSONDecoder(
    parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
)

Keys = tuple[str | None, ...]


def read_jsonl(reading: Reading) -> Iterator[Example]:
    """One example for each line."""
    keys = lru_cache(maxsize=64)(partial(_field_keys, reading))
    for number, line in enumerate(lines(reading.file, reading.data), 1):
        try:
            example = _example(line, keys) if (line := line.strip()) else Example("")
        except BrokenRecord as error:
            reading.broken(f"line {number}", str(error))
        else:
            yield example


def _example(line: str, keys: Callable[[tuple[str, ...]], Keys]) -> Example:
    record = _object(line)
    source, target, document, labels = map(record.get, keys(tuple(record)))
    example = Example(_text(source), _text(target), _text(document), _labels(labels))
    if "\\u" in line:
        try:
            "".join((*example[:3], *example.labels)).encode()
        except UnicodeEncodeError:
            raise BrokenRecord("a \\u escape gives half of a character. Remove it.") from None
    return example


def _object(line: str) -> dict[Any, Any]:
    try:
        record, end = DECODER.raw_decode(line)
    except json.JSONDecodeError as error:
        raise _not_an_object(f"{error.msg.removesuffix(' at')} at column {error.colno}") from None
    except RecursionError:
        raise _not_an_object("Nested too deeply") from None
    if end < len(line):
        raise _not_an_object(f"More follows at column {end + 1}")
    if not isinstance(record, dict):
        raise _not_an_object("Another kind of value")
    # Hugging Face's translation sets keep the languages one level down.
    if isinstance(record.get("translation"), dict):
        record.update(record.pop("translation"))
    return record


def _not_an_object(cause: str) -> BrokenRecord:
    return BrokenRecord(f"not a JSON object ({cause}). JSON Lines has one whole object a line.")


def _field_keys(reading: Reading, keys: tuple[str, ...]) -> Keys:
    """The key of each of an example's fields, or None."""
    found = find_fields(keys, reading.data, str(reading.file))
    for field in reading.required:
        if field not in found:
            name = chosen_column(field, reading.data) or field
            raise BrokenRecord(
                f"no key {name!r} among {list(keys)!s:.200}. "
                f"Add it, or name the key with --config.data.{field}_column."
            )
    return tuple(keys[found[field]] if field in found else None for field in Example._fields)


def _labels(value: object) -> tuple[str, ...]:
    if isinstance(value, list):
        return tuple(dict.fromkeys(filter(None, map(_text, value))))
    return split_labels(_text(value))


def _text(value: object) -> str:
    if isinstance(value, str):
        return one_line(value)
    if value is None:
        return ""
    raise BrokenRecord(f"expected text in quotes, not {json.dumps(value):.40}.")
