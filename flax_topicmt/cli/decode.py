"""Translate with a run. Any setting of the method can be changed with --config.NAME=VALUE."""

import argparse
import json
import math
import sys
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import TextIO

from flax_topicmt.cli import flags
from flax_topicmt.config import DataConfig
from flax_topicmt.corpus import Example, read_input
from flax_topicmt.corpus.files import DECOMPRESSORS, input_file
from flax_topicmt.corpus.readers import SUFFIXES
from flax_topicmt.ensemble.recipes import DEFAULT_METHOD, RECIPES
from flax_topicmt.ensemble.selection import SELECTORS
from flax_topicmt.errors import InputError
from flax_topicmt.hosts import join
from flax_topicmt.progress import progress_bar
from flax_topicmt.run import Run
from flax_topicmt.run.directory import PARTS
from flax_topicmt.translator import Translation, Translator, inputs, outputs
from flax_topicmt.translator.lines import Line, Rereadable, as_examples, with_topics
from flax_topicmt.translator.outputs import Part
from flax_topicmt.translator.translator import decoding_settings, device_settings


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="topicmt decode", description=__doc__, allow_abbrev=False)
    parser.add_argument("--workdir", type=Path, required=True, help="the run's directory")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--input", type=Path, help="a file or a folder; default: standard input")
    source.add_argument("--split", choices=["dev", "test"], help="the run's own split as input")
    parser.add_argument("--output", type=Path, help="a file or a folder; default: standard output")
    parser.add_argument("--details", type=Path, help="JSON Lines of votes and similar pairs")
    parser.add_argument("--method", default=DEFAULT_METHOD, help=", ".join(RECIPES))
    parser.add_argument("--select", help=f"{', '.join(SELECTORS)}; default: the method's own")
    parser.add_argument(
        "--memory", type=Path, action="append", default=[], help="an index or file; may repeat"
    )
    parser.add_argument("--topic", action="append", default=[], help="a label; may repeat")
    parser.add_argument("--step", default="best", help="the checkpoint: best, latest or a step")
    return parser


def main(argv: Sequence[str]) -> None:
    arguments, overrides = flags.parse(_parser(), argv)
    if arguments.select:
        overrides["select"] = arguments.select
    device, source = device_settings(overrides), arguments.input
    if device.processes > 1 and not arguments.split and (not source or outputs.is_stream(source)):
        raise InputError(
            "Several processes cannot share a stream. Give --input a file or a folder."
        )
    with join(device).jointly("the command"), ExitStack() as stack:
        _Command(arguments, overrides).translate(stack)


