"""`--config.a.b=value`, for every command."""

import argparse
from collections.abc import Sequence

from flax_topicmt.errors import InputError, unknown

PREFIX = "--config."


def parse(
    parser: argparse.ArgumentParser, argv: Sequence[str]
) -> tuple[argparse.Namespace, dict[str, str]]:
    """The parser's own flags, and the overrides as {"a.b": "value"} for `config.override`."""
    overrides, rest = {}, []
    arguments = iter(argv)
    for argument in arguments:
        if not argument.startswith(PREFIX):
            rest.append(argument)
            continue
        path, equals, value = argument.removeprefix(PREFIX).partition("=")
        if not equals and (value := next(arguments, "--")).startswith("--"):
            raise InputError(f"{argument} needs a value: {argument}=VALUE.")
        overrides[path] = value
    flags, extra = parser.parse_known_args(rest)
    if extra:
        known = [word.strip("[]") for word in parser.format_usage().split() if "--" in word]
        raise unknown("argument", extra[0], known)
    return flags, overrides
