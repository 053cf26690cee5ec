"""Reads a test set and its systems from users' files."""

import json
from collections.abc import Sequence
from pathlib import Path

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus import Example, read_input, read_lines
from flax_topicmt.errors import InputError
from flax_topicmt.experiments.pools import selections
from flax_topicmt.experiments.systems import Benchmark, Details, System, check_lengths

# For JSON that we wrote: it is UTF-8, and a line may hold thousands of retrieved pairs.
OUR_JSON = DataConfig(line_limit=50_000_000)


def read_systems(
    paths: Sequence[str],
    names: Sequence[str] | None,
    data: DataConfig,
    selectors: Sequence[str] = (),
) -> list[System]:
    """Plain text, or details if a name ends in .jsonl. Those give a system for each selector."""
    if not names:
        names = [f"{path} ({i + 1})" if path in paths[:i] else path for i, path in enumerate(paths)]
    if len(names) != len(paths):
        raise InputError(f"There are {len(names)} names for {len(paths)} systems. Name each one.")
    systems = []
    for path, name in zip(paths, names, strict=True):
        if ".jsonl" in Path(path.lower()).suffixes[-2:]:
            systems += _read_details(path, name, selectors)
        else:
            systems.append(System(name, list(read_lines(path, data))))
    return systems


def _read_details(path: str, name: str, selectors: Sequence[str]) -> list[System]:
    """Line by line, since only a little of each record is kept."""
    lines = []
    for number, line in enumerate(read_lines(path, OUR_JSON), 1):
        try:
            lines += [selections(name, [json.loads(line)], selectors)] if line.strip() else []
        except (AttributeError, ValueError, TypeError, KeyError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{path}, line {number}: {cause}. "
                "Give a file that decoding wrote with --details, or plain text."
            ) from error
    return [
        System(ones[0].name, [s.translations[0] for s in ones], [s.details[0] for s in ones])
        for ones in zip(*lines, strict=True)
    ] or [System(name, [])]


def read_benchmark(
    systems: Sequence[System],
    reference_paths: Sequence[str],
    source_path: str | None,
    labels_path: str | None,
    data: DataConfig,
) -> Benchmark:
    """Sources and labels that have no file of their own come from the systems' details."""
    references = [list(read_lines(path, data)) for path in reference_paths]
    examples = list(read_input(source_path, data)) if source_path else []
    labels = list(map(_split_labels, read_lines(labels_path, data))) if labels_path else []

    files: dict[str, Sequence[object]] = dict(zip(reference_paths, references, strict=True))
    files |= {system.name: system.translations for system in systems}
    files |= {source_path: examples} if source_path else {}
    files |= {labels_path: labels} if labels_path else {}
    check_lengths(files)

    inputs: list[Sequence[Example | Details]] = [examples, *(system.details for system in systems)]
    sources: list[str] = []
    for lines in inputs:
        if not sources and any(line.source for line in lines):
            sources = [line.source for line in lines]
        if not labels and any(line.labels for line in lines):
            labels = [line.labels for line in lines]
    return Benchmark(references, sources, labels)


def _split_labels(line: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, line.split(","))))
