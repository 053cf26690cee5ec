"""`topicmt report`."""

import argparse
import logging
from collections.abc import Mapping, Sequence

from flax_topicmt.cli import flags as command_line
from flax_topicmt.cli.evaluate import add_evaluation_flags, evaluate_files, evaluate_run
from flax_topicmt.experiments import pages
from flax_topicmt.experiments.charts import History
from flax_topicmt.experiments.report import report

log = logging.getLogger(__name__)


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="topicmt report",
        description="Writes one self-contained HTML page of scores, learning curves, gains and "
        "sentences. The first system is the baseline. Beside files and their --reference, "
        "a run only gives its learning curves, unless --method is given.",
    )
    add_evaluation_flags(parser)
    parser.add_argument("--output", default="report.html", help="(default: %(default)s)")
    parser.add_argument("--title", default="Translation report")
    flags, overrides = command_line.parse(parser, argv)

    output = pages.page_path(flags.output)
    histories: Mapping[str, History] = {}
    if flags.workdir:
        from flax_topicmt.run import Run

        histories = Run.open(flags.workdir).histories()
    only_curves = flags.systems and flags.reference and not flags.method
    evaluate = evaluate_run if flags.workdir and not only_curves else evaluate_files
    pages.write(output, report(evaluate(flags, overrides), histories, flags.title))
    log.info("Wrote %s", output)
