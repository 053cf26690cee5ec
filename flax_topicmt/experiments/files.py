"""Reads a test set and its systems from users' files."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

from flax_topicmt.config.data import DataConfig
from flax_topicmt.corpus import Example, read_input, read_lines
from flax_topicmt.errors import InputError
from flax_topicmt.experiments.systems import Benchmark, Details, System, as_text, check_lengths

log = logging.getLogger(__name__)

# For JSON that we wrote: it is UTF-8, and a line may hold thousands of retrieved pairs.
OUR_JSON = DataConfig(line_limit=50_000_000)


def read_comparison(
    paths: Sequence[str],
    names: Sequence[str] | None,
    reference_paths: Sequence[str],
    source_path: str | None,
    labels_path: str | None,
    data: DataConfig,
) -> tuple[Benchmark, list[System]]:
    """Sources and labels that have no file of their own come from the systems' details."""
    if names is None:
        names = [f"{path} ({i + 1})" if path in paths[:i] else path for i, path in enumerate(paths)]
    if len(names) != len(paths):
        raise InputError(f"There are {len(names)} names for {len(paths)} systems. Name each one.")
    systems = [read_system(path, name, data) for path, name in zip(paths, names, strict=True)]
    references = [list(read_lines(path, data)) for path in reference_paths]
    examples = list(read_input(source_path, data)) if source_path else []
    labels = list(map(_split_labels, read_lines(labels_path, data))) if labels_path else []

    files: dict[str, Sequence[object]] = dict(zip(reference_paths, references, strict=True))
    files |= {path: system.translations for path, system in zip(paths, systems, strict=True)}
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
    for system in systems:
        _warn_of_other_sources(system, sources)
    return Benchmark(references, sources, labels), systems


def read_system(path: str, name: str, data: DataConfig) -> System:
    """Reads plain text, or a details file if the name ends in .jsonl."""
    if ".jsonl" not in Path(path.lower()).suffixes[-2:]:
        return System(name, list(read_lines(path, data)))
    translations, details = [], []
    for number, line in enumerate(read_lines(path, OUR_JSON), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            translations.append(as_text(record["translation"]))
            details.append(Details.from_record(record))
        except (ValueError, TypeError, KeyError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{path}, line {number}: {cause}. "
                "Give a file that decoding wrote with --details, or plain text."
            ) from error
    return System(name, translations, details)


def _split_labels(line: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, line.split(","))))


def _warn_of_other_sources(system: System, sources: Sequence[str]) -> None:
    for number, (details, source) in enumerate(zip(system.details, sources, strict=False), 1):
        if details.source and details.source.split() != source.split():
            log.warning(
                "warning: %s translated another source on line %d. Is it the same test set?",
                system.name,
                number,
            )
            return
