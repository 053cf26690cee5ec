"""Details files that grow line by line, so that no sentence is decoded twice."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from flax_topicmt.experiments.systems import Record


def complete(
    path: Path, wanted: Sequence[int], decode: Callable[[Sequence[int]], Iterable[Record]]
) -> list[Record]:
    """The records of the wanted lines, counted from 0. `decode` gives those that `path` lacks."""
    records = _read(path)
    if missing := [line for line in wanted if line not in records]:
        _write(path, records)
        with path.open("a", encoding="utf-8", buffering=1) as file:
            for line, record in zip(missing, decode(missing), strict=True):
                records[line] = {"line": line + 1, **record}
                file.write(_text(records[line]))
        _write(path, records)
    return [records[line] for line in wanted]


def _read(path: Path) -> dict[int, Record]:
    records = {}
    for text in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValueError):  # An interruption cut it short.
            record = json.loads(text)
            records[record["line"] - 1] = record
    return records


def _write(path: Path, records: Mapping[int, Record]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.getpid()}.partial")
    draft.write_text("".join(_text(records[line]) for line in sorted(records)), encoding="utf-8")
    draft.replace(path)


def _text(record: Record) -> str:
    return json.dumps(record, ensure_ascii=False) + "\n"