class _Command:
    """Whatever can be refused is refused before any output is touched."""

    def __init__(self, arguments: argparse.Namespace, overrides: dict[str, str]) -> None:
        self.flags, self.overrides = arguments, overrides
        self.run = Run.open(arguments.workdir)
        self.run.topics.check(arguments.topic)
        self.data: DataConfig = decoding_settings(self.run, arguments.method, overrides)[1]
        if arguments.split and not self.run.corpus.has(arguments.split):
            raise InputError(f"{self.run.path} has no {arguments.split} split. Give --input.")

        source, output = arguments.input, arguments.output
        self.is_folder = bool(source and source.is_dir())
        if self.is_folder and (not output or output.is_file() or outputs.is_stream(output)):
            raise InputError(f"{source} is a folder, so --output must name a folder too.")
        for path in (None if self.is_folder else output, arguments.details):
            if path and path.is_dir():
                raise InputError(f"{path} is a folder. Name a file to write to.")
        self.names = inputs.text_files(source, self.data.source) if self.is_folder else []
        self.paths = [output / name for name in self.names] or [output]
        # It is there while an output that can be resumed is unfinished.
        self.marker: Path | None = None
        if output and not outputs.is_stream(output):
            self.marker = output / ".resume" if self.is_folder else Path(f"{output}.resume")
        written = filter(None, [*self.paths, arguments.details, self.marker])
        outputs.refuse_overwriting(written, self._kept())

    def _kept(self) -> Iterator[Path]:
        yield from (self.run.path / name for name in PARTS)
        if self.is_folder:
            yield from (self.flags.input / name for name in ("", *self.names))
        elif not self.flags.split:
            yield input_file(self.flags.input).path or Path("/dev/stdin")
        for memory in self.flags.memory:
            for language in ("", f".{self.data.source}", f".{self.data.target}"):
                spellings = (Path(f"{memory}{language}{end}") for end in ("", *DECOMPRESSORS))
                yield from filter(Path.exists, spellings)

    def _documents(self, stack: ExitStack) -> list[Iterable[Example]]:
        """The input for each file of output. Only a stream that goes to a stream is an iterator."""
        source = self.flags.input
        if self.flags.split:
            return [Rereadable(partial(self.run.corpus.examples, self.flags.split))]
        if self.is_folder:
            read = partial(inputs.read_document, data=self.data)
            return [Rereadable(partial(read, source / name, name)) for name in self.names]
        if source and not outputs.is_stream(source):
            return [Rereadable(partial(read_input, source, self.data))]
        stream = read_input(source, self.data)
        if self.marker:
            return [inputs.spooled(stream, stack.enter_context(tempfile.NamedTemporaryFile("w")))]
        return [stream]

    def _lines(self, documents: list[Iterable[Example]]) -> Iterator[Line]:
        def read() -> Iterator[Example]:
            return as_examples(chain(*documents), self.flags.topic, self.data.line_limit)

        examples = read() if isinstance(documents[0], Iterator) else Rereadable(read)
        suffix = self.flags.input.suffix.lower() if self.flags.input else ""
        plain_text = (self.data.format.lower() or SUFFIXES.get(suffix, "text")) == "text"
        return with_topics(examples, self.run.topics, bool(self.flags.topic), plain_text)

    def translate(self, stack: ExitStack) -> None:
        documents = self._documents(stack)
        is_live = isinstance(documents[0], Iterator)
        surveys = [] if is_live else list(map(inputs.survey, documents))
        translator = Translator.load(
            self.run.path,
            self.flags.method,
            memory=self.flags.memory,
            step=self.flags.step,
            config=self.overrides,
        )
        translator.hardware.announce()

        hosts = translator.hardware.hosts
        done, files = self._open(translator, surveys, stack) if hosts.leads else (0, iter(()))
        done = hosts.gather("its output open", done)[0]
        total = None if is_live else sum(survey.lines for survey in surveys)
        # Someone who is typing never gets a bar.
        delay = math.inf if is_live and sys.stdin.isatty() else 0
        bar = progress_bar(total=total, initial=done, delay=delay, unit="line", unit_scale=True)
        stack.enter_context(bar)
        lines = islice(self._lines(documents), done, None)
        results = (
            result
            for burst in (inputs.bursts(lines) if is_live else [lines])
            for result in translator.translate_lines(burst, bar.update, bool(self.flags.split))
        )
        if hosts.leads:
            self._write(results, files, stack)
        else:
            deque(results, maxlen=0)

    def _open(
        self, translator: Translator, surveys: list[inputs.Survey], stack: ExitStack
    ) -> tuple[int, Iterator[TextIO]]:
        """How many lines are done already, and the file for each of the others."""
        output, details = self.flags.output, self.flags.details
        if not self.marker:
            return 0, repeat(
                stack.enter_context(outputs.open_output(output)) if output else sys.stdout
            )
        parts = [Part(path, survey.lines) for path, survey in zip(self.paths, surveys, strict=True)]
        tracks = [parts]
        if details and not outputs.is_stream(details):
            tracks.append([Part(details, sum(part.lines for part in parts))])
        work = translator.fingerprint(), surveys, self.flags.topic, self.flags.split, str(details)
        done = stack.enter_context(outputs.resuming(self.marker, repr(work), tracks))
        return done, outputs.files_for_lines(parts, done)

    def _write(
        self, results: Iterator[Translation], files: Iterator[TextIO], stack: ExitStack
    ) -> None:
        details = None
        for result, file in zip(results, files, strict=bool(self.marker)):
            if self.flags.details:
                # It is opened late, so that a stream that is refused leaves it as it was.
                details = details or stack.enter_context(
                    outputs.open_output(self.flags.details, resuming=bool(self.marker))
                )
                place = {"file": file.name} if self.is_folder else {}
                details.write(json.dumps(result.details() | place, ensure_ascii=False) + "\n")
            file.write(result.text + "\n")
            file.flush()
        if self.flags.details and not details:
            outputs.open_output(self.flags.details, resuming=bool(self.marker)).close()
